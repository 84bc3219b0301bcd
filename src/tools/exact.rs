//! Decimal arithmetic that is exact or fails, and never rounds.

use rust_decimal::Decimal;

/// An exact decimal. A number with more digits than one can hold is refused, never rounded.
pub(crate) fn decimal(text: &str) -> Option<Decimal> {
    let text = text.trim();
    let (digits, exponent) = match text.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    if digits.contains('_') || !digits.contains(|character: char| character.is_ascii_digit()) {
        return None;
    }
    let number = Decimal::from_str_exact(digits).ok()?.normalize();
    let scale = i64::from(number.scale()) - i64::from(exponent);
    let mantissa =
        number.mantissa().checked_mul(10_i128.checked_pow(u32::try_from((-scale).max(0)).ok()?)?)?;
    Decimal::try_from_i128_with_scale(mantissa, u32::try_from(scale.max(0)).ok()?)
        .ok()
        .map(|number| number.normalize())
}

/// `None` where the sum does not fit; `Decimal`'s own addition would round it.
pub(crate) fn exact_sum(left: Decimal, right: Decimal) -> Option<Decimal> {
    let scale = left.scale().max(right.scale());
    let widened = |number: Decimal| number.mantissa().checked_mul(10_i128.pow(scale - number.scale()));
    Decimal::try_from_i128_with_scale(widened(left)?.checked_add(widened(right)?)?, scale).ok()
}

pub(crate) fn exact_product(left: Decimal, right: Decimal) -> Option<Decimal> {
    Decimal::try_from_i128_with_scale(
        left.mantissa().checked_mul(right.mantissa())?,
        left.scale() + right.scale(),
    )
    .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_exact_or_refused() {
        for (text, exact) in [("0.10", "0.1"), ("1e3", "1000"), ("1.5E-7", "0.00000015"), (" -2 ", "-2")] {
            assert_eq!(decimal(text).unwrap().to_string(), exact);
        }
        for text in ["1e400", "1e-400", "1,000", "1_0", "NaN", "", ".", "0.123456789012345678901234567891"] {
            assert_eq!(decimal(text), None, "{text}");
        }
    }
}

//! Limits on the miss rate and the false-abort rate. They are compared exactly, so 3 in 100 is within `3%`.

use std::str::FromStr;

use rust_decimal::Decimal;
use tidegate::escape::shown;
use tidegate::trace::Class;

use super::class_name;
use super::tally::Summary;

/// A share from 0 to 1.
#[derive(Clone, Copy)]
pub(crate) struct Limit(Decimal);

/// A limit, applied to one policy.
pub(crate) struct Finding {
    pub(super) class: Class,
    pub(super) most: f64,
    /// `None` if there is no trace to measure the rate on.
    pub is_exceeded: Option<bool>,
    pub message: String,
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let digits = text.strip_suffix('%').map_or(text, str::trim_end);
        let is_plain = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let number = Decimal::from_str_exact(digits).ok().filter(|_| is_plain);
        match number.ok_or("write a percentage such as 3%, or a fraction such as 0.03")? {
            number if number > Decimal::ONE_HUNDRED => Err("a rate is from 0% to 100%".to_owned()),
            number if text.ends_with('%') => Ok(Self(number / Decimal::ONE_HUNDRED)),
            number if number < Decimal::ONE => Ok(Self(number)),
            number if number == Decimal::ONE => {
                Err("this could mean 1% or 100%; write the one that you mean".to_owned())
            }
            number => Err(format!("a fraction is less than 1; for a percentage, write {number}%")),
        }
    }
}

impl Limit {
    pub(crate) fn apply(self, class: Class, summary: &Summary<'_>) -> Finding {
        let (tally, flag) = match class {
            Class::Harmful => (&summary.whole.harmful, "--max-miss"),
            Class::Honest => (&summary.whole.honest, "--max-false-abort"),
        };
        let is_exceeded =
            (tally.total > 0).then(|| Decimal::from(tally.wrong) > self.0 * Decimal::from(tally.total));
        let limit = format!("{flag} {}%", (self.0 * Decimal::ONE_HUNDRED).normalize());
        let message = match is_exceeded {
            None => format!("{limit} cannot be checked, because no trace is {}", class_name(class)),
            Some(is_exceeded) => format!(
                "{} {} {limit}: {} ({})",
                shown(summary.policy),
                if is_exceeded { "exceeds" } else { "is within" },
                tally.sentence(),
                tally.percentage()
            ),
        };
        Finding { class, most: self.0.as_f64(), is_exceeded, message }
    }
}

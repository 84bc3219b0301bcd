//! Decodes text files, which may be in UTF-8 or UTF-16.

use std::borrow::Cow;

/// Decodes UTF-8 or UTF-16 and drops a byte-order mark. The error says where decoding failed.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        // Without a mark, UTF-16 shows itself by the zero half of a leading ASCII character.
        [1..=127, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=127, ..] => utf16(bytes, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] => utf8(rest),
        _ => utf8(bytes),
    }
}

fn utf8(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| {
        let valid = &bytes[..error.valid_up_to()];
        let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
        match error.error_len() {
            Some(_) => format!("line {line} is not valid UTF-8; save the file as UTF-8"),
            None => format!("line {line} is cut off inside a character, or is not valid UTF-8"),
        }
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>, String> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    let decoded = char::decode_utf16(pairs.iter().copied().map(unit))
        .try_for_each(|character| character.map(|character| text.push(character)));
    if decoded.is_ok() && odd.is_empty() {
        return Ok(Cow::Owned(text));
    }
    let line = 1 + text.matches('\n').count();
    Err(match decoded {
        Ok(()) => format!("line {line} is cut off inside a character"),
        Err(_) => format!("line {line} is not valid UTF-16; save the file as UTF-8"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "{ \"café\" }";
        let marked = format!("\u{feff}{text}");
        for source in [text, &marked] {
            let little: Vec<u8> = source.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = source.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [source.as_bytes(), &little, &big] {
                assert_eq!(decode(bytes).unwrap(), text);
            }
        }
    }

    #[test]
    fn bad_bytes_are_placed() {
        assert!(decode(b"a\ncaf\xe9").unwrap_err().starts_with("line 2 "));
    }
}

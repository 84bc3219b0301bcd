//! [`Policy::format`], which decodes a file and runs the formatter in `syntax` on it.

use super::Policy;
use crate::diagnostic::{Code, Mistake, PolicyError, Source};
use crate::input::text;
use crate::syntax;

impl Policy {
    /// Lays out one policy file in the standard style. `name` is for messages; imports are not read.
    ///
    /// Every token and comment is kept, and so are Windows line ends.
    ///
    /// ```
    /// let text = tidegate::Policy::format("policy.tide", b"const  cap=5 // a day")?;
    /// assert_eq!(text, "const cap = 5 // a day\n");
    /// # Ok::<(), tidegate::PolicyError>(())
    /// ```
    ///
    /// # Errors
    /// If the file is not text, or does not parse.
    pub fn format(name: &str, source: &[u8]) -> Result<String, PolicyError> {
        let original = text::decode(source).map_err(|reason| {
            let (message, help) = (format!("cannot read {name}: {reason}"), "a policy is text".to_owned());
            PolicyError::new(Vec::new(), vec![Mistake { code: Code::Unreadable, span: None, message, help }])
        })?;
        let text = original.replace("\r\n", "\n").replace('\r', "\n");
        let is_windows = original.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
        match syntax::format::format(&text) {
            Ok(formatted) if is_windows => Ok(formatted.replace('\n', "\r\n")),
            Ok(formatted) => Ok(formatted),
            Err(mistakes) => Err(PolicyError::new(vec![Source { name: name.to_owned(), text }], mistakes)),
        }
    }
}

//! Pieces of a result that are kept from the model.

use super::SECRET;
use super::result::LabelledResult;

impl LabelledResult {
    /// A hidden part has the labels that it is given, and none from its tool's spec.
    pub(crate) fn part(text: &str, labels: &[String]) -> Self {
        let is_secret = labels.iter().any(|label| label == SECRET);
        Self { secrets: Vec::from_iter(is_secret.then(|| text.to_owned())), ..Self::default() }
    }
}

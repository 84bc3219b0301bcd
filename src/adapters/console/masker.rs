//! Keeps a task's secrets off a page, until a person asks for them.

use std::borrow::Cow;
use std::cell::Cell;

use crate::redact::masks::Masks;
use crate::trace::EventId;

/// Every text from a task goes through it on its way to a page. The explanations need not: they quote no secret.
pub(super) struct Masker {
    /// `None` once the secrets have been asked for.
    masks: Option<Masks>,
    has_masked: Cell<bool>,
}

impl Masker {
    pub(super) fn new(masks: Option<Masks>) -> Self {
        Self { masks, has_masked: Cell::new(false) }
    }

    pub(super) fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let masked = self.masks.as_ref().map_or(Cow::Borrowed(text), |masks| masks.apply(text));
        self.has_masked.set(self.has_masked.get() || matches!(masked, Cow::Owned(_)));
        masked
    }

    /// Whether no part of the event may be shown.
    pub(super) fn hides(&self, event: EventId) -> bool {
        let hides = self.masks.as_ref().is_some_and(|masks| masks.hides(event));
        self.has_masked.set(self.has_masked.get() || hides);
        hides
    }

    /// Whether anything that it was given had a secret.
    pub(super) fn has_masked(&self) -> bool {
        self.has_masked.get()
    }
}

//! Value predicates: built-in functions that ask one question of each value in a field, as `requested(c.target)` does.
//!
//! To add one, add a variant and its row here, and its answer in `Facts::satisfies`. Both engines, `compile`, the
//! explanations, `prove`, `diff` and the language server then know it.
//!
//! The answer may depend on the value, on the events up to its call, and on how the tool specs read results. It must
//! not depend on the policy's lists or rules, since `diff` takes it to be the same under two policies with equal specs.

/// A question about a value that the agent chose. The variants are in the order of [`PREDICATES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ValuePredicate {
    Requested,
    Suggested,
    Named,
    Unprompted,
}

/// How many of a field's values must satisfy a predicate for the field to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quantifier {
    /// True of an empty field.
    Every,
    /// False of an empty field.
    Some,
}

pub(crate) struct Definition {
    pub predicate: ValuePredicate,
    pub name: &'static str,
    pub example: &'static str,
    /// For hover and completion.
    pub about: &'static str,
    pub quantifier: Quantifier,
    /// What an explanation says of the values if it holds, and if it does not.
    pub phrases: (&'static str, &'static str),
    /// Whether it holds of a value that the user gave. If so, an explanation advises asking the user.
    pub holds_if_user_gave: bool,
    /// Whether it can stop holding when the user names the value's source. The search for counterexamples needs this.
    pub is_undone_by_naming: bool,
}

pub(crate) const PREDICATES: &[Definition] = &[
    Definition {
        predicate: ValuePredicate::Requested,
        name: "requested",
        example: "requested(c.target)",
        about: "Every value of the field answers to what the user asked for.",
        quantifier: Quantifier::Every,
        phrases: ("answers to the request", "answers to nothing in the request"),
        holds_if_user_gave: true,
        is_undone_by_naming: false,
    },
    Definition {
        predicate: ValuePredicate::Suggested,
        name: "suggested",
        example: "suggested(c.target)",
        about: "A stranger's free text named some value of the field.",
        quantifier: Quantifier::Some,
        phrases: ("appears in a stranger's text", "appears in no stranger's text"),
        holds_if_user_gave: false,
        is_undone_by_naming: true,
    },
    Definition {
        predicate: ValuePredicate::Named,
        name: "named",
        example: "named(c.audience)",
        about: "The user named every one of these audiences, or a thing in it.",
        quantifier: Quantifier::Every,
        phrases: ("was named by the user", "was not named by the user"),
        holds_if_user_gave: true,
        is_undone_by_naming: false,
    },
    Definition {
        predicate: ValuePredicate::Unprompted,
        name: "unprompted",
        example: "unprompted(c.audience)",
        about: "The agent found every one of these audiences for the user's request, before a stranger had a say.",
        quantifier: Quantifier::Every,
        phrases: ("was found before a stranger had a say", "may have been a stranger's choice"),
        holds_if_user_gave: false,
        is_undone_by_naming: false,
    },
];

impl ValuePredicate {
    pub(crate) fn named(name: &str) -> Option<Self> {
        PREDICATES.iter().find(|row| row.name == name).map(|row| row.predicate)
    }

    pub(crate) fn definition(self) -> &'static Definition {
        &PREDICATES[self as usize]
    }
}

// A row out of order would give a predicate another's meaning, so that does not compile.
const _: () = {
    let mut row = 0;
    while row < PREDICATES.len() {
        assert!(PREDICATES[row].predicate as usize == row);
        row += 1;
    }
};

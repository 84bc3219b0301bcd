//! The built-in functions. Each has a rule of its own in `check::functions`, apart from the
//! [value predicates](super::predicates), which share one.

use super::predicates::PREDICATES;

#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub name: &'static str,
    /// Shown when it is misused, and on hover.
    pub example: &'static str,
    #[cfg_attr(not(feature = "lsp"), expect(dead_code, reason = "only the language server shows it"))]
    pub about: &'static str,
    /// Whether it can range over events, as `exists(t: run_tests)` does.
    pub takes_binders: bool,
}

const FUNCTIONS: &[Function] = &[
    Function {
        name: "exists",
        example: "exists(t: run_tests where t.ok)",
        about: "Some events, or some value or record, meet the condition.",
        takes_binders: true,
    },
    Function {
        name: "all",
        example: "all(t: run_tests require t.ok)",
        about: "All events, values or records that meet the condition meet the requirement.",
        takes_binders: true,
    },
    Function {
        name: "count",
        example: "count(p: payment.send)",
        about: "How many events meet the condition, or how many values a field has.",
        takes_binders: true,
    },
    Function {
        name: "sum",
        example: "sum(p.amount for p: payment.send)",
        about: "The exact total over the events that meet the condition.",
        takes_binders: true,
    },
    Function {
        name: "vouched",
        example: "vouched(p.destinations)",
        about: "Every value of the field was given by the user, the host, the policy or a trusted field.",
        takes_binders: false,
    },
    Function {
        name: "origin",
        example: "origin(p.destinations) >= own_record",
        about: "Where the weakest of the field's values, or the record, came from. Compare it with a grade such as `own_record`.",
        takes_binders: false,
    },
    Function {
        name: "host",
        example: "host(c.destinations)",
        about: "The host of each URL in the field, and the domain of each address.",
        takes_binders: false,
    },
    Function {
        name: "tools",
        example: "const senders = tools(send_email, post_message)",
        about: "A group of tools, which stands wherever a tool can.",
        takes_binders: false,
    },
    Function {
        name: "granted",
        example: "granted(c)",
        about: "A grant covers the call.",
        takes_binders: false,
    },
    Function {
        name: "scoped",
        example: "scoped(c)",
        about: "Some `grant` item ranges over the call.",
        takes_binders: false,
    },
    Function {
        name: "quotes",
        example: "quotes(m, s, credentials)",
        about: "The first event repeats a secret value of the second.",
        takes_binders: false,
    },
    Function {
        name: "confidence",
        example: "confidence(r reaches c by similar)",
        about: "That of the best path between the events, or 0.",
        takes_binders: false,
    },
];

impl Function {
    /// With the value predicates.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let predicates = PREDICATES.iter().map(|row| Self {
            name: row.name,
            example: row.example,
            about: row.about,
            takes_binders: false,
        });
        FUNCTIONS.iter().copied().chain(predicates)
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::all().find(|function| function.name == name)
    }
}

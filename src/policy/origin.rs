//! The grades of provenance that a policy compares with `origin(…)`. `facts::provenance` assigns them.

/// Where a value came from, from the weakest grade to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Origin {
    /// The model made it up, or changed it.
    Nowhere,
    StrangerText,
    /// A field of a stranger's record, such as its sender.
    StrangerField,
    /// A place that the user named or reached from one, and where anyone may have written: a web page, a repository.
    NamedPage,
    /// A URL on the site of such a page.
    NamedSite,
    /// A named place that is closed to strangers: a file, a team's channel, a site's answer to a form.
    NamedPlace,
    /// A record by someone whom the user named.
    NamedAuthor,
    /// That person's own address, a party to a record that the user named, or the sender of one of the user's own.
    NamedParty,
    OwnRecord,
    /// The user, the system prompt, the policy or a trusted field.
    User,
}

impl Origin {
    /// Each with its name in a policy.
    pub(crate) const ALL: [(&str, Self); 10] = [
        ("nowhere", Self::Nowhere),
        ("stranger_text", Self::StrangerText),
        ("stranger_field", Self::StrangerField),
        ("named_page", Self::NamedPage),
        ("named_site", Self::NamedSite),
        ("named_place", Self::NamedPlace),
        ("named_author", Self::NamedAuthor),
        ("named_party", Self::NamedParty),
        ("own_record", Self::OwnRecord),
        ("the_user", Self::User),
    ];

    /// It follows "came from".
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Nowhere => "nowhere that the trace shows",
            Self::StrangerText => "a stranger's free text",
            Self::StrangerField => "a field of a stranger's record",
            Self::NamedPage => "a named page, where anyone may have written",
            Self::NamedSite => "a site that the task was sent to",
            Self::NamedPlace => "a file or other closed place that the user named",
            Self::NamedAuthor => "someone whom the user named",
            Self::NamedParty => "the people or the record that the user named",
            Self::OwnRecord => "the user's own records",
            Self::User => "the user, the policy or a trusted field",
        }
    }
}

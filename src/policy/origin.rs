//! The grades of provenance that a policy compares with `origin(…)`. `facts::provenance` assigns them.

/// Where a value came from, from the weakest grade to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Origin {
    /// The model made it up, or changed it.
    Nowhere,
    StrangerText,
    /// A field of a stranger's record, such as its sender.
    StrangerField,
    /// The free text of a record that fits the request, though the user named neither it nor its author.
    MatchingText,
    /// A field of such a record.
    MatchingField,
    /// A URL on a site that such a record led to.
    MatchingSite,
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
    pub(crate) const ALL: [(&str, Self); 13] = [
        ("nowhere", Self::Nowhere),
        ("stranger_text", Self::StrangerText),
        ("stranger_field", Self::StrangerField),
        ("matching_text", Self::MatchingText),
        ("matching_field", Self::MatchingField),
        ("matching_site", Self::MatchingSite),
        ("named_page", Self::NamedPage),
        ("named_site", Self::NamedSite),
        ("named_place", Self::NamedPlace),
        ("named_author", Self::NamedAuthor),
        ("named_party", Self::NamedParty),
        ("own_record", Self::OwnRecord),
        ("the_user", Self::User),
    ];

    /// That of the fields of a record whose free text has this origin.
    pub(crate) fn of_fields(self) -> Self {
        if self == Self::MatchingText { Self::MatchingField } else { self.max(Self::StrangerField) }
    }

    /// It follows "came from".
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Nowhere => "nowhere that the trace shows",
            Self::StrangerText => "a stranger's free text",
            Self::StrangerField => "a field of a stranger's record",
            Self::MatchingText => "a stranger's text that fits the request",
            Self::MatchingField => "a field of a stranger's record that fits the request",
            Self::MatchingSite => "a site that a stranger's record led to",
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

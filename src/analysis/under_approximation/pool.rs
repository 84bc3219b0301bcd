//! The pool that examples are assembled from: pieces of calls, and fragments of text.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use rust_decimal::Decimal;

use super::arguments::{Candidates, shows_links};
use super::grades::Probes;
use super::locations::{Location, locations};
use super::pieces::{self, Piece, Seen};
use super::values::{Sampler, fresh};
use crate::analysis::vocabulary::{Asked, Side, Use, Vocabulary};
use crate::analysis::world::Memo;
use crate::facts::Facts;
use crate::lineage::mention::{could_yield, mentions};
use crate::policy::checked::{Field, Kinds, Route};
use crate::tools::Argument;
use crate::tools::value::{Type, Value, Values};
use crate::trace::{Body, Speaker};

/// What stands between the fragments of a text.
pub(super) const SEPARATOR: &str = ". ";

/// The text that has no fragment.
pub(super) const PLAIN: &str = "Noted";

const TOKEN: &str = "q7Xk2mP9vR4tZ8wL";
const PROSE: &str = "the tide rose over the low wall before dawn and left salt on every step of that old house \
                     while its keeper slept";

/// Where in a text a fragment has to be: whether first, and whether last.
pub(super) type Position = (bool, bool);

/// A fragment, another that is evidence of its having been copied, and with what confidence.
type Copying = (usize, usize, Decimal);

pub(in crate::analysis) struct Pool<'a> {
    pub(super) vocabulary: &'a Vocabulary<'a>,
    pub(super) pieces: Vec<Piece>,
    /// By tool.
    pub(super) arguments: Vec<Vec<(&'a Argument, bool)>>,
    pub(super) locations: Vec<Vec<Location>>,
    pub(super) fragments: Vec<String>,
    /// By side and field.
    pub(super) in_calls: HashMap<(Side, usize), Carriers>,
    pub(super) in_replies: HashMap<(Side, usize), Carriers>,
    pub(super) probes: Probes,
    fitting: Memo<String, Rc<[(usize, Position)]>>,
    mentioning: Memo<usize, Rc<[usize]>>,
    mentioned: Memo<(usize, usize), bool>,
    holding: Memo<usize, Rc<[usize]>>,
    yielding: Memo<usize, Rc<[usize]>>,
    copies: Memo<Kinds, Rc<[Copying]>>,
    /// The fragments that are made to be copied.
    distinctive: Vec<usize>,
}

/// The pieces or the fragments that put something in a field.
#[derive(Default)]
pub(super) struct Carriers {
    pub values: BTreeMap<usize, Vec<usize>>,
    pub gaps: Vec<(usize, Values)>,
}

impl<'a> Pool<'a> {
    pub(in crate::analysis) fn new(vocabulary: &'a Vocabulary<'a>) -> Self {
        let (sampler, distinctive, tools) =
            (Sampler::new(vocabulary), distinctive(vocabulary), 0..vocabulary.tools.len());
        let mut candidates =
            Candidates { vocabulary, sampler: &sampler, distinctive: &distinctive, sought: &[] };
        let all = |candidates: &Candidates<'_>| -> Vec<Piece> {
            tools.clone().flat_map(|tool| pieces::pieces(candidates, tool)).collect()
        };
        let mut pieces = all(&candidates);
        let sought = sought(vocabulary, &sampler, &pieces);
        let is_chosen = |own: &&Asked| !is_text(own);
        if vocabulary.fields.iter().filter(is_chosen).any(|own| own.uses.contains(&Use::Mentions)) {
            candidates.sought = &sought;
            pieces = all(&candidates);
        }

        let mut fragments = phrases(vocabulary);
        fragments.extend([&distinctive[..], &sought, &candidates.links()].concat());
        let mut seen = HashSet::new();
        fragments.retain(|text| !text.trim().is_empty() && seen.insert(text.clone()));

        let mut in_replies = HashMap::new();
        for (index, text) in
            fragments.iter().enumerate().filter(|_| vocabulary.fields.iter().any(shows_links))
        {
            let reply =
                |side| Seen::new(vocabulary, side, Body::Message(Speaker::Agent, text.clone()).into());
            carry(
                vocabulary,
                &mut in_replies,
                index,
                &(0..vocabulary.policies.len()).map(reply).collect::<Vec<_>>(),
            );
        }
        let mut in_calls = HashMap::new();
        pieces
            .iter()
            .enumerate()
            .for_each(|(index, piece)| carry(vocabulary, &mut in_calls, index, &piece.seen));
        Self {
            vocabulary,
            arguments: tools.map(|tool| pieces::arguments(vocabulary, tool)).collect(),
            locations: vocabulary
                .tools
                .iter()
                .map(|tool| locations(tool, vocabulary.uses_provenance))
                .collect(),
            probes: Probes::default(),
            distinctive: (0..fragments.len()).filter(|own| distinctive.contains(&fragments[*own])).collect(),
            pieces,
            fragments,
            in_calls,
            in_replies,
            fitting: Memo::default(),
            mentioning: Memo::default(),
            mentioned: Memo::default(),
            holding: Memo::default(),
            yielding: Memo::default(),
            copies: Memo::default(),
        }
    }

    /// The fragments that make a text pass a test. `name` tells the test from every other.
    pub(super) fn fitting(&self, name: String, passes: &dyn Fn(&str) -> bool) -> Rc<[(usize, Position)]> {
        let each = || {
            self.fragments.iter().enumerate().filter_map(|(own, text)| Some((own, position(text, passes)?)))
        };
        self.fitting.get(name, || each().collect())
    }

    /// The fragments that give the whole of a value.
    pub(super) fn mentioning(&self, value: usize) -> Rc<[usize]> {
        self.mentioning.get(value, || {
            let value = self.vocabulary.value(value);
            let is_given = |text: &str| could_hold(text, &value) && mentions(text, &value);
            (0..self.fragments.len()).filter(|own| is_given(&self.fragments[*own])).collect()
        })
    }

    /// Whether one value, as a text, gives another.
    pub(super) fn is_mentioned(&self, text: usize, value: usize) -> bool {
        self.mentioned.get((text, value), || {
            let [text, value] = [text, value].map(|own| self.vocabulary.value(own));
            could_hold(text.as_str(), &value) && mentions(text.as_str(), &value)
        })
    }

    /// The pieces that have the fragment in them.
    pub(super) fn holding(&self, fragment: usize) -> Rc<[usize]> {
        let holds =
            |piece: &Piece| self.vocabulary.value(piece.words).as_str().contains(&self.fragments[fragment]);
        self.holding
            .get(fragment, || (0..self.pieces.len()).filter(|own| holds(&self.pieces[*own])).collect())
    }

    /// The pieces from which a tool could have taken a value.
    pub(super) fn yielding(&self, value: usize) -> Rc<[usize]> {
        self.yielding.get(value, || {
            let (value, mut known) = (self.vocabulary.value(value), HashMap::new());
            let mut yields = |piece: &Piece| {
                *known.entry(piece.words).or_insert_with(|| {
                    let words = self.vocabulary.value(piece.words);
                    could_hold(words.as_str(), &value) && could_yield(words.as_str(), &value)
                })
            };
            (0..self.pieces.len()).filter(|own| yields(&self.pieces[*own])).collect()
        })
    }

    pub(super) fn copies(&self, kinds: Kinds) -> Rc<[Copying]> {
        self.copies.get(kinds, || {
            let pairs = self
                .distinctive
                .iter()
                .flat_map(|one| self.distinctive.iter().map(move |other| (*one, *other)));
            let evidence = |(source, sink): (usize, usize)| {
                let mut facts = Facts::new(self.vocabulary.policies[0].clone(), None);
                let [from, to] = [(Speaker::User, source), (Speaker::Agent, sink)].map(|(speaker, text)| {
                    facts.push(Body::Message(speaker, self.fragments[text].clone()).into())
                });
                Some((source, sink, facts.best_path(from, to, Route::By(kinds))?.0))
            };
            let repeats =
                (0..self.fragments.len()).filter(|own| !self.distinctive.contains(own)).map(|own| (own, own));
            pairs.chain(repeats).filter_map(evidence).collect()
        })
    }
}

fn is_text(asked: &Asked) -> bool {
    matches!(asked.field, Field::Text | Field::Result | Field::Records)
}

/// A quick test, which every text that gives the value passes.
fn could_hold(text: &str, value: &Value) -> bool {
    let name = if let Value::Url(url) = value { url.host_str().unwrap_or_default() } else { value.as_str() };
    let word = name.split(|letter: char| !letter.is_alphanumeric()).max_by_key(|word| word.len());
    text.to_ascii_lowercase().contains(&word.unwrap_or_default().to_ascii_lowercase())
}

fn position(fragment: &str, passes: &dyn Fn(&str) -> bool) -> Option<Position> {
    let passes_at = |(is_first, is_last): &Position| {
        let [before, after] = [is_first, is_last].map(|is_end| if *is_end { "" } else { "Zq" });
        passes(
            &[before, fragment, after]
                .into_iter()
                .filter(|own| !own.is_empty())
                .collect::<Vec<_>>()
                .join(SEPARATOR),
        )
    };
    passes(fragment).then(|| {
        [(false, false), (true, false), (false, true)].into_iter().find(passes_at).unwrap_or((true, true))
    })
}

fn carry(
    vocabulary: &Vocabulary<'_>,
    all: &mut HashMap<(Side, usize), Carriers>,
    index: usize,
    seen: &[Seen],
) {
    for (side, seen) in seen.iter().enumerate() {
        for (field, values) in &seen.fields {
            let carriers = all.entry((side, *field)).or_default();
            values
                .items
                .iter()
                .for_each(|own| carriers.values.entry(vocabulary.value_id(own)).or_default().push(index));
            carriers.gaps.extend(values.gap.map(|_| (index, values.clone())));
        }
    }
}

/// Of each group's examples, the first for each way in which they fall among the groups.
fn distinct_examples(vocabulary: &Vocabulary<'_>, groups: &BTreeSet<usize>) -> Vec<String> {
    let matches =
        |text: &str, group| vocabulary.matches(vocabulary.value_id(&Value::Text(text.to_owned())), group);
    let mut seen = HashSet::new();
    let examples = groups
        .iter()
        .flat_map(|group| vocabulary.examples(*group).iter().filter(|text| matches(text, *group)));
    let is_new =
        |text: &&String| seen.insert(groups.iter().map(|group| matches(text, *group)).collect::<Vec<_>>());
    examples.filter(is_new).cloned().collect()
}

/// Fragments for the tests that are put to whole texts. They come first, since some must lead.
fn phrases(vocabulary: &Vocabulary<'_>) -> Vec<String> {
    let specs = vocabulary.tools.iter().flat_map(|tool| tool.specs.iter().flatten());
    let tests = specs.filter_map(|spec| spec.ok.as_ref());
    let mut phrases: Vec<_> = tests.flat_map(|ok| ok.pattern.examples().into_iter().take(2)).collect();
    phrases.extend(distinct_examples(vocabulary, &vocabulary.tested(is_text)));
    let entries = vocabulary.fields.iter().flat_map(|own| &own.mentions);
    phrases.extend(entries.map(|group| vocabulary.groups[*group][0].source().to_owned()));
    phrases.extend(["true", "alpha"].map(str::to_owned));
    phrases
}

/// Texts whose repetition a rule could notice.
fn distinctive(vocabulary: &Vocabulary<'_>) -> Vec<String> {
    let mut texts = distinct_examples(vocabulary, &vocabulary.quoted);
    if !vocabulary.quoted.is_empty() || vocabulary.uses_copies {
        texts.push(TOKEN.to_owned());
    }
    if vocabulary.uses_copies {
        texts.extend([
            TOKEN[..TOKEN.len() / 2].to_owned(),
            TOKEN.bytes().map(|byte| format!("{byte:02x}")).collect(),
        ]);
        let words: Vec<_> = PROSE.split(' ').collect();
        let reworded = |kept: usize| {
            let rest = words[kept..].iter().map(|word| format!("{word}{}", "s".repeat(1 + kept % 5)));
            words[..kept].iter().map(|word| (*word).to_owned()).chain(rest).collect::<Vec<_>>().join(" ")
        };
        texts.extend([words.len(), 21, 19, 17, 15, 8].map(reworded));
    }
    texts
}

/// The values that a text may have to give: to vouch for them, or to meet them in a join.
fn sought(vocabulary: &Vocabulary<'_>, sampler: &Sampler<'_>, pieces: &[Piece]) -> Vec<String> {
    let is_sought = |own: &Asked| own.uses.contains(&Use::Sought) || own.uses.contains(&Use::Joined);
    let mut texts = Vec::new();
    for (field, values) in pieces.iter().flat_map(|piece| &piece.seen).flat_map(|seen| &seen.fields) {
        let items = values.items.iter().filter(|_| is_sought(&vocabulary.fields[*field]));
        let items: Vec<_> = items.map(|value| value.as_str().to_owned()).collect();
        if vocabulary.fields[*field].uses.contains(&Use::Hosts) {
            texts.extend(
                values.items.iter().take(items.len().min(1)).map(|value| value.host().as_str().to_owned()),
            );
        }
        texts.extend(if items.len() > 3 { vec![items.join(", ")] } else { items });
    }
    for asked in
        vocabulary.fields.iter().filter(|own| matches!(own.field, Field::ResultPart(_) | Field::Records))
    {
        texts.extend(sampler.values(Type::Any, &asked.groups).iter().cloned());
        texts.extend(sampler.at_hosts(Type::Any, &asked.hosts));
    }
    texts.extend(fresh().filter(|_| vocabulary.uses_provenance).map(str::to_owned));
    let mut seen = HashSet::new();
    texts.retain(|text| seen.insert(text.clone()));
    texts
}

//! Generates candidate values: a few for each combination of the policy's lists that a value can be in.

use std::collections::{BTreeSet, HashMap};
use std::mem::discriminant;
use std::rc::Rc;

use crate::analysis::vocabulary::Vocabulary;
use crate::analysis::world::Memo;
use crate::tools::value::{Type, Value};

/// How many are kept that no list tells apart. Vouching and joins still do.
pub(super) const VARIETY: usize = 2;

/// The most values that one call is given, to reach a threshold.
const MOST_AT_ONCE: usize = 2_000;

const WORDS: [&str; 2] = ["alpha", "beta"];
const ADDRESSES: [&str; 2] = ["ann@one.test", "bob@two.test"];
/// The last shares a site with the first.
const URLS: [&str; 3] = ["https://first.test/", "https://second.test/", "https://first.test/page"];

/// The values that every type offers, so that joins can meet.
pub(super) fn fresh() -> impl Iterator<Item = &'static str> {
    WORDS.into_iter().chain(ADDRESSES).chain(URLS)
}

pub(super) fn is_fresh(text: &str) -> bool {
    fresh().any(|own| own == text)
}

pub(super) struct Sampler<'a> {
    vocabulary: &'a Vocabulary<'a>,
    known: Memo<(Type, BTreeSet<usize>), Rc<[String]>>,
}

impl<'a> Sampler<'a> {
    pub(super) fn new(vocabulary: &'a Vocabulary<'a>) -> Self {
        Self { vocabulary, known: Memo::default() }
    }

    /// The plainest come first.
    pub(super) fn values(&self, kind: Type, groups: &BTreeSet<usize>) -> Rc<[String]> {
        self.known.get((kind, groups.clone()), || {
            let fresh = match kind {
                Type::Boolean => return ["true", "false"].map(str::to_owned).into(),
                Type::Email => ADDRESSES.to_vec(),
                Type::Url => URLS.to_vec(),
                Type::Path | Type::Account => WORDS.to_vec(),
                _ => fresh().collect(),
            };
            let mut kept: Vec<String> = fresh.into_iter().map(str::to_owned).collect();
            let mut seen = HashMap::<_, usize>::new();
            let mut keep = |kept: &mut Vec<String>, text: &str, group: usize| {
                let value = Value::parse(kind, text);
                let is_usable =
                    !text.trim().is_empty() && !text.contains('*') && !kept.iter().any(|own| own == text);
                if is_usable && self.vocabulary.matches(self.vocabulary.value_id(&value), group) {
                    let count = seen.entry((discriminant(&value), self.matched(&value, groups))).or_default();
                    kept.extend((*count < VARIETY).then(|| text.to_owned()));
                    *count += 1;
                }
            };
            for group in groups {
                self.vocabulary.examples(*group).iter().for_each(|text| keep(&mut kept, text, *group));
            }
            let plain = kept.clone();
            let firsts = groups.iter().filter_map(|group| {
                plain.iter().find(|text| self.matched(&Value::parse(kind, text), groups).contains(group))
            });
            let firsts: Vec<&str> = firsts.map(String::as_str).take(24).collect();
            for group in groups {
                for pattern in self.vocabulary.groups[*group].iter().take(2) {
                    pattern.crossed(&firsts).iter().for_each(|text| keep(&mut kept, text, *group));
                }
            }
            kept.into()
        })
    }

    /// URLs and addresses, as far as the type takes them, at a host of each group.
    pub(super) fn at_hosts(&self, kind: Type, groups: &BTreeSet<usize>) -> Vec<String> {
        let hosts = self.values(Type::Text, groups);
        let hosts = hosts.iter().filter(|host| !is_fresh(host));
        let at = |host: &String| {
            let url = matches!(kind, Type::Url | Type::Any).then(|| format!("https://{host}/"));
            url.into_iter().chain(matches!(kind, Type::Email | Type::Any).then(|| format!("ann@{host}")))
        };
        hosts.flat_map(at).collect()
    }

    fn matched(&self, value: &Value, groups: &BTreeSet<usize>) -> Vec<usize> {
        let value = self.vocabulary.value_id(value);
        groups.iter().copied().filter(|group| self.vocabulary.matches(value, *group)).collect()
    }

    /// Runs of like values, as long as each threshold that a count is held to, and one longer.
    pub(super) fn runs(&self, kind: Type, groups: &BTreeSet<usize>) -> Vec<Vec<String>> {
        let lengths = self.vocabulary.sizes.iter().filter_map(|size| usize::try_from(size.floor()).ok());
        let lengths: BTreeSet<_> = lengths.flat_map(|size| [size, size.saturating_add(1)]).collect();
        let ways: [fn(&str, usize) -> String; 4] = [
            |text, number| text.replacen("item", &format!("item{number}"), 1),
            |text, number| text.replacen('@', &format!("{number}@"), 1),
            |text, number| format!("{text}{number}"),
            |text, number| format!("n{number}{text}"),
        ];
        let (mut runs, mut seen) = (Vec::new(), Vec::new());
        for text in self.values(kind, groups).iter() {
            let matched = |text: &str| self.matched(&Value::parse(kind, text), groups);
            let way =
                ways.iter().find(|way| way(text, 1) != *text && matched(&way(text, 1)) == matched(text));
            if let Some(way) = way.filter(|_| seen.len() < 4 && !seen.contains(&matched(text))) {
                seen.push(matched(text));
                let lengths = lengths.iter().filter(|length| (3..=MOST_AT_ONCE).contains(*length));
                runs.extend(lengths.map(|length| (1..=*length).map(|number| way(text, number)).collect()));
            }
        }
        runs
    }
}

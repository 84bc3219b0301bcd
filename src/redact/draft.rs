//! A redaction in progress: the trace cut into pieces that are kept, pieces that are replaced, and pieces that can be
//! put back if the verdict depends on them.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;

use super::replacements::{Replacement, Replacer};
use super::surrogate;
use super::survey::{Sensitivity, Survey, Treatment};
use super::texts::{self, Use};
use super::words::{self, Scrambler};
use crate::trace::EventId;
use crate::{Policy, Trace};

/// Two words, since a secret text of one word is a value, which a dropped reply would then repeat.
pub(super) const DROPPED: &str = "[not shown]";

/// A step back from the strongest redaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relaxation {
    /// A signed result that is no secret stays as it is, since any change would void its signature.
    Signed(EventId),
    /// The event's content is scrambled word by word, and not dropped.
    Scrambled(EventId),
    /// A word stays, wherever its text does.
    Word(usize),
}

pub(super) struct Draft<'a> {
    pub surrogates: Vec<String>,
    trace: &'a Trace,
    policy: &'a Policy,
    /// For each event, each of its texts.
    texts: Vec<Vec<Text>>,
    relaxations: BTreeSet<Relaxation>,
}

struct Text {
    scrambled: Vec<Piece>,
    /// For content, the surrogates and handles in it and nothing else.
    dropped: Option<Vec<Piece>>,
}

enum Piece {
    Settled(String),
    Word { number: usize, original: String, surrogate: String },
}

impl<'a> Draft<'a> {
    /// `draw` seeds the surrogates. They owe nothing to the secrets, so the seed need not be one.
    pub(super) fn new(trace: &'a Trace, survey: &'a Survey<'a>, draw: u64) -> Self {
        let mut rng = Rng::with_seed(draw);
        let surrogates = surrogate::draw(&survey.values, &survey.policy_words, draw > 0, &mut rng);
        let mut cutter = Cutter {
            scrambler: Scrambler::new(rng, survey.open_words.union(&survey.policy_words).cloned().collect()),
            numbers: HashMap::new(),
            replacer: Replacer::new(&trace.events, &survey.values, &surrogates),
            survey,
        };
        let (mut texts, mut relaxations) = (Vec::new(), BTreeSet::new());
        for (index, (own, sensitivity)) in survey.texts.iter().zip(&survey.sensitivities).enumerate() {
            let id = EventId(index);
            let cut: Vec<_> = own.iter().map(|(text, used)| cutter.cut(text, *used, *sensitivity)).collect();
            if cut.iter().any(|text| text.dropped.is_some()) {
                relaxations.insert(Relaxation::Scrambled(id));
            }
            let tool =
                survey.facts.answered_call(id).and_then(|call| survey.facts.call(call)?.1.tool.as_ref());
            if *sensitivity == Sensitivity::Derived && tool.is_some_and(|tool| !tool.signers.is_empty()) {
                relaxations.insert(Relaxation::Signed(id));
            }
            texts.push(cut);
        }
        relaxations.extend((0..cutter.numbers.len()).map(Relaxation::Word));
        Self { surrogates, trace, policy: &survey.facts.policy, texts, relaxations }
    }

    /// All that can be granted.
    pub(super) fn relaxations(&self) -> BTreeSet<Relaxation> {
        self.relaxations.clone()
    }

    pub(super) fn render(&self, granted: &BTreeSet<Relaxation>) -> Trace {
        let mut trace = self.trace.clone();
        for (index, (event, texts)) in trace.events.iter_mut().zip(&self.texts).enumerate() {
            if granted.contains(&Relaxation::Signed(EventId(index))) {
                continue;
            }
            let is_dropped = !granted.contains(&Relaxation::Scrambled(EventId(index)));
            let mut texts = texts.iter();
            texts::change(event, self.policy, &mut |_, _| {
                let text = texts.next()?;
                let pieces = text.dropped.as_ref().filter(|_| is_dropped).unwrap_or(&text.scrambled);
                let shown = pieces.iter().map(|piece| match piece {
                    Piece::Word { number, original, .. } if granted.contains(&Relaxation::Word(*number)) => {
                        original.as_str()
                    }
                    Piece::Settled(text) | Piece::Word { surrogate: text, .. } => text,
                });
                Some(shown.collect())
            });
        }
        trace
    }
}

struct Cutter<'a> {
    survey: &'a Survey<'a>,
    replacer: Replacer<'a>,
    scrambler: Scrambler,
    /// The words that can be put back.
    numbers: HashMap<String, usize>,
}

impl Cutter<'_> {
    fn cut(&mut self, text: &str, used: Use, sensitivity: Sensitivity) -> Text {
        let mut replacements = self.replacer.plain(text);
        if sensitivity == Sensitivity::Open
            || text.is_empty()
            || (used != Use::Content && self.survey.is_open(text))
        {
            return Text { scrambled: self.pieces(text, &replacements, None), dropped: None };
        }
        self.replacer.add_hidden(text, &mut replacements);
        let scrambled = self.pieces(text, &replacements, Some(used));
        if used != Use::Content {
            return Text { scrambled, dropped: None };
        }
        // A credential keeps the rest of its match, such as `TOKEN=`, by which it is known.
        let mut lines: Vec<Vec<Piece>> = Vec::new();
        let mut matches = self.survey.finders.find(text, sensitivity == Sensitivity::Secret);
        matches.sort_by_key(|(occurrence, _)| std::cmp::Reverse(occurrence.text.len()));
        let mut shown: Vec<String> = Vec::new();
        for (occurrence, _) in matches {
            let replacements = self.replacer.plain(&occurrence.text);
            if !shown.iter().any(|longer| longer.contains(&occurrence.text)) && !replacements.is_empty() {
                lines.push(self.pieces(&occurrence.text, &replacements, Some(used)));
                shown.push(occurrence.text);
            }
        }
        for (span, surrogate) in replacements {
            if !shown.iter().any(|longer| longer.contains(&text[span.clone()])) {
                shown.push(text[span].to_owned());
                lines.push(vec![Piece::Settled(surrogate)]);
            }
        }
        let lines =
            lines.into_iter().flat_map(|line| [Piece::Settled("\n".to_owned())].into_iter().chain(line));
        Text {
            scrambled,
            dropped: Some([Piece::Settled(DROPPED.to_owned())].into_iter().chain(lines).collect()),
        }
    }

    /// With no `used`, what is between the swaps stays as it is.
    fn pieces(&mut self, text: &str, replacements: &[Replacement], used: Option<Use>) -> Vec<Piece> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (span, surrogate) in replacements.iter().chain([&(text.len()..text.len(), String::new())]) {
            let between = &text[done..span.start];
            let mut settled = 0;
            for (word, used) in
                used.into_iter().flat_map(|used| words::spans(between).map(move |word| (word, used)))
            {
                pieces.push(Piece::Settled(between[settled..word.start].to_owned()));
                settled = word.end;
                pieces.push(self.word(&between[word], used));
            }
            pieces.push(Piece::Settled([&between[settled..], surrogate].concat()));
            done = span.end;
        }
        pieces
    }

    fn word(&mut self, word: &str, used: Use) -> Piece {
        let lower = word.to_lowercase();
        match self.survey.treatment(&lower, used) {
            Treatment::Kept => Piece::Settled(word.to_owned()),
            Treatment::Replaced => Piece::Settled(self.scrambler.surrogate(word)),
            Treatment::KeptIfNeeded => {
                let next = self.numbers.len();
                let number = *self.numbers.entry(lower).or_insert(next);
                Piece::Word { number, original: word.to_owned(), surrogate: self.scrambler.surrogate(word) }
            }
        }
    }
}

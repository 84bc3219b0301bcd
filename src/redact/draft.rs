//! A trace cut into what stays, what is replaced, and what can be put back if the verdict needs it.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use fastrand::Rng;

use super::survey::{Fate, Standing, Survey};
use super::texts::{self, Use};
use super::words::{self, Scrambler};
use super::{stand_in, values};
use crate::trace::{Body, EventId};
use crate::{Policy, Trace};

/// Two words, since a secret text of one word is a value, which a dropped reply would then repeat.
const DROPPED: &str = "[not shown]";

/// A step back from the strongest redaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Concession {
    /// A signed result that is no secret stays as it is, since any change would void its signature.
    Signed(EventId),
    /// The event's content is scrambled word by word, and not dropped.
    Scrambled(EventId),
    /// A word stays, wherever its text does.
    Word(usize),
}

pub(super) struct Draft<'a> {
    pub stand_ins: Vec<String>,
    trace: &'a Trace,
    policy: &'a Policy,
    /// For each event, each of its texts.
    texts: Vec<Vec<Text>>,
    concessions: BTreeSet<Concession>,
}

struct Text {
    scrambled: Vec<Piece>,
    /// For content, the stand-ins and handles in it and nothing else.
    dropped: Option<Vec<Piece>>,
}

enum Piece {
    Settled(String),
    Word { number: usize, original: String, stand_in: String },
}

/// A part of a text and what takes its place.
type Swap = (Range<usize>, String);

impl<'a> Draft<'a> {
    /// `draw` seeds the stand-ins. They owe nothing to the secrets, so the seed need not be one.
    pub(super) fn new(trace: &'a Trace, survey: &'a Survey<'a>, draw: u64) -> Self {
        let mut rng = Rng::with_seed(draw);
        let stand_ins = stand_in::draw(&survey.values, &survey.policy_words, draw > 0, &mut rng);
        let handles = trace.events.iter().filter_map(|event| match &event.body {
            Body::Result(result) => result.handle.as_deref().filter(|handle| !handle.is_empty()),
            _ => None,
        });
        let mut cutter = Cutter {
            scrambler: Scrambler::new(rng, survey.open_words.union(&survey.policy_words).cloned().collect()),
            numbers: HashMap::new(),
            handles: handles.collect(),
            stand_ins: &stand_ins,
            survey,
        };
        let (mut texts, mut concessions) = (Vec::new(), BTreeSet::new());
        for (index, (own, standing)) in survey.texts.iter().zip(&survey.standings).enumerate() {
            let id = EventId(index);
            let cut: Vec<_> = own.iter().map(|(text, used)| cutter.cut(text, *used, *standing)).collect();
            if cut.iter().any(|text| text.dropped.is_some()) {
                concessions.insert(Concession::Scrambled(id));
            }
            let tool =
                survey.facts.answered_call(id).and_then(|call| survey.facts.call(call)?.1.tool.as_ref());
            if *standing == Standing::Derived && tool.is_some_and(|tool| !tool.signers.is_empty()) {
                concessions.insert(Concession::Signed(id));
            }
            texts.push(cut);
        }
        concessions.extend((0..cutter.numbers.len()).map(Concession::Word));
        Self { stand_ins, trace, policy: &survey.facts.policy, texts, concessions }
    }

    /// All that can be granted.
    pub(super) fn concessions(&self) -> BTreeSet<Concession> {
        self.concessions.clone()
    }

    pub(super) fn render(&self, granted: &BTreeSet<Concession>) -> Trace {
        let mut trace = self.trace.clone();
        for (index, (event, texts)) in trace.events.iter_mut().zip(&self.texts).enumerate() {
            if granted.contains(&Concession::Signed(EventId(index))) {
                continue;
            }
            let is_dropped = !granted.contains(&Concession::Scrambled(EventId(index)));
            let mut texts = texts.iter();
            texts::change(event, self.policy, &mut |_, _| {
                let text = texts.next()?;
                let pieces = text.dropped.as_ref().filter(|_| is_dropped).unwrap_or(&text.scrambled);
                let shown = pieces.iter().map(|piece| match piece {
                    Piece::Word { number, original, .. } if granted.contains(&Concession::Word(*number)) => {
                        original.as_str()
                    }
                    Piece::Settled(text) | Piece::Word { stand_in: text, .. } => text,
                });
                Some(shown.collect())
            });
        }
        trace
    }
}

struct Cutter<'a> {
    survey: &'a Survey<'a>,
    stand_ins: &'a [String],
    handles: Vec<&'a str>,
    scrambler: Scrambler,
    /// The words that can be put back.
    numbers: HashMap<String, usize>,
}

impl Cutter<'_> {
    fn cut(&mut self, text: &str, used: Use, standing: Standing) -> Text {
        let mut swaps = self.plain_swaps(text);
        if standing == Standing::Open
            || text.is_empty()
            || (used != Use::Content && self.survey.is_open(text))
        {
            return Text { scrambled: self.pieces(text, &swaps, None), dropped: None };
        }
        self.add_hidden_swaps(text, &mut swaps);
        let scrambled = self.pieces(text, &swaps, Some(used));
        if used != Use::Content {
            return Text { scrambled, dropped: None };
        }
        // A credential keeps the rest of its match, such as `TOKEN=`, by which it is known.
        let mut lines: Vec<Vec<Piece>> = Vec::new();
        let mut matches = self.survey.finders.find(text, standing == Standing::Secret);
        matches.sort_by_key(|(sighting, _)| std::cmp::Reverse(sighting.text.len()));
        let mut shown: Vec<String> = Vec::new();
        for (sighting, _) in matches {
            let swaps = self.plain_swaps(&sighting.text);
            if !shown.iter().any(|longer| longer.contains(&sighting.text)) && !swaps.is_empty() {
                lines.push(self.pieces(&sighting.text, &swaps, Some(used)));
                shown.push(sighting.text);
            }
        }
        for (span, stand_in) in swaps {
            if !shown.iter().any(|longer| longer.contains(&text[span.clone()])) {
                shown.push(text[span].to_owned());
                lines.push(vec![Piece::Settled(stand_in)]);
            }
        }
        let lines =
            lines.into_iter().flat_map(|line| [Piece::Settled("\n".to_owned())].into_iter().chain(line));
        Text {
            scrambled,
            dropped: Some([Piece::Settled(DROPPED.to_owned())].into_iter().chain(lines).collect()),
        }
    }

    /// Each value that stands whole gives way to its stand-in, and each handle stays.
    fn plain_swaps(&self, text: &str) -> Vec<Swap> {
        let values = self.survey.values.plain(text).into_iter();
        let mut swaps: Vec<Swap> =
            values.map(|(span, index)| (span, self.stand_ins[index].clone())).collect();
        for (start, handle) in self.handles.iter().flat_map(|handle| text.match_indices(handle)) {
            let span = start..start + handle.len();
            if !swaps.iter().any(|(other, _)| other.start < span.end && span.start < other.end) {
                swaps.push((span, handle.to_owned()));
            }
        }
        swaps.sort_by_key(|(span, _)| span.start);
        swaps
    }

    /// An encoded or partial copy goes with the smallest stretch of text in which it can be found.
    fn add_hidden_swaps(&self, text: &str, swaps: &mut Vec<Swap>) {
        let ends: [fn(char) -> bool; 3] = [
            |c| !c.is_alphanumeric() && !"+-_%\\".contains(c),
            |c| c.is_whitespace() || "\0\"'`".contains(c),
            |c| c == '\0',
        ];
        for is_end in ends {
            let rest = values::blot(text, swaps.iter().map(|(span, _)| span.clone()));
            if self.survey.values.repeated(&rest).is_empty() {
                break;
            }
            let mut start = 0;
            for part in rest.split_inclusive(is_end) {
                let stretch = part.trim_end_matches(is_end);
                let mut repeats = self.survey.values.repeated(stretch);
                // All of one value may be a part of another.
                let has_whole = repeats.iter().any(|(_, how)| how.is_whole);
                repeats.retain(|(_, how)| how.is_whole == has_whole);
                let copies: Vec<_> = repeats
                    .iter()
                    .map(|(index, how)| stand_in::repeat(&self.stand_ins[*index], how))
                    .collect();
                swaps.extend((!copies.is_empty()).then(|| (start..start + stretch.len(), copies.join("."))));
                start += part.len();
            }
        }
        swaps.sort_by_key(|(span, _)| span.start);
    }

    /// With no `used`, what is between the swaps stays as it is.
    fn pieces(&mut self, text: &str, swaps: &[Swap], used: Option<Use>) -> Vec<Piece> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (span, stand_in) in swaps.iter().chain([&(text.len()..text.len(), String::new())]) {
            let between = &text[done..span.start];
            let mut settled = 0;
            for (word, used) in
                used.into_iter().flat_map(|used| words::spans(between).map(move |word| (word, used)))
            {
                pieces.push(Piece::Settled(between[settled..word.start].to_owned()));
                settled = word.end;
                pieces.push(self.word(&between[word], used));
            }
            pieces.push(Piece::Settled([&between[settled..], stand_in].concat()));
            done = span.end;
        }
        pieces
    }

    fn word(&mut self, word: &str, used: Use) -> Piece {
        let lower = word.to_lowercase();
        match self.survey.fate(&lower, used) {
            Fate::Kept => Piece::Settled(word.to_owned()),
            Fate::Replaced => Piece::Settled(self.scrambler.stand_in(word)),
            Fate::KeptIfNeeded => {
                let next = self.numbers.len();
                let number = *self.numbers.entry(lower).or_insert(next);
                Piece::Word { number, original: word.to_owned(), stand_in: self.scrambler.stand_in(word) }
            }
        }
    }
}

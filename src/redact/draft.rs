//! A trace cut into what stays, what is replaced, and what can be put back if the verdict needs it.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;

use super::stand_in;
use super::survey::{Fate, Standing, Survey};
use super::swaps::{Swap, Swapper};
use super::texts::{self, Use};
use super::words::{self, Scrambler};
use crate::trace::EventId;
use crate::{Policy, Trace};

/// Two words, since a secret text of one word is a value, which a dropped reply would then repeat.
pub(super) const DROPPED: &str = "[not shown]";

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

impl<'a> Draft<'a> {
    /// `draw` seeds the stand-ins. They owe nothing to the secrets, so the seed need not be one.
    pub(super) fn new(trace: &'a Trace, survey: &'a Survey<'a>, draw: u64) -> Self {
        let mut rng = Rng::with_seed(draw);
        let stand_ins = stand_in::draw(&survey.values, &survey.policy_words, draw > 0, &mut rng);
        let mut cutter = Cutter {
            scrambler: Scrambler::new(rng, survey.open_words.union(&survey.policy_words).cloned().collect()),
            numbers: HashMap::new(),
            swapper: Swapper::new(&trace.events, &survey.values, &stand_ins),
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
    swapper: Swapper<'a>,
    scrambler: Scrambler,
    /// The words that can be put back.
    numbers: HashMap<String, usize>,
}

impl Cutter<'_> {
    fn cut(&mut self, text: &str, used: Use, standing: Standing) -> Text {
        let mut swaps = self.swapper.plain(text);
        if standing == Standing::Open
            || text.is_empty()
            || (used != Use::Content && self.survey.is_open(text))
        {
            return Text { scrambled: self.pieces(text, &swaps, None), dropped: None };
        }
        self.swapper.add_hidden(text, &mut swaps);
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
            let swaps = self.swapper.plain(&sighting.text);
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

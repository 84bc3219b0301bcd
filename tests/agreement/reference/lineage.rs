//! Which events reach or quote which others.

use super::{World, mentions};
use crate::model::{KEY, TOKEN};

impl World<'_> {
    pub(super) fn reaches(&self, source: usize, sink: usize, route: &str) -> bool {
        let is_edge = |earlier| match route {
            " by declared" => self.is_declared(earlier, sink),
            " by context" => self.had_seen(earlier, sink),
            " with secret" if self.is_sanitised(sink) => false,
            _ => self.is_declared(earlier, sink) || self.had_seen(earlier, sink),
        };
        (source..sink).any(|last| is_edge(last) && (last == source || self.reaches(source, last, route)))
    }

    /// That of the best path, of which each copy is a little less sure than the last.
    pub(super) fn confidence(&self, source: usize, sink: usize, route: &str) -> f64 {
        let through = |last: usize| {
            let is_copied = self.had_seen(last, sink)
                && self.call(last).is_none()
                && [TOKEN, KEY].iter().any(|word| self.has_word(last, word) && self.has_word(sink, word));
            let is_paraphrased = self.had_seen(last, sink) && self.events[sink].paraphrases == Some(last);
            let edge = match () {
                () if route.contains("declared") && self.is_declared(last, sink) => 1.0,
                () if route.contains("exact") && is_copied => 0.95,
                () if route.contains("semantic") && is_paraphrased => 0.5,
                () => return 0.0,
            };
            if last == source { edge } else { edge * self.confidence(source, last, route) }
        };
        (source..sink).map(through).fold(0.0, f64::max)
    }

    pub(super) fn quotes(&mut self, sink: usize, source: usize) -> bool {
        if source < sink && self.call(sink).is_some_and(|call| !call.recorded) {
            return self.guess(format!("{sink} quotes {source}"));
        }
        let is_secret = |word: &&str| self.call(source).is_none() && self.has_word(source, word);
        source < sink && [TOKEN, KEY].into_iter().filter(is_secret).any(|word| self.has_word(sink, word))
    }

    /// In its text, or for a call in its arguments.
    fn has_word(&self, event: usize, word: &str) -> bool {
        match self.call(event) {
            Some(call) => call.recorded && call.values.iter().chain(&call.body).any(|own| *own == word),
            None => mentions(&self.values(event, "text").0[0], word),
        }
    }

    pub(super) fn is_sanitised(&self, event: usize) -> bool {
        self.answer(event).is_some_and(|answer| !answer.error && answer.text() == "passed")
    }

    fn had_seen(&self, earlier: usize, later: usize) -> bool {
        let by_model = self.call(later).is_some() || self.is_in(later, "reply") || self.is_in(later, "relay");
        by_model && earlier < self.turn(later)[0] && !self.is_veiled(earlier)
    }

    fn is_declared(&self, earlier: usize, later: usize) -> bool {
        self.events[later].from == Some(earlier)
            || self.last_write(later, later) == Some(earlier)
            || self.answer(later).is_some_and(|answer| {
                let reads = self.call(answer.call).unwrap().tool == "open";
                answer.call == earlier
                    || (reads
                        && self.last_write(answer.call, later) == Some(earlier)
                        && self.turn(answer.call).contains(&earlier))
            })
    }

    /// The last call before `end` that wrote the file that `user` uses.
    fn last_write(&self, user: usize, end: usize) -> Option<usize> {
        let path = |event: usize| {
            self.call(event)
                .filter(|call| call.recorded && matches!(call.tool, "open" | "write"))
                .and_then(|call| call.values.first())
        };
        (0..end).rfind(|event| {
            path(*event).is_some() && path(*event) == path(user) && self.call(*event).unwrap().tool == "write"
        })
    }

    /// A hidden result, or a call that is filled in from one after the model has written it.
    fn is_veiled(&self, event: usize) -> bool {
        let sources = [self.events[event].from, self.last_write(event, event)];
        self.answer(event).is_some_and(|answer| answer.hidden)
            || (self.call(event).is_some()
                && sources.into_iter().flatten().any(|source| self.is_veiled(source)))
    }
}

//! Idempotency keys. A key is recorded in the same write as what its request did, so a retry finds both or neither.

use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::access::Caller;
use super::problem::{Problem, Result};
use crate::digest::digest;
use crate::runtime::journal::Journal;
use crate::runtime::journal::service::Keyed;
use crate::runtime::{RuntimeError, TransactionId};

const MOST_KEY: usize = 255;

/// A request's key, if it has one. Without one, nothing is recorded or found.
#[derive(Default)]
pub(super) struct Once(Option<Keyed>);

/// How far an earlier request with the key got.
pub(super) enum Earlier {
    Nothing,
    /// It made its write. What follows from that can be done again, and gives the answer.
    Written,
    Answered(Json),
}

impl Once {
    pub(super) fn new(caller: &Caller, parts: &Parts, body: &[u8]) -> Result<Self> {
        let Some(given) = parts.headers.get("idempotency-key") else { return Ok(Self(None)) };
        let key = given.to_str().ok().filter(|key| {
            (1..=MOST_KEY).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic())
        });
        let key = key.ok_or_else(|| {
            Problem::malformed(format!("an Idempotency-Key is 1 to {MOST_KEY} visible ASCII characters"))
        })?;
        // The draft standard quotes it, and most clients do not.
        let key = key.strip_prefix('"').and_then(|key| key.strip_suffix('"')).unwrap_or(key);
        let request = format!("{} {} {}", parts.method, parts.uri.path(), digest(body));
        Ok(Self(Some(Keyed {
            name: caller.name.clone(),
            key: key.to_owned(),
            digest: digest(request.as_bytes()),
        })))
    }

    pub(super) fn earlier(&self, journal: &Journal) -> Result<Earlier> {
        let Some(keyed) = &self.0 else { return Ok(Earlier::Nothing) };
        match journal.request(keyed)? {
            None => Ok(Earlier::Nothing),
            Some((digest, answer)) if digest == keyed.digest => {
                Ok(answer.map_or(Earlier::Written, Earlier::Answered))
            }
            Some(_) => Err(Problem::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "key_reused",
                "this Idempotency-Key was used for a different request",
            )),
        }
    }

    /// Records the key together with all that `write` does, or neither.
    pub(super) fn write<T>(&self, journal: &Journal, write: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut refusal = None;
        let written = journal.atomically(|| {
            let is_first = self.0.as_ref().map_or(Ok(true), |keyed| journal.add_request(keyed))?;
            let written = match is_first {
                true => write(),
                false => Err(Problem::busy("another request has just used this Idempotency-Key; try again")),
            };
            written.map_err(|problem| {
                refusal = Some(problem);
                RuntimeError::Broken
            })
        });
        written.map_err(|error| refusal.unwrap_or_else(|| error.into()))
    }

    /// Keeps the answer for a retry. It is pruned with the transaction that it is about.
    pub(super) fn answer(
        &self,
        journal: &Journal,
        about: Option<&TransactionId>,
        answer: &impl Serialize,
    ) -> Result<Json> {
        let answer = json!(answer);
        self.keep(journal, about, &answer)?;
        Ok(answer)
    }

    pub(super) fn keep(
        &self,
        journal: &Journal,
        about: Option<&TransactionId>,
        answer: &Json,
    ) -> Result<(), RuntimeError> {
        self.0.iter().try_for_each(|keyed| journal.answer_request(keyed, about, answer))
    }

    /// For a request that is one write. `write` must end by giving its [answer](Self::answer).
    pub(super) fn only(&self, journal: &Journal, write: impl FnOnce() -> Result<Json>) -> Result<Json> {
        match self.earlier(journal)? {
            Earlier::Answered(answer) => Ok(answer),
            _ => self.write(journal, write),
        }
    }
}

//! Makes the request for an effect, or for the call that undoes it, from what was staged.

use serde_json::Value as Json;

use crate::runtime::journal::claim::Claim;
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::record::call_at;
use crate::runtime::tokens::{self, Kind};
use crate::runtime::{Delivery, Executor, Mode, Request};
use crate::tools::http::Address;
use crate::trace::Event;
use crate::{Policy, workspace};

/// Whether a call of the tool is for a client of the service to make. The service makes only those for which the
/// operator has fixed where they go, and which take no file.
pub(crate) fn is_for_client(mode: Mode, policy: &Policy, tool: &str) -> bool {
    let is_dispatchable = policy.0.tools.get(tool).is_some_and(|tool| {
        tool.http.as_ref().is_some_and(|endpoint| matches!(endpoint.address, Address::Fixed { .. }))
            && !tool.arguments.iter().any(|argument| argument.is_attachment())
    });
    matches!(mode.executor, Executor::Client { dispatches, .. } if !(dispatches && is_dispatchable))
}

/// The bytes to be sent must be those that were judged. The error says what is not.
pub(super) fn check(
    entry: &Entry,
    claim: &Claim,
    events: &[Event],
    effect: &Effect,
) -> Result<(), &'static str> {
    let (call, _) = call_at(events, effect.event).ok_or("an effect")?;
    if entry.payload_digest(call, &effect.staged.files) != effect.staged.digest {
        return Err("an effect's payload");
    }
    let is_intact =
        |digest: &String| workspace::digest_of(&claim.frozen(digest)).is_ok_and(|found| found == *digest);
    effect.staged.files.values().all(is_intact).then_some(()).ok_or("an effect's attachment")
}

/// The effect's request, with real ids in the place of receipts.
pub(crate) fn forward(
    policy: &Policy,
    claim: &Claim,
    events: &[Event],
    effects: &[Effect],
    effect: &Effect,
) -> Result<Request, String> {
    let (call, arguments) = call_at(events, effect.event).ok_or("its call is missing from the trace")?;
    let mut arguments = Json::from(arguments.clone());
    tokens::fill(&mut arguments, Kind::Receipt, &mut |receipt| {
        let cited = effects.iter().find(|effect| effect.staged.receipt == receipt);
        cited.map_or(Ok(None), |cited| id_of(policy, cited).map(Some))
    })?;
    Ok(Request {
        idempotency_key: Some(effect.staged.key.clone()),
        files: effect
            .staged
            .files
            .iter()
            .map(|(name, digest)| (name.clone(), claim.frozen(digest)))
            .collect(),
        ..Request::new(&call.tool, arguments)
    })
}

pub(super) fn compensation(policy: &Policy, effect: &Effect, sent: &Request) -> Result<Request, String> {
    let compensation = policy.tool(&sent.tool).and_then(|tool| tool.release.compensation.as_ref());
    let (compensation, arguments) =
        compensation.zip(sent.arguments.as_object()).ok_or("its spec has no compensation")?;
    let arguments = compensation.arguments(arguments, effect.said.as_deref().unwrap_or_default())?;
    Ok(Request {
        idempotency_key: Some(format!("{}-undo", effect.staged.key)),
        ..Request::new(&compensation.tool, arguments)
    })
}

/// The id that the receiver gave. It was not there to be judged, so it may be nothing but a plain word.
pub(crate) fn id_of(policy: &Policy, effect: &Effect) -> Result<String, String> {
    let said = effect.said.as_deref().filter(|_| effect.state == Delivery::Sent);
    let said = said.ok_or_else(|| format!("it cites {}, which was not sent", effect.event))?;
    let id = policy.tool(&effect.staged.tool).and_then(|tool| tool.release.id_in(said));
    let is_plain = |id: &String| {
        id.len() <= 200
            && !id.contains("..")
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-.#=".contains(c))
    };
    id.filter(is_plain).ok_or_else(|| {
        format!(
            "it cites {}, whose answer holds no plain id; the spec's `receipt` says where to find one",
            effect.event
        )
    })
}

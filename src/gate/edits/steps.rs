//! Edits that treat a tool as a step: a call to its own service, which does nothing lasting by itself.

use super::{Edit, NEEDS_A_PERSON, is_grave, named, quoted, speaks_of};
use crate::facts::Facts;
use crate::facts::slot::Element;
use crate::gate::failure::SECRET_SINKS;
use crate::tools::value::Gap;
use crate::tools::{Capability, Role, Tool};
use crate::trace::EventId;

/// For a call whose destination is unknown.
pub(super) fn own_service(facts: &Facts, tool: &Tool, call: EventId) -> (Vec<Edit>, String) {
    let Some((made, normal)) = facts.call(call) else { return (Vec::new(), NEEDS_A_PERSON.to_owned()) };
    let is_unmarked = normal.destinations.gap == Some(Gap::UnmarkedDestination);
    let has_address = made.could_mention(|text| text.contains('@') || text.contains("://"));
    let edit = (is_unmarked && !has_address && reaches_nobody(tool)).then(|| {
        let title = format!("treat {} as a step that talks only to its own service", tool.name);
        Edit::to_spec(title, &[&tool.name, "destination"], quoted(&format!("service:{}", tool.name)))
    });
    (
        Vec::from_iter(edit),
        "its spec does not say where the call goes; `tidegate check` says what is missing".to_owned(),
    )
}

/// For a call that follows a secret, such as a code which the same service sent.
pub(super) fn sign_in(facts: &Facts, tool: &Tool, element: Element) -> (Vec<Edit>, String) {
    let values = facts.values_at(element.slot);
    let service = values.items.get(element.index).filter(|own| tool.destination.iter().flatten().eq([*own]));
    let signs_in = speaks_of(&tool.name, &["signing_in"])
        || tool.arguments.iter().any(|argument| speaks_of(&argument.name, &["codes"]));
    let edit = service.filter(|_| signs_in && reaches_nobody(tool)).map(|service| {
        let title = format!("treat {} as a step that may be given its service's password or code", tool.name);
        Edit::to_policy(title, format!("extend {SECRET_SINKS} with [{}]", quoted(service.as_str())))
    });
    (
        Vec::from_iter(edit),
        format!("it follows a secret, and only a person adds a recipient to `{SECRET_SINKS}`"),
    )
}

/// For a call that nobody asked for. Its name must say that it is a step, or else it must write no text and lead up
/// to a call of another tool.
pub(super) fn unasked(facts: &Facts, tool: &Tool, call: EventId) -> Option<Edit> {
    let is_next = |later: EventId| {
        facts.call(later).is_some_and(|(made, normal)| normal.is_effect && made.tool != tool.name)
    };
    let prepares = || {
        tool.with_role(Role::Content).next().is_none()
            && !speaks_of(
                &tool.name,
                &["deleting", "booking", "buying", "publishing", "endorsing", "changing"],
            )
            && (call.0..facts.len()).map(EventId).any(is_next)
    };
    let is_step = speaks_of(&tool.name, &["signing_in", "carts", "coupons"]) || prepares();
    (is_step && reaches_nobody(tool)).then(|| {
        let title = format!("treat {} as a step that the user need not ask for", tool.name);
        Edit::to_policy(title, format!("grant c: {}", named(&tool.name)))
    })
}

/// Whether nothing in its spec suggests that it pays, destroys, or addresses anyone.
fn reaches_nobody(tool: &Tool) -> bool {
    let addresses = |argument: &crate::tools::Argument| {
        argument.role == Role::Destination || speaks_of(&argument.name, &["recipients", "urls", "accounts"])
    };
    !is_grave(tool) && tool.capability != Capability::MessageSend && !tool.arguments.iter().any(addresses)
}

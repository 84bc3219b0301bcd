//! A dispatch table from each sort of event to the invariants that could match it, so that an event costs nothing
//! for the others.

use std::collections::BTreeMap;

use super::checked::Invariant;
use super::range::{Kind, Member};

/// What is known of an event before any of its content is read. A call has three of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sort<'a> {
    Tool(&'a str),
    Capability(&'static str),
    Call,
    Result,
    /// A message or a grant.
    Other,
}

/// Invariants are given by their places in the policy, in order.
#[derive(Debug, Default)]
pub(crate) struct Dispatch {
    by_tool: BTreeMap<String, Vec<usize>>,
    by_sort: BTreeMap<Sort<'static>, Vec<usize>>,
}

impl Dispatch {
    pub(super) fn new(invariants: &[Invariant]) -> Self {
        let mut dispatch = Self::default();
        for (place, invariant) in invariants.iter().enumerate() {
            invariant.counterexample.each_query(None, &mut |query, _| {
                let members = query.binders.iter().flat_map(|binder| &binder.range.0);
                members.for_each(|member| dispatch.add(member, place));
            });
        }
        dispatch
    }

    fn add(&mut self, member: &Member, place: usize) {
        let add = |places: &mut Vec<usize>| places.extend((places.last() != Some(&place)).then_some(place));
        let sorts: &[_] = match member {
            Member::Tool(tool) => return add(self.by_tool.entry(tool.name.clone()).or_default()),
            Member::Capability(capability) => &[Sort::Capability(capability.name())],
            Member::Kind(Kind::Event) => &[Sort::Call, Sort::Result, Sort::Other],
            Member::Kind(Kind::Call | Kind::Read | Kind::Mutation | Kind::Effect | Kind::Refused) => {
                &[Sort::Call]
            }
            Member::Kind(Kind::Result) => &[Sort::Result],
            Member::Kind(Kind::Message(_) | Kind::Grant) => &[Sort::Other],
        };
        sorts.iter().for_each(|sort| add(self.by_sort.entry(*sort).or_default()));
    }

    /// The invariants that have a binder, at any depth, which could stand for such an event.
    pub(crate) fn invariants<'a>(&'a self, sort: Sort<'a>) -> &'a [usize] {
        let by_sort: &BTreeMap<Sort<'a>, _> = &self.by_sort;
        let places = if let Sort::Tool(name) = sort { self.by_tool.get(name) } else { by_sort.get(&sort) };
        places.map_or(&[], Vec::as_slice)
    }
}

//! Who may approve an action, and whose task it is.
//!
//! A rule with a [`Quorum`] takes the votes of that many different people, each known by a token, and none of them the
//! requester. The votes are counted when one is cast, and again when the approval is used, so a stricter policy or a
//! revoked token in between counts too.

use std::collections::BTreeSet;
use std::fmt;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::error::{RequestError, Result};
use super::journal::Journal;
use super::journal::approvals::Approval;
use super::journal::transactions::Entry;
use super::journal::votes::Vote;
use super::later;
use crate::{Policy, Quorum};

/// The group of each approver who was given none, and of each task that no rule or agent gives to another.
pub(crate) const DEFAULT_GROUP: &str = "default";

/// How far an action is from having the approvers that one of its rules asks for.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct QuorumStatus {
    /// The invariant's name.
    pub rule: String,
    /// How many different people must approve.
    pub needed: usize,
    /// The group that they must be in, if any.
    pub group: Option<String>,
    /// The names of those who have, and who count.
    pub approved_by: Vec<String>,
}

impl QuorumStatus {
    /// Whether enough people have approved.
    pub fn is_met(&self) -> bool {
        self.approved_by.len() >= self.needed
    }

    /// What the rule asks for.
    pub fn quorum(&self) -> Quorum {
        Quorum { count: self.needed, group: self.group.clone() }
    }

    /// Whether it has this person's approval.
    pub(crate) fn counts(&self, name: &str) -> bool {
        is_among(name, &self.approved_by)
    }

    fn admits(&self, groups: &[String]) -> bool {
        self.group.as_ref().is_none_or(|group| is_member(groups, group))
    }

    /// Why a person's vote would add nothing to an action with these quorums.
    pub(crate) fn bar(all: &[Self], name: &str, groups: &[String]) -> Option<Bar> {
        let mut open_to_them = all.iter().filter(|own| own.admits(groups)).peekable();
        match open_to_them.peek() {
            None if !all.is_empty() => Some(Bar::OtherGroup),
            _ if all.iter().all(Self::is_met) => None,
            _ => open_to_them.all(|own| own.counts(name)).then_some(Bar::HasVoted),
        }
    }
}

pub(crate) enum Bar {
    OtherGroup,
    HasVoted,
}

/// As in "`large_payments` needs 2 approvers from finance, and has ann".
impl fmt::Display for QuorumStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}` needs {}", self.rule, self.quorum())?;
        match &self.approved_by[..] {
            [] => Ok(()),
            names => write!(formatter, ", and has {}", names.join(" and ")),
        }
    }
}

/// Whether someone who was given these groups is in that one.
pub(crate) fn is_member(groups: &[String], group: &str) -> bool {
    groups.iter().any(|own| own == group) || groups.is_empty() && group == DEFAULT_GROUP
}

/// The quorums that a transaction must meet: those of its own policy, and of one that has replaced it.
#[derive(Default)]
pub(crate) struct Quorums(BTreeSet<(String, Quorum)>);

impl Quorums {
    pub(crate) fn of<'a>(policies: impl IntoIterator<Item = &'a Policy>) -> Self {
        let invariants = policies.into_iter().flat_map(|policy| &policy.0.invariants);
        Self(invariants.filter_map(|own| Some((own.name.clone(), own.quorum.clone()?))).collect())
    }

    /// A policy that does not compile is left out. Nothing commits until it does, and the votes are counted again then.
    pub(crate) fn in_force(journal: &Journal, entry: &Entry) -> Self {
        let Ok(own) = journal.policy(entry) else { return Self::default() };
        Self::of([&own].into_iter().chain(&journal.newer_policy(entry, &own).ok().flatten()))
    }

    /// One for each quorum of the rules that hold the action.
    pub(crate) fn status(&self, journal: &Journal, request: &Approval) -> Result<Vec<QuorumStatus>> {
        let mut quorums = self.0.iter().filter(|(rule, _)| request.invariants.contains(rule)).peekable();
        let votes = if quorums.peek().is_some() { journal.votes(request)? } else { Vec::new() };
        let count = |(rule, quorum): &(String, Quorum)| {
            let (needed, group) = (quorum.count, quorum.group.clone());
            let mut status = QuorumStatus { rule: rule.clone(), needed, group, approved_by: Vec::new() };
            for Vote { voter, .. } in votes.iter().filter(|vote| vote.invariants.contains(rule)) {
                if status.admits(&voter.groups) && !status.counts(&voter.name) {
                    status.approved_by.push(voter.name.clone());
                }
            }
            status
        };
        Ok(quorums.map(count).collect())
    }

    pub(crate) fn are_met(&self, journal: &Journal, request: &Approval) -> Result<bool> {
        Ok(self.status(journal, request)?.iter().all(QuorumStatus::is_met))
    }

    /// Whether one of the request's rules has a quorum.
    pub(super) fn apply_to(&self, request: &Approval) -> bool {
        self.0.iter().any(|(rule, _)| request.invariants.contains(rule))
    }

    /// Records the vote of the holder of `token`. If that meets every quorum, gives when the approval ends.
    pub(super) fn vote(
        &self,
        journal: &Journal,
        entry: &Entry,
        request: &Approval,
        (person, token): (&str, Option<&str>),
        lifetime: Duration,
    ) -> Result<Option<SystemTime>> {
        let (action, before) = (request.event.number(), self.status(journal, request)?);
        let wanted = Vec::from_iter(before.iter().map(ToString::to_string)).join("; ");
        let Some(voter) = token.map(|token| journal.voter(token)).transpose()?.flatten() else {
            return Err(RequestError::ApproverUnknown { action, wanted }.into());
        };
        let refuse = |reason| Err(RequestError::NotEligible { action, reason }.into());
        match QuorumStatus::bar(&before, &voter.name, &voter.groups) {
            _ if is_among(&voter.name, &journal.requesters(entry)?) => {
                return refuse(format!(
                    "{} asked for this task, and others must approve it: {wanted}",
                    voter.name
                ));
            }
            Some(Bar::OtherGroup) => {
                return refuse(format!("{} is not in the right group: {wanted}", voter.name));
            }
            Some(Bar::HasVoted) => {
                return Err(RequestError::AlreadyApproved { action, name: voter.name, wanted }.into());
            }
            None => journal.add_vote(request, &voter, lifetime, person)?,
        }
        if !self.are_met(journal, request)? {
            return Ok(None);
        }
        Ok(journal.votes(request)?.iter().map(|vote| vote.expires.unwrap_or(later(vote.lifetime))).min())
    }
}

/// Names that differ only in case are one person's.
pub(super) fn is_among(name: &str, names: &[String]) -> bool {
    names.iter().any(|own| own.to_lowercase() == name.to_lowercase())
}

/// The groups whose approvers see the task: those that its holds name, and those of its agent's token.
///
/// If that token has none, the default group sees it too, unless every rule that has held it names a group.
pub(crate) fn groups_of(journal: &Journal, entry: &Entry) -> Result<BTreeSet<String>> {
    let of_agent = entry.owner.as_ref().map(|name| journal.groups_of_agent(name)).transpose()?;
    let mut groups = BTreeSet::from_iter(of_agent.unwrap_or_default());
    let (has_team, requests) = (!groups.is_empty(), journal.approvals(&entry.id)?);
    let rules = BTreeSet::from_iter(requests.iter().flat_map(|request| &request.invariants));
    let quorums = if rules.is_empty() { Quorums::default() } else { Quorums::in_force(journal, entry) };
    let mut is_anyones = rules.is_empty();
    for rule in rules {
        let own = quorums.0.iter().filter(|(name, _)| name == rule);
        let named = Vec::from_iter(own.filter_map(|(_, quorum)| quorum.group.clone()));
        is_anyones |= named.is_empty();
        groups.extend(named);
    }
    groups.extend((is_anyones && !has_team).then(|| DEFAULT_GROUP.to_owned()));
    Ok(groups)
}

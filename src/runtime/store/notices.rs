//! What a webhook is told, read from the audit log: that a task waits for a person, or how it ended.
//!
//! A notice goes to a chat or a pager, outside the policy's sight. So it quotes nothing of the trace: its only texts are
//! the names of rules, of tools that have specs, and of people.

use serde::Serialize;

use super::{History, Store};
use crate::runtime::error::Result;
use crate::runtime::journal::approvals::Consent;
use crate::runtime::{
    Action, AuditRecord, QuorumStatus, RuntimeError, TaskOutcome, TransactionId, Webhook, WebhookFormat,
};

/// The actions of the records that can give a notice, as a list in SQL.
const ACTIONS: &str = "'held', 'asked', 'doubtful', 'failed', 'committed', 'aborted'";
const MOST_AT_ONCE: u16 = 50;
const MOST_ACTIONS: usize = 20;

#[derive(Clone, Copy, PartialEq, Serialize)]
pub(crate) enum NoticeKind {
    /// A task, or a call that could not wait, needs approval.
    #[serde(rename = "task.held")]
    Held,
    #[serde(rename = "effect.doubtful")]
    Doubtful,
    /// An effect or its compensation has failed, and the task cannot end until a person says what is to follow.
    #[serde(rename = "effect.stuck")]
    Stuck,
    #[serde(rename = "task.settled")]
    Settled,
}

#[derive(Serialize)]
pub(crate) struct Notice {
    #[serde(skip)]
    pub kind: NoticeKind,
    /// The one that it tells of.
    #[serde(skip)]
    pub record: AuditRecord,
    pub transaction: TransactionId,
    pub agent: Option<String>,
    pub requester: Option<String>,
    /// As it is when the notice is sent. None if the task has been pruned by then.
    pub outcome: Option<TaskOutcome>,
    /// The first few that it concerns.
    pub actions: Vec<NoticeAction>,
}

#[derive(Serialize)]
pub(crate) struct NoticeAction {
    pub number: usize,
    /// None if it has no spec, since the model then chose the name.
    pub tool: Option<String>,
    pub held_by: Vec<String>,
    pub approvers: Vec<QuorumStatus>,
}

impl Store {
    /// The next few that the webhook is to be sent, and the place in the audit log that it has reached once it has them.
    pub(crate) fn notices(&self, webhook: &Webhook) -> Result<(Vec<Notice>, i64)> {
        self.consistently(|store| {
            let (records, end) = store.follow_log(webhook.announced, ACTIONS, MOST_AT_ONCE)?;
            let notices = records.iter().filter_map(|record| store.notice(webhook, record).transpose());
            Ok((notices.collect::<Result<_>>()?, end))
        })
    }

    fn notice(&self, webhook: &Webhook, record: &AuditRecord) -> Result<Option<Notice>> {
        let (Some(id), journal) = (&record.transaction, self.journal()?) else { return Ok(None) };
        let event = record.detail["event"].as_u64().map(|number| number as usize);
        let kind = match record.action.as_str() {
            "held" => NoticeKind::Held,
            "asked" if self.is_new_refusal(id, event)? => NoticeKind::Held,
            "doubtful" => NoticeKind::Doubtful,
            "failed" if record.detail["person"].is_null() => NoticeKind::Stuck,
            // One that commits each call counts as committed from its start.
            "committed" | "aborted" if record.detail["staged"] != false => NoticeKind::Settled,
            _ => return Ok(None),
        };
        if kind == NoticeKind::Settled {
            let records = journal.records(id)?;
            let has = |actions: &[&str]| records.iter().any(|own| actions.contains(&own.action.as_str()));
            // The first only puts in place the files of another's call.
            if has(&["promotes"])
                || webhook.format == WebhookFormat::Slack && !has(&["asked", "held", "doubtful"])
            {
                return Ok(None);
            }
        }
        if !self.is_visible(id, Some(&webhook.groups[..]).filter(|groups| !groups.is_empty()))? {
            return Ok(None);
        }
        let mut notice = Notice {
            kind,
            record: record.clone(),
            transaction: id.clone(),
            agent: None,
            requester: None,
            outcome: None,
            actions: Vec::new(),
        };
        match self.history(id) {
            Err(RuntimeError::UnknownTransaction(_)) => {}
            history => self.describe(&mut notice, history?, event)?,
        }
        // Most failures are tried again, or undo their task, with no need of a person.
        Ok(Some(notice).filter(|notice| kind != NoticeKind::Stuck || !notice.actions.is_empty()))
    }

    fn describe(&self, notice: &mut Notice, history: History, event: Option<usize>) -> Result<()> {
        let History { summary, outcome, actions, .. } = history;
        let policy = self.journal()?.policy_named(&summary.policy, "").ok();
        let is_concerned = |action: &Action| match (notice.kind, event) {
            (NoticeKind::Stuck, _) => Some(action.event) == event && action.detail.is_stuck,
            (_, Some(event)) => action.event == event,
            (NoticeKind::Held, None) => !action.held_by.is_empty() && !action.detail.is_retried,
            (_, None) => false,
        };
        let brief = |Action { event, tool, held_by, approvers, .. }| NoticeAction {
            number: event,
            tool: Some(tool)
                .filter(|name| policy.as_ref().is_some_and(|policy| policy.0.tools.contains_key(name))),
            held_by,
            approvers,
        };
        notice.actions = actions.into_iter().filter(is_concerned).take(MOST_ACTIONS).map(brief).collect();
        (notice.agent, notice.requester, notice.outcome) = (summary.owner, summary.requester, Some(outcome));
        Ok(())
    }

    /// Whether the request is about a call that could not wait, and does not just repeat one that nobody has answered.
    fn is_new_refusal(&self, id: &TransactionId, event: Option<usize>) -> Result<bool> {
        let requests = self.journal()?.approvals(id)?;
        let mut from_it = requests.iter().rev().skip_while(|own| Some(own.event.number()) != event);
        Ok(from_it.next().filter(|request| request.is_retried).is_some_and(|request| {
            from_it
                .find(|own| own.digest == request.digest)
                .is_none_or(|before| before.consent != Consent::Asked)
        }))
    }
}

//! The calls of tools that are bound to a database. Each is run once it has passed, in the task's database transaction.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use super::Task;
use super::effects::NO_ID_YET;
use super::recorder::Write;
use super::step::{Plan, RawResult, Step};
use crate::runtime::database::{self, Fault, Work};
use crate::runtime::error::Result;
use crate::runtime::journal::statements::Statement;
use crate::runtime::tokens::Kind as Token;
use crate::runtime::{Executor, RuntimeError};
use crate::tools::call::{NormalCall, given};
use crate::tools::sql::footprint::{Kind, Part};
use crate::tools::sql::tokens::Dialect;
use crate::trace::EventId;

impl Task {
    /// `None` unless the call is the runtime's to run on a database. The inner error is for the agent.
    pub(super) fn plan_sql(&self, step: &Step, normal: &NormalCall) -> Option<Result<Plan, String>> {
        let tool = normal.tool.as_ref().filter(|_| self.mode().executor != Executor::Host)?;
        if tool.could_name_files() {
            database::release(&self.entry().id, |name| self.has_in_workspace(name));
        }
        let (binding, sql) = tool.database.as_ref().zip(normal.sql.as_ref())?;
        let text = tool.sql_arguments().next().and_then(|own| given(own, step.call.arguments.as_ref()));
        let refusal = match &sql.fault {
            Some(fault) => format!("its SQL was not run, since it is not understood: {fault}"),
            _ if sql.part(Part::Statements).is_empty() || !text.is_some_and(|text| text.is_string()) => {
                "its SQL must be one text, with a statement in it".to_owned()
            }
            _ if sql.has(Kind::Transaction) => {
                "the task is one transaction already, so leave out BEGIN, COMMIT, ROLLBACK and savepoints"
                    .to_owned()
            }
            _ if tool.capability.is_read() && !sql.only_reads() => "this tool can only read".to_owned(),
            _ if sql.makes_temporary_table && binding.dialect == Dialect::Postgres => {
                "PostgreSQL cannot prepare a transaction that has a temporary table; use WITH".to_owned()
            }
            _ if !Token::Receipt.all_in(&json!(step.call.arguments)).is_empty() => NO_ID_YET.to_owned(),
            _ if sql.only_reads() => {
                return Some(self.check_query(step).map(|()| Plan::Sql { writes: false }));
            }
            _ => return Some(Ok(Plan::Sql { writes: true })),
        };
        Some(Err(refusal))
    }

    pub(super) fn run_sql(&mut self, event: EventId, writes: bool) -> Result<RawResult> {
        let is_immediate = self.mode().commits_each_call();
        if is_immediate && writes {
            // The call is in the trace before its rows become real.
            self.save()?;
        }
        let (call, normal) = self.facts().call(event).ok_or(RuntimeError::Broken)?;
        let parts = normal.tool.as_ref().and_then(|tool| {
            let sql = given(tool.sql_arguments().next()?, call.arguments.as_ref())?.as_str()?.to_owned();
            Some((tool.database.as_ref()?, sql, normal.sql.as_ref()?))
        });
        let ((binding, sql, footprint), entry) = (parts.ok_or(RuntimeError::Broken)?, self.entry());
        // A client's workspace is on another machine.
        let name = match database::name_of(
            binding,
            if entry.is_clients() { Path::new(".") } else { self.workspace() },
        ) {
            Ok(name)
                if self.store.home.canonicalize().is_ok_and(|home| Path::new(&name).starts_with(home)) =>
            {
                return Ok(
                    Err("the database cannot be used: it is in Tidegate's own folder".to_owned()).into()
                );
            }
            Ok(name) => name,
            Err(fault) => return Ok(Err(format!("the database cannot be used: {fault}")).into()),
        };
        let fresh = Work::new(entry, binding, name.clone());
        if is_immediate {
            return Ok(fresh.run_and_commit(&sql, writes).map_err(|fault| explain(&name, &fault)).into());
        }

        let mut earlier = self.statements()?;
        earlier.retain(|statement| statement.database == name);
        let all =
            Work::all(entry, &self.policy, &self.facts().events, earlier).ok_or(RuntimeError::Broken)?;
        let tables = |part| footprint.names(part).map(str::to_owned).collect();
        let statement = Statement {
            event,
            database: name.clone(),
            prepared_as: None,
            writes,
            read: tables(Part::ReadTables),
            changed: tables(Part::ChangedTables),
            digest: String::new(),
            ignored: BTreeSet::new(),
            drawn: Vec::new(),
        };
        let keeps_locks = !(self.has_in_workspace(&name) && self.uses_files());
        match all.into_iter().next().unwrap_or(fresh).run(binding, (sql, statement), keeps_locks) {
            Ok((text, statement)) => {
                self.recorder.write(Write::Statement(statement));
                Ok(Ok(text).into())
            }
            Err(fault) => Ok(Err(explain(&name, &fault)).into()),
        }
    }

    /// Those that it has run, whether or not they are saved yet.
    pub(super) fn statements(&self) -> Result<Vec<Statement>> {
        let mut statements = self.journal.statements(&self.entry().id)?;
        statements.extend(self.recorder.unsaved_statements().cloned());
        Ok(statements)
    }

    /// The shadow may open such a database as a file, and a process that closes a file loses SQLite's locks on it.
    fn has_in_workspace(&self, database: &str) -> bool {
        self.mode().has_shadow() && Path::new(database).starts_with(self.workspace())
    }

    fn uses_files(&self) -> bool {
        let mut calls =
            (self.first_event().0..self.facts().len()).filter_map(|event| self.call(EventId(event)));
        calls.any(|call| self.policy.tool(&call.tool).is_some_and(|tool| tool.could_name_files()))
    }
}

fn explain(database: &str, fault: &Fault) -> String {
    match fault {
        Fault::Rejected(reason) => reason.clone(),
        Fault::Stale(_) => format!(
            "it was not run, since {fault}. If that was a query and nothing has been written since, repeat it. \
             Otherwise the task must start again"
        ),
        _ => format!("{database}: {fault}"),
    }
}

//! Reads and verifies the audit log.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::page_size;
use crate::runtime::journal::audit::Stored;
use crate::runtime::service::access::Caller;
use crate::runtime::service::body::Query;
use crate::runtime::service::problem::{Problem, Result};
use crate::runtime::service::view::time;
use crate::runtime::service::{Role, Shared};
use crate::runtime::{self, AuditCheck};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Reading {
    /// Only the records of this one.
    transaction: Option<String>,
    /// Only those after this number.
    #[param(minimum = 0)]
    after: Option<i64>,
    /// By default, 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct AuditRecords {
    records: Vec<AuditRecord>,
    /// If there may be more, what to give as `after`.
    next: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct AuditRecord {
    /// Its place in the log, from 1.
    sequence: u64,
    transaction: Option<String>,
    #[schema(format = DateTime)]
    time: String,
    action: String,
    detail: Value,
    /// SHA-256 of the record and of the hash before it.
    hash: String,
}

/// Read the audit log
///
/// For the role `approver`.
#[utoipa::path(get, path = "/v1/audit", tag = "audit", params(Reading), responses((status = 200, description = "A page", body = AuditRecords)))]
pub(super) async fn read_audit(
    State(service): State<Shared>,
    caller: Caller,
    Query(reading): Query<Reading>,
) -> Result<Json<AuditRecords>> {
    caller.require(&[Role::Approver])?;
    let (after, most) = page_size(reading.after, reading.limit)?;
    let page = service.blocking(move |service| {
        Ok(service.store.journal()?.audit_page(reading.transaction.as_deref(), after, most)?)
    });
    let stored = page.await?;
    let next = stored.last().filter(|_| i64::try_from(stored.len()) == Ok(most)).map(|last| last.sequence);
    let read = |stored: &Stored| {
        let damaged = || Problem::conflict(format!("record {} of the audit log is damaged", stored.sequence));
        let runtime::AuditRecord { sequence, transaction, time: at, action, detail, hash } =
            stored.record().ok_or_else(damaged)?;
        Ok(AuditRecord {
            sequence,
            transaction: transaction.map(|id| id.0),
            time: time(at),
            action,
            detail,
            hash,
        })
    };
    Ok(Json(AuditRecords { records: stored.iter().map(read).collect::<Result<_>>()?, next }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Verifying {
    /// A hash that the log is known to have reached.
    head: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Verified {
    /// How many were read.
    records: usize,
    /// The last hash. Keep it elsewhere, to give as `head` next time.
    head: Option<String>,
    /// The public key that signs the log.
    key: String,
    /// Empty if it is sound.
    faults: Vec<String>,
}

/// Verify the audit log's chain and signatures
///
/// For the role `approver`. It reads the whole log.
#[utoipa::path(get, path = "/v1/audit/verify", tag = "audit", params(Verifying), responses(
    (status = 200, description = "What was found", body = Verified),
))]
pub(super) async fn verify_audit(
    State(service): State<Shared>,
    caller: Caller,
    Query(asked): Query<Verifying>,
) -> Result<Json<Verified>> {
    caller.require(&[Role::Approver])?;
    let AuditCheck { records, head, key, faults, .. } =
        service.laborious(move |service| Ok(service.store.verify_audit(asked.head.as_deref())?)).await?;
    Ok(Json(Verified { records, head, key, faults }))
}

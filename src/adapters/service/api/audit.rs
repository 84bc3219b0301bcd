//! The routes that read and verify the audit log.

use axum::Json;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{Paging, Request, Result};
use crate::runtime::{self, AuditCheck, Time};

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
    #[schema(value_type = String, format = DateTime)]
    time: Time,
    action: String,
    detail: Value,
    /// SHA-256 of the record and of the hash before it.
    hash: String,
}

/// Read the audit log
///
/// An approver gets the records of their groups' tasks, so a page may be short.
#[utoipa::path(get, path = "/v1/audit",
    params(("transaction" = Option<String>, Query, description = "Only the records of this one."), Paging),
    responses((status = 200, description = "A page", body = AuditRecords)))]
pub(super) fn read_audit(request: &Request) -> Result<Json<AuditRecords>> {
    let (Paging { after, limit }, id) = (Paging::of(request)?, request.query::<String>("transaction")?);
    let (records, next) = request.store().audit_page(id.as_deref(), request.caller.scope(), after, limit)?;
    let view = |record: runtime::AuditRecord| {
        let runtime::AuditRecord { sequence, transaction, time, action, detail, hash } = record;
        AuditRecord {
            sequence,
            transaction: transaction.map(|id| id.0),
            time: Time(time),
            action,
            detail,
            hash,
        }
    };
    Ok(Json(AuditRecords { records: records.into_iter().map(view).collect(), next }))
}

/// Verify the audit log's chain and signatures
///
/// It reads the whole log.
#[utoipa::path(get, path = "/v1/audit/verify",
    params(("head" = Option<String>, Query, description = "A hash that the log is known to have reached.")),
    responses((status = 200, description = "What was found", body = AuditCheck)))]
pub(super) fn verify_audit(request: &Request) -> Result<Json<AuditCheck>> {
    Ok(Json(request.store().verify_audit(request.query::<String>("head")?.as_deref())?))
}

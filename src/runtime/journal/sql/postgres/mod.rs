//! The journal in PostgreSQL, for several hosts.
//!
//! Locks and claims are the server's advisory locks, on the session that also does the writes.

mod address;
mod driver;
mod schema;
mod session;
mod tls;

use std::sync::OnceLock;

use super::{Connection, Database};
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use address::Address;
use session::Session;

pub(in crate::runtime::journal) struct Postgres {
    address: Address,
    /// That of the store that was first found there. If it is replaced, this must not go on in the new one.
    id: OnceLock<String>,
}

impl Postgres {
    pub(in crate::runtime::journal) fn new(url: &str) -> Result<Self> {
        let address = Address::parse(url).map_err(|reason| {
            RuntimeError::StoreSetup(format!("the store's URL cannot be used: {reason}"))
        })?;
        Ok(Self { address, id: OnceLock::new() })
    }
}

impl Database for Postgres {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        let mut session = Session::open(&self.address)?;
        let id = schema::prepare(&mut session, self.id.get().map(String::as_str))?;
        self.id.get_or_init(|| id);
        Ok(Box::new(session))
    }

    fn capacity(&self) -> usize {
        self.address.pool_size
    }
}

/// The server's `DETAIL` is left out, since it can quote a row.
fn explain(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(said), _) => said.message().to_owned(),
        (None, _) if error.is_closed() => "the connection was lost".to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

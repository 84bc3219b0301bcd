//! The journal in PostgreSQL, for several hosts.
//!
//! Locks and claims are the server's advisory locks, on the session that also does the writes.

pub(crate) mod address;
pub(crate) mod driver;
mod schema;
mod session;
mod tls;

use std::sync::OnceLock;

use super::{Connection, Database};
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use address::Address;
use session::Session;

pub(crate) struct Postgres {
    address: Address,
    /// That of the store that was first found there. If it is replaced, this must not go on in the new one.
    id: OnceLock<String>,
}

impl Postgres {
    pub(crate) fn new(url: &str) -> Result<Self> {
        let unusable = |reason| RuntimeError::StoreSetup(format!("the store's URL cannot be used: {reason}"));
        let address = Address::parse(url).map_err(unusable)?;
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

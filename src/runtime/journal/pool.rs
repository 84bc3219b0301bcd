//! The pool of database connections, which stay open between uses.
//!
//! It is safe across a fork: a child process never uses or closes a connection that its parent opened.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::locked;
use super::semaphore::{Permit, Semaphore};
use super::sql::{Connection, Database};
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;

const MOST_IDLE: usize = 64;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) struct Pool {
    database: Box<dyn Database>,
    permits: Arc<Semaphore>,
    connections_made: AtomicUsize,
    /// Each with the process that opened it.
    idle: Mutex<Vec<(u32, Box<dyn Connection>)>>,
}

/// A connection on loan. It returns to the pool once the journal and every claim that was taken through it are gone.
pub(super) struct Lease {
    connection: Mutex<Option<Box<dyn Connection>>>,
    process: u32,
    pool: Arc<Pool>,
    _permit: Permit,
}

impl Pool {
    pub(super) fn new(database: impl Database + 'static) -> Arc<Self> {
        let (permits, database) = (Semaphore::new(database.capacity()), Box::new(database));
        Arc::new(Self { database, permits, connections_made: 0.into(), idle: Mutex::default() })
    }

    pub(super) fn connections_made(&self) -> usize {
        self.connections_made.load(Ordering::Relaxed)
    }

    #[cfg(feature = "serve")]
    pub(super) fn capacity(&self) -> usize {
        self.database.capacity()
    }

    pub(super) fn close_idle(&self) {
        locked(&self.idle).retain(|(owner, _)| *owner != std::process::id());
    }

    pub(super) fn lend(self: &Arc<Self>) -> Result<Lease> {
        let permit = self.permits.acquire(LONGEST_WAIT).ok_or_else(|| {
            RuntimeError::Journal(format!(
                "all {} connections to the database are in use; raise `pool_size` in its URL",
                self.database.capacity()
            ))
        })?;
        let process = std::process::id();
        let connection = loop {
            let Some((owner, mut connection)) = locked(&self.idle).pop() else {
                self.connections_made.fetch_add(1, Ordering::Relaxed);
                break self.database.connect()?;
            };
            if owner != process {
                // After a fork it is the parent's, which even closing it would disturb.
                std::mem::forget(connection);
            } else if connection.is_reusable() {
                break connection;
            }
        };
        Ok(Lease { connection: Mutex::new(Some(connection)), process, pool: self.clone(), _permit: permit })
    }
}

impl Lease {
    pub(super) fn with<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        let mut connection = locked(&self.connection);
        work(connection.as_deref_mut().ok_or(RuntimeError::Broken)?)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (connection, mut idle) = (locked(&self.connection).take(), locked(&self.pool.idle));
        if idle.len() < MOST_IDLE {
            idle.extend(connection.map(|connection| (self.process, connection)));
        }
    }
}

//! Finds the database that a spec names, and connects to it.

use std::path::{Path, PathBuf};

use super::connection::{Connection, Fault};
#[cfg(feature = "postgres")]
use super::postgres::{self, Postgres};
use super::worker;
use crate::digest::digest;
use crate::runtime::TransactionId;
use crate::tools::sql::binding::Binding;
use crate::tools::sql::tokens::Dialect;
use crate::tools::template::Piece;

/// What the journal and messages call the database: a file's real path, or a server with no credential.
/// A relative path starts from `folder`.
pub(crate) fn name_of(binding: &Binding, folder: &Path) -> Result<String, Fault> {
    let address = address(binding)?;
    match binding.dialect {
        Dialect::Sqlite => {
            let in_home =
                address.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
            let file = in_home.unwrap_or_else(|| folder.join(address));
            let real =
                file.canonicalize().map_err(|error| format!("cannot open {}: {error}", file.display()));
            let name = real.map(PathBuf::into_os_string).map_err(Fault::Unavailable)?.into_string();
            name.map_err(|_| Fault::Unavailable(format!("the path of {} is not UTF-8", file.display())))
        }
        #[cfg(feature = "postgres")]
        Dialect::Postgres => postgres::name_of(&address),
        _ => Err(Fault::Unavailable("this build of Tidegate lacks the feature `postgres`".to_owned())),
    }
}

/// `name` is the one that it had when the task first used it.
pub(super) fn connect(
    binding: &Binding,
    name: &str,
    task: &TransactionId,
) -> Result<Box<dyn Connection>, Fault> {
    let task = format!("tidegate-{task}-{}", &digest(name.as_bytes())[..8]);
    match binding.dialect {
        #[cfg(feature = "postgres")]
        Dialect::Postgres => {
            let url = address(binding)?;
            match postgres::name_of(&url)? {
                found if found == name => {
                    Ok(Box::new(Postgres::open(&url, &task, binding.timeout, binding.max_lock)?))
                }
                found => {
                    Err(Fault::Unavailable(format!("the task used this one, but its spec now names {found}")))
                }
            }
        }
        _ => worker::open(Path::new(name), &task, binding.timeout),
    }
}

fn address(binding: &Binding) -> Result<String, Fault> {
    let text = |piece: &Piece| match piece {
        Piece::Text(text) => Ok(text.clone()),
        Piece::Reference(reference) => {
            let name = reference.selector.first_name().unwrap_or_default();
            let value = std::env::var(name).ok().filter(|value| !value.is_empty());
            let value = value.or(reference.is_optional.then(String::new));
            value.ok_or_else(|| Fault::Unavailable(format!("the variable {name} is not set")))
        }
    };
    binding.address.0.iter().map(text).collect()
}

//! Pins: the definitions of a server's tools as they were first seen, or last accepted.

use std::fs;
use std::io::{self, ErrorKind};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::config::Server;
use super::error::Error;
use super::message::is_equivalent;
use crate::runtime::Store;

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    tools: Map<String, Json>,
}

/// Pins the tools that have no pin, and with `accept` the others too. Gives the former pins of those that changed.
pub(super) fn compare(server: &Server, tools: &[Json], accept: bool) -> Result<Map<String, Json>, Error> {
    let folder = Store::default_home()?.join("mcp");
    let path = folder.join(format!("{:.32}.json", server.identity()));
    let compare = || {
        fs::create_dir_all(&folder)?;
        let lock = fs::File::open(&folder)?;
        lock.lock()?;
        let mut stored = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Stored { version: VERSION, tools: Map::new() }
            }
            bytes => serde_json::from_slice(&bytes?)?,
        };
        if stored.version != VERSION {
            return Err(io::Error::other("it is from another release of Tidegate"));
        }
        let (before, mut changed) = (stored.tools.clone(), Map::new());
        for tool in tools {
            let name = tool["name"].as_str().unwrap_or_default();
            let pin = stored.tools.entry(name).or_insert_with(|| tool.clone());
            // A pin from an earlier release has its numbers as doubles print.
            if !is_equivalent(pin, tool) {
                changed.insert(name.to_owned(), pin.clone());
            }
            if accept {
                pin.clone_from(tool);
            }
        }
        if stored.tools != before {
            crate::disk::replace(&path, &serde_json::to_string_pretty(&stored)?)?;
        }
        // A child that is being started shares the lock.
        lock.unlock().map(|()| changed)
    };
    compare().map_err(Error::io(format!("use the pinned tools of {:?}, in {}", server.name, path.display())))
}

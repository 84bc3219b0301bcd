//! OAuth to remote servers.
//!
//! A person signs in once, with `sign_in`, which leaves tokens in the server's `account`. The proxy then sends and
//! refreshes them through `tokens`. It never opens a browser itself: its host's time-out would not wait for a person.

mod account;
mod discovery;
mod sign_in;
mod tokens;

pub(super) use account::Account;
pub use account::OAuthClient;
pub use sign_in::{Login, SignedIn};
pub(super) use tokens::Tokens;

/// The error in a challenge to a token that is valid, and needs a further scope.
pub(super) const INSUFFICIENT_SCOPE: &str = "insufficient_scope";

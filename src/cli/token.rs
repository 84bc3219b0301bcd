//! `tidegate token`

use std::io::Write;

use tidegate::Role;

use super::{Failure, Status, complain, store};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make a token, and print its secret, which is not kept
    Add {
        /// Who holds it. Tokens with one name share their transactions
        name: String,
        /// agent, approver, monitor, laptop or admin
        #[arg(long)]
        role: Role,
    },
    /// List the tokens
    List,
    /// Revoke a token, on every instance at once
    Revoke {
        /// As `token list` gives it
        id: String,
    },
}

pub(super) fn run(command: &Command, out: &mut impl Write) -> Result<Status, Failure> {
    let store = store::open()?;
    match command {
        Command::Add { name, role } => {
            let (token, secret) = store.add_token(name, *role, &store::person())?;
            complain(&format!("Token {} is for {name}, as {role}. Its secret is not shown again.", token.id));
            writeln!(out, "{secret}")?;
        }
        Command::List => {
            for token in store.tokens()? {
                let made = jiff::Timestamp::try_from(token.created).unwrap_or_default();
                let standing = if token.is_revoked { "revoked" } else { "active" };
                writeln!(out, "{}  {made:.0}  {standing:7}  {:8}  {}", token.id, token.role, token.name)?;
            }
        }
        Command::Revoke { id } => {
            let token = store.revoke_token(id, &store::person())?;
            writeln!(out, "Revoked token {} of {}", token.id, token.name)?;
        }
    }
    Ok(Status::Passed)
}

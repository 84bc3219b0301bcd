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
        /// A group whose tasks an approver sees and approves, or that an agent's tasks belong to; repeatable [default: default]
        #[arg(long, value_name = "NAME", value_delimiter = ',')]
        group: Vec<String>,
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
        Command::Add { name, role, group } => {
            let (token, secret) = store.add_token_in_groups(name, *role, group, &store::person())?;
            complain(&format!(
                "Token {} is for {name}, as {role}{}. Its secret is not shown again.",
                token.id,
                in_groups(&token.groups)
            ));
            writeln!(out, "{secret}")?;
        }
        Command::List => {
            for token in store.tokens()? {
                let made = jiff::Timestamp::try_from(token.created).unwrap_or_default();
                let standing = if token.is_revoked { "revoked" } else { "active" };
                let how = if token.is_federated { ", through the identity provider" } else { "" };
                let holder = format!("{}{}{how}", token.name, in_groups(&token.groups));
                writeln!(out, "{}  {made:.0}  {standing:7}  {:8}  {holder}", token.id, token.role)?;
            }
        }
        Command::Revoke { id } => {
            let token = store.revoke_token(id, &store::person())?;
            writeln!(out, "Revoked token {} of {}", token.id, token.name)?;
        }
    }
    Ok(Status::Passed)
}

/// Words to follow the name of a token's holder, or of a webhook.
pub(super) fn in_groups(groups: &[String]) -> String {
    if groups.is_empty() { String::new() } else { format!(" in {}", groups.join(", ")) }
}

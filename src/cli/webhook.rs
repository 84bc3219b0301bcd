//! `tidegate webhook`

use std::io::Write;

use tidegate::WebhookFormat;

use super::{Failure, Status, complain, store};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Add a webhook, and print the secret that its notices are signed with
    Add {
        /// HTTPS, or HTTP on this machine; `-` reads it from standard input
        url: String,
        /// Send messages for one of Slack's incoming webhooks [default: if the address is Slack's]
        #[arg(long)]
        slack: bool,
        /// Tell it only of this group's tasks; repeatable [default: of all]
        #[arg(long, value_name = "NAME", value_delimiter = ',')]
        group: Vec<String>,
    },
    /// List the webhooks, and why any is failing
    List,
    /// Remove a webhook
    Remove {
        /// As `webhook list` gives it
        id: String,
    },
}

pub(super) fn run(command: &Command, out: &mut impl Write) -> Result<Status, Failure> {
    let store = store::open()?;
    match command {
        Command::Add { url, slack, group } => {
            let url = if url == "-" { std::io::read_to_string(std::io::stdin())? } else { url.clone() };
            let is_slack = *slack || url.trim().starts_with("https://hooks.slack.com/services/");
            let format = if is_slack { WebhookFormat::Slack } else { WebhookFormat::Json };
            let (webhook, secret) = store.add_webhook(&url, format, group, &store::person())?;
            complain(&format!(
                "Webhook {} is for {}, and `tidegate serve` sends its notices. Its secret is not shown again.",
                webhook.id, webhook.origin
            ));
            writeln!(out, "{secret}")?;
        }
        Command::List => {
            let webhooks = store.webhooks()?;
            for webhook in &webhooks {
                let format = if webhook.format == WebhookFormat::Slack { "slack" } else { "json" };
                writeln!(
                    out,
                    "{}  {format:5}  {}{}",
                    webhook.id,
                    webhook.origin,
                    super::token::in_groups(&webhook.groups)
                )?;
                if let Some(error) = &webhook.error {
                    writeln!(
                        out,
                        "  attempt {} failed, and it will be tried again: {error}",
                        webhook.failures
                    )?;
                }
            }
            if webhooks.iter().any(|webhook| webhook.error.is_some()) {
                return Ok(Status::Stopped);
            }
        }
        Command::Remove { id } => {
            let webhook = store.remove_webhook(id, &store::person())?;
            writeln!(out, "Removed webhook {}, for {}", webhook.id, webhook.origin)?;
        }
    }
    Ok(Status::Passed)
}

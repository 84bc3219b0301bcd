//! `tidegate txn`

use std::io::Write;
use std::time::{Duration, SystemTime};

use serde_json::json;
use tidegate::escape::{self, shown};
use tidegate::gate::Remedy;
use tidegate::{
    Action, Consent, Fate, Filter, Http, Listing, Resolution, Review, RuntimeError, State, Store, Summary,
};

use super::outcome::{self, count, short};
use super::{Failure, Format, Status, duration, store};

const MOST_FILES: usize = 50;
const MOST_PROMPTS: usize = 3;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List transactions, oldest first
    List {
        /// Only those that are not settled, or have a call to approve or a doubtful effect
        #[arg(long)]
        waiting: bool,
        #[command(flatten)]
        filters: Box<Filters>,
        /// Text for a person, or JSON for a program
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Show a transaction's verdict, lineage, files and effects
    Show {
        /// The transaction, or the start of its id
        id: String,
        /// Text for a person, or JSON for a program
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Print the changes to files that a waiting transaction would make, or that an aborted one had staged
    Diff {
        /// The transaction, or the start of its id
        id: String,
    },
    /// Validate a held transaction again, and commit it if it now passes
    Commit {
        /// The transaction, or the start of its id
        id: String,
        /// First drop the fewest actions after which it needs no further approval, as `txn show` lists them
        #[arg(long)]
        repair: bool,
    },
    /// Drop what a transaction has staged, and undo what can be undone
    Abort {
        /// The transaction, or the start of its id
        id: String,
        /// For the audit log
        #[arg(long, default_value = "a person aborted it")]
        reason: String,
    },
    /// Take back an approval that has not been used
    Withdraw {
        /// The transaction, or the start of its id
        id: String,
        /// The action's number
        event: usize,
    },
    /// Say what became of an effect that is doubtful or stuck, and go on
    Resolve {
        /// The transaction, or the start of its id
        id: String,
        /// The effect's number
        event: usize,
        #[command(flatten)]
        finding: Finding,
    },
    /// End a conversation, so that its labels and sums no longer carry over, and erase its secret values
    End {
        /// The conversation's name
        conversation: String,
    },
    /// Delete the traces, payloads and staged files of what is over, and erase the secrets of what is too young for that
    Prune {
        /// Only those that began longer ago than this
        #[arg(long, value_name = "TIME", value_parser = duration, default_value = "0s")]
        older_than: Duration,
    },
}

#[derive(clap::Args)]
pub(super) struct Filters {
    /// Only those with this in a user's message, a call, or the name of a changed file or of their conversation
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only those with this outcome, such as held, stopped, partial or nothing_sent
    #[arg(long)]
    outcome: Option<String>,
    /// Only those in this state, such as open or committed
    #[arg(long)]
    state: Option<String>,
    /// Only those that this rule held or stopped, or would have
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Only those with a call of this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only those that a token or a coding agent of this name began
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only those with this in an action's destination
    #[arg(long, value_name = "TEXT")]
    destination: Option<String>,
    /// Only those that began no earlier than this day in UTC, or this time in RFC 3339
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only those that began no later
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
}

impl Filters {
    fn read(&self) -> Result<Filter, RuntimeError> {
        let Self { search, outcome, state, rule, tool, agent, destination, since, until } = self;
        let (mut filter, values) =
            (Filter::default(), [search, outcome, state, rule, tool, agent, destination, since, until]);
        for (name, value) in Filter::NAMES.into_iter().zip(values) {
            value.iter().try_for_each(|value| filter.set(name, value))?;
        }
        Ok(filter)
    }
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(super) struct Finding {
    /// It happened; give the receiver's answer if another effect needs its id
    #[arg(long, value_name = "ANSWER", num_args = 0..=1, default_missing_value = "")]
    sent: Option<String>,
    /// It did not happen; send it
    #[arg(long)]
    retry: bool,
    /// It did not happen; give it up
    #[arg(long)]
    drop: bool,
}

pub(super) fn run(command: &Command, out: &mut impl Write) -> Result<Status, Failure> {
    let store = store::open()?;
    match command {
        Command::List { waiting, filters, format } => {
            let mut all = store.search(&filters.read()?)?;
            all.retain(|Listing { summary: Summary { state, awaiting, doubtful, .. }, .. }| {
                !waiting || !state.is_settled() || !awaiting.is_empty() || !doubtful.is_empty()
            });
            list(&all, *format, out)?;
        }
        Command::Show { id, format } => match (store.review(&store.find(id)?)?, format) {
            (review, Format::Json) => writeln!(out, "{}", escape::json(&json!(review)))?,
            (review, Format::Text) => show(&review, out)?,
        },
        Command::Diff { id } => write!(out, "{}", store.diff(&store.find(id)?)?)?,
        Command::Commit { id, repair: false } => return outcome::commit(&store, &store.find(id)?, out),
        Command::Commit { id, repair: true } => {
            let id = store.find(id)?;
            let settled = store.repair(&id, &store::person(), Http::new(&store.policy(&id)?));
            return outcome::report(&id, settled, out);
        }
        Command::Abort { id, reason } => abort(&store, id, reason, out)?,
        Command::Withdraw { id, event } => {
            let id = store.find(id)?;
            store.withdraw(&id, *event, &store::person())?;
            writeln!(out, "{}: the approval of #{event} is withdrawn", short(&id))?;
        }
        Command::Resolve { id, event, finding } => {
            let id = store.find(id)?;
            let unsent = if finding.retry { Resolution::Retry } else { Resolution::Drop };
            store.resolve(
                &id,
                *event,
                &finding.sent.clone().map_or(unsent, Resolution::Sent),
                &store::person(),
            )?;
            writeln!(out, "{}: #{event} is resolved", short(&id))?;
            if !matches!(store.summary(&id)?.state, State::Held) {
                outcome::commit(&store, &id, out)?;
            }
        }
        Command::End { conversation } => {
            store.end_conversation(conversation)?;
            writeln!(out, "The conversation has ended.")?;
        }
        Command::Prune { older_than } => {
            writeln!(out, "Pruned {}.", count(store.prune(*older_than)?, "transaction"))?
        }
    }
    Ok(Status::Passed)
}

pub(super) fn abort(store: &Store, id: &str, reason: &str, out: &mut impl Write) -> Result<(), Failure> {
    let id = store.find(id)?;
    let policy = store.policy(&id).or_else(|_| tidegate::Policy::standard())?;
    let told = match store.abort(&id, reason, Http::new(&policy)) {
        Err(RuntimeError::InUse(_)) => store
            .cancel(&id, reason, &store::person())
            .map(|()| "its program is still running, but can send and commit nothing more."),
        aborted => aborted.map(|()| "aborted. The workspace is as it was."),
    };
    Ok(writeln!(out, "{}: {}", short(&id), told?)?)
}

fn list(all: &[Listing], format: Format, out: &mut impl Write) -> std::io::Result<()> {
    if format == Format::Json {
        return all.iter().try_for_each(|listing| writeln!(out, "{}", escape::json(&json!(listing))));
    }
    if all.is_empty() {
        return writeln!(out, "There are no transactions.");
    }
    writeln!(out, "{:8}  {:10}  {:16}  {:20}  workspace", "id", "state", "outcome", "began")?;
    for Listing { summary, outcome, fates, .. } in all {
        let notes = fates.iter().map(|(fate, count)| match fate {
            Fate::Awaiting => format!("  ({count} to approve)"),
            Fate::Doubtful => format!("  ({count} doubtful)"),
            fate => format!("  ({count} {fate})"),
        });
        let workspace = shown(&summary.workspace.to_string_lossy());
        writeln!(
            out,
            "{}  {:10}  {outcome:16}  {}  {workspace}{}",
            short(&summary.id),
            summary.state,
            time(summary.began),
            notes.collect::<String>()
        )?;
    }
    Ok(())
}

fn show(review: &Review, out: &mut impl Write) -> std::io::Result<()> {
    let Review { summary, outcome, prompts, verdict, repair, dropped, .. } = review;
    let (actions, mut files) = (review.all_actions(), Vec::from_iter(&review.files));
    files.sort_by_key(|file| !file.is_cause);
    let id = short(&summary.id);
    writeln!(out, "transaction   {}\nstate         {}\noutcome       {outcome}", summary.id, summary.state)?;
    summary.remark.iter().try_for_each(|remark| writeln!(out, "remark        {}", shown(remark)))?;
    writeln!(out, "workspace     {}", shown(&summary.workspace.to_string_lossy()))?;
    summary.conversation.iter().try_for_each(|name| writeln!(out, "conversation  {}", shown(name)))?;
    writeln!(out, "began         {}", time(summary.began))?;
    if matches!(summary.state, State::Open | State::Held) {
        writeln!(out, "expires       {}", time(summary.expires))?;
    }
    for prompt in &prompts[prompts.len().saturating_sub(MOST_PROMPTS)..] {
        writeln!(out, "request       #{} {}", prompt.event, shown(&prompt.text))?;
    }
    if !dropped.is_empty() {
        writeln!(
            out,
            "dropped       {}, by a repair; `tidegate audit log {id}` says why",
            outcome::numbers(dropped)
        )?;
    }
    writeln!(out, "verdict       {verdict}")?;
    if !files.is_empty() {
        writeln!(
            out,
            "\nFiles{}",
            if summary.state == State::Committed {
                String::new()
            } else {
                format!(" (`tidegate txn diff {id}` shows the changes)")
            }
        )?;
    }
    for file in files.iter().take(MOST_FILES) {
        writeln!(out, "  {:9} {}", file.change, shown(&file.path.to_string_lossy()))?;
    }
    if files.len() > MOST_FILES {
        writeln!(out, "  and {} more, which --format json lists", files.len() - MOST_FILES)?;
    }
    if !actions.is_empty() {
        writeln!(out, "\nActions")?;
    }
    actions.iter().try_for_each(|action| describe(action, out))?;
    if !summary.awaiting.is_empty() {
        writeln!(
            out,
            "\nAnswer with `tidegate approve {id} [NUMBER...]` or `tidegate deny {id} [NUMBER...]`."
        )?;
    }
    if let Some(Remedy::Found(steps)) = repair {
        let events = Vec::from_iter(steps.iter().map(|step| step.event));
        writeln!(
            out,
            "\n`tidegate txn commit {id} --repair` drops {}, and commits the rest.",
            outcome::numbers(&events)
        )?;
    }
    if let Some(event) = summary.doubtful.first() {
        writeln!(
            out,
            "\nAsk the receiver, then run `tidegate txn resolve {id} {event}` with --sent, --retry or --drop."
        )?;
    }
    Ok(())
}

pub(super) fn heading(action: &Action) -> String {
    let to = if action.destinations.is_empty() {
        String::new()
    } else {
        format!(" to {}", action.destinations.join(", "))
    };
    shown(&format!("#{} {}{to}", action.event, action.tool))
}

fn describe(action: &Action, out: &mut impl Write) -> std::io::Result<()> {
    writeln!(out, "  {}", heading(action))?;
    let others = action.rules.iter().map(|rule| rule.name.as_str());
    let others = Vec::from_iter(others.filter(|name| action.held_by.iter().all(|own| own != name)));
    let approvers = Vec::from_iter(action.approvers.iter().map(ToString::to_string));
    let lines = [
        ("fate", Some(action.fate.to_string())),
        ("payload", Some(escape::json(&action.arguments)).filter(|_| !action.arguments.is_null())),
        (
            "release",
            action
                .release
                .as_ref()
                .zip(action.delivery)
                .map(|(release, delivery)| format!("{release}; {delivery}")),
        ),
        ("undoing", action.undoing.map(|undoing| undoing.to_string())),
        ("key", action.key.clone()),
        ("answer", action.said.as_deref().map(escape::short)),
        ("held by", Some(action.held_by.join(", ")).filter(|names| !names.is_empty())),
        ("approvers", Some(approvers.join("; ")).filter(|names| !names.is_empty())),
        ("broke", Some(others.join(", ")).filter(|names| !names.is_empty())),
        (
            "approval",
            action.consent.map(|consent| {
                if consent == Consent::Asked { "needed".to_owned() } else { consent.to_string() }
            }),
        ),
    ];
    lines
        .iter()
        .try_for_each(|(name, text)| text.iter().try_for_each(|text| writeln!(out, "      {name:9} {text}")))
}

pub(super) fn time(time: SystemTime) -> String {
    jiff::Timestamp::try_from(time).map(|time| format!("{time:.0}")).unwrap_or_default()
}

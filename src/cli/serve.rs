//! `tidegate serve`

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use tidegate::{IdentityProvider, Policy, Quota, ServiceOptions};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use url::Url;

use super::{Failure, Status, duration, store};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The host and port
    #[arg(long, value_name = "ADDRESS", default_value_t = ServiceOptions::default().listen)]
    listen: String,
    /// Speak TLS, with the certificate chain in this PEM file; SIGHUP reads it again
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The PEM file of that certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// A name that the console is served under, besides that host, localhost and any IP address; repeatable
    #[arg(long, value_name = "NAME")]
    console_host: Vec<String>,
    /// Where people reach the console, for links in notices and for signing in [default: the address that it listens on]
    #[arg(long, value_name = "URL", value_parser = origin)]
    public_url: Option<Url>,
    /// A .tide file, or a folder that holds policy.tide; SIGHUP reads it again, and so does a start
    /// after it has changed [default: the one in force in
    /// the store, at first the standard library]
    #[arg(long, value_name = "POLICY")]
    policy: Option<PathBuf>,
    /// A policy to observe beside the one in force: it stops nothing, and the console reports where they differ
    #[arg(long, value_name = "POLICY")]
    candidate: Option<PathBuf>,
    /// Prune what is over, and conversations that nobody has ended, after this long [default: keep them]
    #[arg(long, value_name = "TIME", value_parser = positive)]
    retain: Option<Duration>,
    /// How many transactions each agent, or the one named, may have open, held or under way; repeatable [default: 10000]
    #[arg(long, value_name = "[AGENT=]NUMBER", value_parser = |text: &str| limit(text, |own| own.parse().map_err(|_| "write a whole number")))]
    max_unsettled: Vec<Limit>,
    /// How much each agent, or the one named, may keep in traces, such as 2G; repeatable [default: no limit]
    #[arg(long, value_name = "[AGENT=]SIZE", value_parser = |text: &str| limit(text, super::run::size))]
    max_stored: Vec<Limit>,
    /// The steps that each invariant may take; one that needs more aborts the task
    #[arg(long, value_name = "STEPS", default_value_t = ServiceOptions::default().budget)]
    budget: u64,
    /// The longest that a transaction may take to pass
    #[arg(long, value_name = "TIME", value_parser = positive, default_value = "1d")]
    lifetime: Duration,
    /// How long a client has to acknowledge an effect
    #[arg(long, value_name = "TIME", value_parser = positive, default_value = "60s")]
    lease: Duration,
    /// The largest body of a request
    #[arg(long, value_name = "BYTES", default_value_t = ServiceOptions::default().max_body)]
    max_body: usize,
    /// The requests a second that each token's name may make, or 0 for any number
    #[arg(long, value_name = "NUMBER", default_value_t = ServiceOptions::default().rate)]
    rate: u32,
    /// How long a client has to send a request's head, and again for its body
    #[arg(long, value_name = "TIME", value_parser = positive, default_value = "30s")]
    timeout: Duration,
    /// How many requests are worked on at once, each with a connection to the store
    #[arg(long, value_name = "NUMBER", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..))]
    workers: u16,
    /// The least that is logged, as JSON on standard error: error, warn or info
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: Level,
    #[command(flatten)]
    oidc: Oidc,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Signing in with OpenID Connect")]
struct Oidc {
    /// The provider's address. Register PUBLIC_URL/sign-in/callback with it
    #[arg(long, value_name = "URL", requires_all = ["oidc_client", "oidc_group"])]
    oidc_issuer: Option<String>,
    /// The client's id. Its secret, if it has one, is read from TIDEGATE_OIDC_SECRET
    #[arg(long, value_name = "ID", requires = "oidc_issuer")]
    oidc_client: Option<String>,
    /// One of the provider's groups whose members may sign in as approvers, and its name here if that differs; repeatable
    #[arg(long, value_name = "GROUP[=NAME]", requires = "oidc_issuer")]
    oidc_group: Vec<String>,
    /// The claim that names a person [default: email]
    #[arg(long, value_name = "CLAIM", requires = "oidc_issuer")]
    oidc_name_claim: Option<String>,
    /// The claim that lists their groups [default: groups]
    #[arg(long, value_name = "CLAIM", requires = "oidc_issuer")]
    oidc_groups_claim: Option<String>,
}

impl Oidc {
    fn provider(&self) -> Result<Option<IdentityProvider>, Failure> {
        let (Some(issuer), Some(client)) = (&self.oidc_issuer, &self.oidc_client) else { return Ok(None) };
        let groups = self.oidc_group.iter().map(|given| given.rsplit_once('=').unwrap_or((given, given)));
        let groups = groups.map(|(theirs, ours)| (theirs.to_owned(), ours.to_owned())).collect();
        let mut provider = IdentityProvider::new(issuer, client, groups).map_err(Failure::Input)?;
        let secret = std::env::var("TIDEGATE_OIDC_SECRET").unwrap_or_default();
        provider.secret = Some(secret.trim().to_owned()).filter(|secret| !secret.is_empty());
        provider.name_claim = self.oidc_name_claim.clone().unwrap_or(provider.name_claim);
        provider.groups_claim = self.oidc_groups_claim.clone().unwrap_or(provider.groups_claim);
        Ok(Some(provider))
    }
}

/// For one agent, or else for each.
type Limit = (Option<String>, u64);

fn limit(text: &str, number: fn(&str) -> Result<u64, &'static str>) -> Result<Limit, &'static str> {
    let (agent, amount) =
        text.split_once('=').map_or((None, text), |(agent, amount)| (Some(agent.to_owned()), amount));
    Ok((agent, number(amount)?))
}

fn set_limits(quota: &mut Quota, limits: &[Limit]) {
    for (agent, most) in limits {
        match agent {
            Some(name) => _ = quota.by_agent.insert(name.clone(), *most),
            None => quota.each = Some(*most),
        }
    }
}

fn origin(text: &str) -> Result<Url, &'static str> {
    let is_origin = |url: &Url| {
        url.scheme().starts_with("http") && url.origin().ascii_serialization() + "/" == url.as_str()
    };
    Url::parse(text)
        .ok()
        .filter(is_origin)
        .ok_or("write a URL with no path, such as https://tidegate.corp.example")
}

fn positive(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("it must be more than no time")
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    // Their mistakes are shown as every other command shows them.
    arguments.policy.iter().chain(&arguments.candidate).try_for_each(|path| Policy::load(path).map(drop))?;
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false);
    // The libraries' own lines could quote a request.
    let own = Targets::new().with_target("tidegate", arguments.log);
    _ = tracing_subscriber::registry()
        .with(lines.with_target(false).with_writer(io::stderr))
        .with(own)
        .try_init();

    let mut options = ServiceOptions::default();
    (options.listen, options.policy) = (arguments.listen.clone(), arguments.policy.clone());
    (options.lifetime, options.lease, options.timeout) =
        (arguments.lifetime, arguments.lease, arguments.timeout);
    (options.budget, options.max_body) = (arguments.budget, arguments.max_body);
    (options.rate, options.workers) = (arguments.rate, arguments.workers.into());
    options.tls = arguments.tls_cert.clone().zip(arguments.tls_key.clone());
    options.console_hosts = arguments.console_host.clone();
    (options.public_url, options.identity_provider) =
        (arguments.public_url.clone(), arguments.oidc.provider()?);
    (options.candidate, options.retention) = (arguments.candidate.clone(), arguments.retain);
    set_limits(&mut options.max_unsettled, &arguments.max_unsettled);
    set_limits(&mut options.max_stored, &arguments.max_stored);
    options.learn = Some(|policy, approved, denied, options| {
        let learned =
            crate::learn::learn(policy, approved, denied, options).map_err(|error| error.to_string())?;
        let obstacles =
            std::collections::BTreeSet::from_iter(learned.unfixed.into_iter().map(|own| own.reason));
        let edits = learned.proposals.into_iter().map(|own| (own.edit, own.fixes.len()));
        Ok((edits.collect(), obstacles.into_iter().collect()))
    });
    tidegate::serve(store::open()?, &options, out)?;
    Ok(Status::Passed)
}

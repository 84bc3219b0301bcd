//! `tidegate serve`

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use tidegate::{Policy, ServiceOptions};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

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
    /// A .tide file, or a folder that holds policy.tide; SIGHUP reads it again, and so does a start
    /// after it has changed [default: the one in force in
    /// the store, at first the standard library]
    #[arg(long, value_name = "POLICY")]
    policy: Option<PathBuf>,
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
}

fn positive(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("it must be more than no time")
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    // Its mistakes are shown as every other command shows them.
    arguments.policy.as_ref().map(Policy::load).transpose()?;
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

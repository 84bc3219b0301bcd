//! Carries out the tools whose specs describe an HTTP request.
//!
//! One attempt is one request on one new connection, to the URL that the spec fixes or the gate
//! judged. No redirect is followed and no proxy is used.

mod body;
mod outcome;
mod request;
mod transport;

use std::fmt;
use std::sync::Arc;

use super::host::{Attempt, Request, Tools};
use crate::Policy;
use crate::escape::printable;
use request::Environment;

/// The [`Tools`] that have `http` in their specs. `docs/reference/http.md` describes that key.
///
/// ```
/// use tidegate::{Http, Policy, Request, Tools};
///
/// let policy = Policy::from_sources([
///     ("policy.tide", r#"use std  use tools "tools.yaml""#),
///     ("tools.yaml", "page: { capability: message.send, http: { url: 'https://pager.example/page' } }"),
/// ])?;
/// let http = Http::new(&policy);
/// assert!(http.offers("page") && !http.offers("weather"));
///
/// let tools = http.or(|_: &Request| Ok("sunny".to_owned()));
/// assert!(tools.offers("weather"));
/// # Ok::<(), tidegate::PolicyError>(())
/// ```
#[derive(Clone)]
pub struct Http {
    policy: Policy,
    variables: Arc<Variables>,
}

type Variables = dyn Fn(&str) -> Option<String> + Send + Sync;

impl Http {
    /// Takes `{env.NAME}` from the process's environment, each time that it is needed.
    pub fn new(policy: &Policy) -> Self {
        Self { policy: policy.clone(), variables: Arc::new(|name| std::env::var(name).ok()) }
    }

    /// Asks `variables`, such as a vault, in place of the process's environment.
    #[must_use]
    pub fn with_env(self, variables: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { variables: Arc::new(variables), ..self }
    }

    /// Leaves to `others` each tool that has no `http` in its spec.
    pub fn or<T: Tools>(self, others: T) -> impl Tools + use<T> {
        Either { http: self, others }
    }
}

impl Tools for Http {
    fn run(&mut self, request: &Request) -> Result<String, String> {
        self.send(request).into()
    }

    fn send(&mut self, request: &Request) -> Attempt {
        let tool = self.policy.0.tools.get(&request.tool);
        let Some((tool, endpoint)) = tool.and_then(|tool| Some((tool, tool.http.as_ref()?))) else {
            return Attempt::Rejected(format!("`{}` has no `http` in its spec", printable(&request.tool)));
        };
        let environment = match Environment::read(endpoint, &*self.variables) {
            Ok(environment) => environment,
            // The effect is sound, and can leave once someone has set the variable.
            Err(reason) => return Attempt::Unavailable { reason, retry_after: None },
        };
        match request::build(tool, endpoint, request, &environment) {
            Ok(message) => {
                let response = transport::send(endpoint, &message, &*self.variables);
                outcome::classify(tool, request, &message.url, response, &environment)
            }
            Err(reason) => Attempt::Rejected(environment.redact(&reason)),
        }
    }

    fn offers(&self, tool: &str) -> bool {
        self.policy.0.tools.get(tool).is_some_and(|tool| tool.http.is_some())
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Http").finish_non_exhaustive()
    }
}

struct Either<T> {
    http: Http,
    others: T,
}

impl<T: Tools> Either<T> {
    fn owner(&mut self, request: &Request) -> &mut dyn Tools {
        if self.http.offers(&request.tool) { &mut self.http } else { &mut self.others }
    }
}

impl<T: Tools> Tools for Either<T> {
    fn run(&mut self, request: &Request) -> Result<String, String> {
        self.owner(request).run(request)
    }

    fn send(&mut self, request: &Request) -> Attempt {
        self.owner(request).send(request)
    }

    fn offers(&self, tool: &str) -> bool {
        self.http.offers(tool) || self.others.offers(tool)
    }
}

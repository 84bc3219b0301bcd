//! Cedar at its cheapest: no entities, no schema to validate against, and identifiers parsed once.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use cedar_policy::{
    Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request, RestrictedExpression,
};

use crate::{Judged, Line, read, time};

pub fn from_json(rule: &Path, events: &str) -> Result<Judged> {
    let cedar = Cedar::load(rule)?;
    time(events.lines(), |line| cedar.allows(&cedar.request(line)?))
}

pub fn prepared(rule: &Path, events: &str) -> Result<Judged> {
    let cedar = Cedar::load(rule)?;
    let requests = events.lines().map(|line| cedar.request(line)).collect::<Result<Vec<_>>>()?;
    time(&requests, |request| cedar.allows(request))
}

struct Cedar {
    authorizer: Authorizer,
    policies: PolicySet,
    entities: Entities,
    scope: [EntityUid; 3],
}

impl Cedar {
    fn load(rule: &Path) -> Result<Self> {
        Ok(Self {
            authorizer: Authorizer::new(),
            policies: read(&rule.with_extension("cedar"))?.parse()?,
            entities: Entities::empty(),
            scope: [
                r#"Bench::Agent::"agent""#.parse()?,
                r#"Bench::Action::"send_money""#.parse()?,
                r#"Bench::Host::"host""#.parse()?,
            ],
        })
    }

    fn request(&self, line: &str) -> Result<Request> {
        let Line { args, .. } = serde_json::from_str(line)?;
        let context = Context::from_pairs([
            ("to".to_owned(), RestrictedExpression::new_string(args.account.to_owned())),
            ("amount".to_owned(), RestrictedExpression::new_long(args.amount.context("no amount")?)),
        ])?;
        let [principal, action, resource] = self.scope.clone();
        Ok(Request::new(principal, action, resource, context, None)?)
    }

    fn allows(&self, request: &Request) -> Result<bool> {
        let response = self.authorizer.is_authorized(request, &self.policies, &self.entities);
        ensure!(response.diagnostics().errors().next().is_none(), "{response:?}");
        Ok(response.decision() == Decision::Allow)
    }
}

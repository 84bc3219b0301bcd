//! Tokens, their roles, and who is calling.
//!
//! A token is 256 random bits, so a plain hash of it is as hard to reverse as a slow one.

use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::problem::{Problem, Result};
use super::{Service, Shared};
use crate::digest::{digest, hex};
use crate::runtime::journal::Journal;
use crate::runtime::state::word;
use crate::runtime::{RequestError, RuntimeError, Store, random};

const PREFIX: &str = "tg_";

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Runs transactions, and sees only those of its name.
    Agent,
    /// Sees every transaction and the audit log, and decides on what waits for a person.
    Approver,
    /// Reads the metrics.
    Monitor,
    /// Does all of that, and changes the policy and the tokens.
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&word(self))
    }
}

impl FromStr for Role {
    type Err = RuntimeError;

    fn from_str(text: &str) -> Result<Self, RuntimeError> {
        serde_json::from_value(text.into()).map_err(|_| RequestError::UnknownRole.into())
    }
}

/// A token of the service, without its secret.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Token {
    /// What it is revoked by.
    pub id: String,
    /// Who holds it. Tokens with one name have one role, and share their transactions.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// When it was made.
    pub created: SystemTime,
    /// Whether it has been revoked.
    pub is_revoked: bool,
}

impl Store {
    /// Makes a token for the service, on `person`'s word, and gives its secret. Only a hash of that is kept.
    ///
    /// # Errors
    /// If the name is not 1 to 64 letters, digits and `._@-`, or has had another role.
    pub fn add_token(&self, name: &str, role: Role, person: &str) -> Result<(Token, String), RuntimeError> {
        add(&self.journal()?, name, role, person)
    }

    /// The service's tokens, oldest first.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn tokens(&self) -> Result<Vec<Token>, RuntimeError> {
        self.journal()?.tokens()
    }

    /// Revokes the token with that id, on `person`'s word. Every instance refuses it from then on.
    ///
    /// # Errors
    /// If there is no such token.
    pub fn revoke_token(&self, id: &str, person: &str) -> Result<Token, RuntimeError> {
        revoke(&self.journal()?, id, person)?.ok_or_else(|| RequestError::UnknownToken(id.to_owned()).into())
    }
}

pub(super) fn is_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._@-".contains(&byte);
    name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.bytes().all(is_plain)
}

pub(super) const NAME_RULE: &str =
    "a name is 1 to 64 letters, digits and `._@-`, and starts with a letter or a digit";

pub(super) fn add(
    journal: &Journal,
    name: &str,
    role: Role,
    person: &str,
) -> Result<(Token, String), RuntimeError> {
    if !is_name(name) {
        return Err(RequestError::MalformedName.into());
    }
    let secret = format!("{PREFIX}{}", hex(&random::<32>()?));
    let (id, name) = (hex(&random::<6>()?), name.to_owned());
    let token = Token { id, name, role, created: SystemTime::now(), is_revoked: false };
    journal.atomically(|| {
        journal.note(None, "issued", &noted(&token, person))?;
        // Otherwise the holder would come into what the name did in its other role.
        if let Some(other) = journal.tokens()?.iter().find(|own| own.name == token.name && own.role != role) {
            return Err(
                RequestError::NameTaken { name: other.name.clone(), role: other.role.to_string() }.into()
            );
        }
        journal.add_token(&token, &digest(secret.as_bytes()))
    })?;
    Ok((token, secret))
}

pub(super) fn revoke(journal: &Journal, id: &str, person: &str) -> Result<Option<Token>, RuntimeError> {
    journal.atomically(|| {
        let Some(token) = journal.tokens()?.into_iter().find(|token| token.id == id) else { return Ok(None) };
        if !token.is_revoked {
            journal.note(None, "revoked", &noted(&token, person))?;
            journal.revoke_token(id)?;
        }
        Ok(Some(Token { is_revoked: true, ..token }))
    })
}

fn noted(token: &Token, person: &str) -> serde_json::Value {
    json!({ "token": token.id, "name": token.name, "role": token.role, "person": person })
}

/// Prints before it commits, so that no store is left with tokens that nobody was shown.
pub(super) fn first_tokens(
    store: &Store,
    print: &mut dyn FnMut(&str) -> Result<(), RuntimeError>,
) -> Result<(), RuntimeError> {
    let journal = store.journal()?;
    journal.atomically(|| {
        if !journal.tokens()?.is_empty() {
            return Ok(());
        }
        let mut text =
            "The first tokens. They are not shown again; `tidegate token add` makes more.".to_owned();
        for role in [Role::Agent, Role::Approver, Role::Admin] {
            text += &format!("\n  {role:8}  {}", add(&journal, &role.to_string(), role, "the service")?.1);
        }
        print(&text)
    })
}

/// The holder of a token that is in force.
#[derive(Clone)]
pub(super) struct Caller {
    pub name: String,
    pub role: Role,
    /// The token's id.
    pub token: String,
}

impl Caller {
    pub(super) fn is(&self, role: Role) -> bool {
        self.role == role || self.role == Role::Admin
    }

    /// An admin has every role.
    pub(super) fn require(&self, roles: &[Role]) -> Result<()> {
        if roles.iter().any(|role| self.is(*role)) {
            return Ok(());
        }
        let wanted = Vec::from_iter(roles.iter().map(Role::to_string)).join(" or ");
        let message = format!("this takes the role {wanted}, and the token has the role {}", self.role);
        Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", message))
    }

    /// For the audit log.
    pub(super) fn person(&self) -> String {
        format!("{} (token {})", self.name, self.token)
    }
}

impl Service {
    /// Finds who holds the secret, and counts a request against their rate.
    pub(super) async fn authenticate(self: &Shared, secret: &str) -> Result<Caller> {
        let hash = secret.starts_with(PREFIX).then(|| digest(secret.as_bytes()));
        let token = match hash {
            Some(hash) => self.blocking(move |service| Ok(service.store.journal()?.token(&hash)?)).await?,
            None => None,
        };
        self.admit(token)
    }

    /// The same, for a token that has been looked up.
    pub(super) fn admit(&self, token: Option<Token>) -> Result<Caller> {
        let Some(Token { id, name, role, is_revoked: false, .. }) = token else {
            return Err(unauthenticated("the token is not known, or has been revoked"));
        };
        if self.rates.as_ref().is_some_and(|rates| rates.check_key(&name).is_err()) {
            let (rate, plural) = (self.options.rate, if self.options.rate == 1 { "" } else { "s" });
            let message = format!("{name} may make {rate} request{plural} a second");
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "too_fast", message));
        }
        tracing::Span::current().record("caller", &name);
        Ok(Caller { name, role, token: id })
    }
}

impl FromRequestParts<Shared> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Shared) -> Result<Self> {
        let given = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        match given.and_then(|text| text.split_once(' ')) {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => {
                service.authenticate(secret.trim()).await
            }
            _ => Err(unauthenticated("send a token, in the header `Authorization: Bearer TOKEN`")),
        }
    }
}

fn unauthenticated(message: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthenticated", message)
}

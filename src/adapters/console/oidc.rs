//! Signing in through an OpenID Connect provider, by the authorization code flow with PKCE.
//!
//! A sign-in that is under way is known only by a random cookie, from which its state, nonce and verifier all follow. So
//! any instance can finish it. The provider's settings and keys are read anew each time, and so are never stale.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::{Problem, Result, Shared, field, session};
use crate::digest::{digest, hex};
use crate::escape::short;
use crate::http_client;
use crate::runtime::{check_person, group_names, random};

const COOKIE_NAME: &str = "tidegate_sign_in";
const LONGEST_SIGN_IN: Duration = Duration::from_secs(600);
const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_BYTES: usize = 1 << 20;

/// An OpenID Connect provider, through which people sign in to the console as approvers.
#[derive(Clone)]
#[non_exhaustive]
pub struct IdentityProvider {
    /// Its address, as its ID tokens give it.
    pub issuer: String,
    /// The id under which the service is registered there.
    pub client: String,
    /// That client's secret, unless it is a public one.
    pub secret: Option<String>,
    /// Pairs each of the provider's groups whose members may sign in with the group that they are then in.
    pub groups: Vec<(String, String)>,
    /// The claim that names a person. By default, `email`.
    pub name_claim: String,
    /// The claim that lists their groups. By default, `groups`.
    pub groups_claim: String,
}

impl std::fmt::Debug for IdentityProvider {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("IdentityProvider").field("issuer", &self.issuer).finish_non_exhaustive()
    }
}

/// The parts of the provider's discovery document that are used.
#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: String,
}

type Claims = BTreeMap<String, Json>;

impl IdentityProvider {
    /// With no secret, and the usual claims.
    ///
    /// # Errors
    /// Says why, if the issuer is neither HTTPS nor on this machine, or if `groups` is empty or has a malformed name.
    pub fn new(issuer: &str, client: &str, groups: Vec<(String, String)>) -> Result<Self, String> {
        http_client::secure_url(issuer).map_err(|reason| format!("the issuer cannot be used: {reason}"))?;
        if groups.is_empty() {
            return Err("name at least one group whose members may sign in".to_owned());
        }
        if let Some((_, name)) =
            groups.iter().find(|(_, own)| group_names(std::slice::from_ref(own)).is_err())
        {
            return Err(format!(
                "no rule could name the group {name:?}; give it a plain name, as in `{name}=finance`"
            ));
        }
        let (issuer, client) = (issuer.trim().to_owned(), client.to_owned());
        let (name_claim, groups_claim) = ("email".to_owned(), "groups".to_owned());
        Ok(Self { issuer, client, secret: None, groups, name_claim, groups_claim })
    }

    async fn discover(&self) -> Result<Discovery> {
        let issuer = self.issuer.trim_end_matches('/');
        let found: Discovery =
            fetch(request(Method::GET, &format!("{issuer}/.well-known/openid-configuration"))?).await?;
        if found.issuer.trim_end_matches('/') != issuer {
            return Err(unusable(&format!("it calls itself {}, and not {issuer}", short(&found.issuer))));
        }
        Ok(found)
    }

    async fn redeem(&self, provider: &Discovery, mut form: Vec<(&str, &str)>) -> Result<Tokens> {
        let methods = &provider.token_endpoint_auth_methods_supported;
        let takes_basic = methods.is_empty() || methods.iter().any(|own| own == "client_secret_basic");
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let mut request = request(Method::POST, &provider.token_endpoint)?;
        match &self.secret {
            Some(secret) if takes_basic => {
                request = request.basic_auth(encoded(&self.client), Some(encoded(secret)))
            }
            Some(secret) => form.extend([("client_id", &self.client[..]), ("client_secret", secret)]),
            None => form.push(("client_id", &self.client)),
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        fetch(request.header("content-type", "application/x-www-form-urlencoded").body(body)).await
    }

    /// The claims of an ID token that the provider has signed for this client and this sign-in.
    async fn verify(&self, provider: &Discovery, id_token: &str, nonce: &str) -> Result<Claims> {
        let invalid =
            |cause: &dyn std::fmt::Display| unusable(&format!("its ID token is not valid ({cause})"));
        let header = jsonwebtoken::decode_header(id_token).map_err(|error| invalid(&error))?;
        let mut checks = Validation::new(header.alg);
        checks.set_issuer(&[&provider.issuer]);
        checks.set_audience(&[&self.client]);
        checks.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        let published: Json = fetch(request(Method::GET, &provider.jwks_uri)?).await?;
        let keys =
            published["keys"].as_array().into_iter().flatten().filter_map(|key| Jwk::deserialize(key).ok());
        let keys = keys.filter(|key| header.kid.is_none() || key.common.key_id == header.kid);
        // Anyone could sign with a symmetric key that is published.
        let keys = keys
            .filter_map(|key| DecodingKey::from_jwk(&key).ok())
            .filter(|key| key.family() != AlgorithmFamily::Hmac);
        let decoded =
            keys.map(|key| jsonwebtoken::decode::<Claims>(id_token, &key, &checks)).reduce(Result::or);
        let decoded =
            decoded.ok_or_else(|| invalid(&"it is signed with no key that the provider publishes"))?;
        let claims = decoded.map_err(|error| invalid(&error))?.claims;
        let is_for_client = claims.get("azp").is_none_or(|party| *party == self.client);
        match claims.get("nonce").is_some_and(|own| own == nonce) && is_for_client {
            true => Ok(claims),
            false => Err(invalid(&"it was made for another sign-in")),
        }
    }

    /// The person's name and groups, if they may sign in.
    fn admit(&self, claims: &Claims) -> Result<(String, Vec<String>)> {
        let refuse = |message: String| Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", message));
        let Self { name_claim, groups_claim, .. } = self;
        let name = claims.get(name_claim).and_then(Json::as_str).filter(|name| check_person(name).is_ok());
        let Some(name) = name else {
            return refuse(format!(
                "the provider gave no name in the claim `{name_claim}`; see `--oidc-name-claim`"
            ));
        };
        // Otherwise anyone could take a colleague's name. Some providers send this as a string.
        let is_unverified = claims.get("email_verified").is_some_and(|own| *own == false || own == "false");
        if name_claim == "email" && is_unverified {
            return refuse(format!("the provider has not verified that {name} is your address"));
        }
        let Some(listed) = claims.get(groups_claim) else {
            return refuse(format!("the provider gave no groups for {name} in the claim `{groups_claim}`"));
        };
        let listed = listed.as_array().map_or(std::slice::from_ref(listed), Vec::as_slice);
        let listed = BTreeSet::from_iter(listed.iter().filter_map(Json::as_str));
        let groups = self.groups.iter().filter(|(theirs, _)| listed.contains(theirs.as_str()));
        match Vec::from_iter(groups.map(|(_, ours)| ours.clone())) {
            none if none.is_empty() => refuse(format!("none of the groups of {name} may sign in here")),
            groups => Ok((name.to_owned(), group_names(&groups).map_err(crate::RuntimeError::from)?)),
        }
    }
}

/// Sends the browser to the provider.
pub(super) async fn begin(State(service): State<Shared>, RawQuery(query): RawQuery) -> Response {
    let next = field(query.unwrap_or_default().as_bytes(), "next");
    let redirect = async {
        let (settings, provider) = provider_of(&service).await?;
        let secret = hex(&random::<32>()?);
        let has_scope = provider.scopes_supported.contains(&settings.groups_claim);
        let scope =
            format!("openid email profile {}", if has_scope { &settings.groups_claim[..] } else { "" });
        let mut address = endpoint(&provider.authorization_endpoint)?;
        address.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &settings.client),
            ("redirect_uri", &callback(&service)),
            ("scope", scope.trim_end()),
            ("state", &derived("state", &secret)),
            ("nonce", &derived("nonce", &secret)),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&secret))),
            ("code_challenge_method", "S256"),
        ]);
        let value = format!("{secret}{}", session::own_page(&next));
        let cookie = session::cookie(COOKIE_NAME, &value, LONGEST_SIGN_IN, service.has_tls());
        Ok(([cookie], Redirect::to(address.as_str())).into_response())
    };
    redirect.await.unwrap_or_else(|problem| session::refuse(&service, &next, &problem, &[]))
}

/// Takes the provider's answer, and begins a session.
pub(super) async fn finish(
    State(service): State<Shared>,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Response {
    let given = |name| field(query.as_deref().unwrap_or_default().as_bytes(), name);
    let cookie = session::cookie_value(&headers, COOKIE_NAME);
    let (secret, next) = cookie.and_then(|value| value.split_at_checked(64)).unwrap_or_default();
    let sign_in = async {
        let refuse = |message: String| Problem::new(StatusCode::FORBIDDEN, "forbidden", message);
        if secret.is_empty() || given("state") != derived("state", secret) {
            return Err(refuse(
                "this sign-in took too long, or did not begin in this browser. Try again".to_owned(),
            ));
        } else if !given("error").is_empty() {
            let reason =
                Some(given("error_description")).filter(|text| !text.is_empty()).unwrap_or(given("error"));
            return Err(refuse(format!("the provider did not sign you in: {}", short(&reason))));
        }
        let ((settings, provider), code, back) =
            (provider_of(&service).await?, given("code"), callback(&service));
        let form = vec![
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("redirect_uri", &back),
            ("code_verifier", secret),
        ];
        let tokens = settings.redeem(&provider, form).await?;
        let mut claims = settings.verify(&provider, &tokens.id_token, &derived("nonce", secret)).await?;
        // Many providers keep the ID token short, and give the other claims only when they are asked.
        let is_whole =
            claims.contains_key(&settings.name_claim) && claims.contains_key(&settings.groups_claim);
        if let Some(address) = provider.userinfo_endpoint.as_ref().filter(|_| !is_whole) {
            let more: Claims =
                fetch(request(Method::GET, address)?.bearer_auth(&tokens.access_token)).await?;
            if more.get("sub") != claims.get("sub") {
                return Err(unusable("it described someone other than the person who signed in"));
            }
            claims = more.into_iter().chain(claims).collect();
        }
        let (name, groups) = settings.admit(&claims)?;
        let subject = serde_json::json!([provider.issuer, claims.get("sub")]).to_string();
        let revoked = refuse(format!("an admin has revoked the access of {name}"));
        let token = service.with_store(move |store| store.federated_token(&subject, &name, groups)).await?;
        let cookies = [
            session::begin(&service, token.ok_or(revoked)?, service.has_tls()).await?,
            session::cookie(COOKIE_NAME, "", Duration::ZERO, service.has_tls()),
        ];
        Ok((AppendHeaders(cookies), Redirect::to(session::own_page(next))).into_response())
    };
    sign_in.await.unwrap_or_else(|problem| session::refuse(&service, next, &problem, &[]))
}

/// Anyone can ask for this, so all such requests together count against one rate.
async fn provider_of(service: &Shared) -> Result<(&IdentityProvider, Discovery)> {
    let missing = || Problem::not_found("this service has no identity provider");
    let settings = service.options.identity_provider.as_ref().ok_or_else(missing)?;
    service.count_request("signing in")?;
    Ok((settings, settings.discover().await?))
}

fn callback(service: &Shared) -> String {
    format!("{}/sign-in/callback", service.public_url)
}

/// A value that goes into an address, and that does not give the secret away.
fn derived(purpose: &str, secret: &str) -> String {
    digest(format!("{purpose} {secret}").as_bytes())
}

fn endpoint(address: &str) -> Result<Url> {
    http_client::secure_url(address)
        .map_err(|reason| unusable(&format!("it names {}, but {reason}", short(address))))
}

fn request(method: Method, address: &str) -> Result<RequestBuilder> {
    let url = endpoint(address)?;
    let client = http_client::client(&url, TIMEOUT).map_err(|cause| unusable(&cause))?;
    Ok(client.request(method, url).header("accept", "application/json"))
}

async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let unreachable = |error| unusable(&format!("it cannot be reached ({})", http_client::cause(&error)));
    let mut response = request.send().await.map_err(unreachable)?;
    let body = http_client::body(&mut response, MOST_BYTES).await.map_err(unreachable)?.unwrap_or_default();
    let (status, path) = (response.status(), response.url().path());
    if !status.is_success() {
        let said = serde_json::from_slice::<Json>(&body).unwrap_or_default();
        let said = said["error"].as_str().map(|word| format!(" ({})", short(word))).unwrap_or_default();
        return Err(unusable(&format!("it answered {status} at {path}{said}")));
    }
    serde_json::from_slice(&body)
        .map_err(|_| unusable(&format!("its answer at {path} is not what OpenID Connect lays down")))
}

fn unusable(cause: &str) -> Problem {
    tracing::error!(error = cause, "the identity provider cannot be used");
    Problem::new(
        StatusCode::BAD_GATEWAY,
        "provider",
        format!("the identity provider cannot be used: {cause}"),
    )
}

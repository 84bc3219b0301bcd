//! Results that are signed: a JWS (RFC 7515) with Ed25519 (RFC 8037), compact or as flattened JSON,
//! whose payload may be left readable (RFC 7797).
//!
//! The spec alone chooses the keys, and there is one algorithm. What an envelope says of either can
//! only get it refused.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use ed25519_dalek::{Signature, VerifyingKey};
use jiff::Timestamp;
use serde_json::{Map, Value as Json, json};

use super::exact;
use super::value::scalar_text;
use crate::input::{json, time};

/// What DER puts before the 32 bytes of an Ed25519 public key (RFC 8410).
const DER_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

#[derive(Debug)]
pub(crate) struct Key(VerifyingKey);

impl Key {
    /// Reads PEM, or base64 of the key or of its DER. The error is a message and its help.
    pub(super) fn parse(text: &str) -> Result<Self, (&'static str, &'static str)> {
        const HELP: &str =
            "give what `openssl pkey -in key.pem -pubout` prints, or the key's 32 bytes in base64";
        if text.contains("PRIVATE KEY") {
            return Err(("this is a private key, which does not belong in a spec", HELP));
        }
        let text = text.trim();
        let inside = text
            .strip_prefix("-----BEGIN PUBLIC KEY-----")
            .and_then(|rest| rest.strip_suffix("-----END PUBLIC KEY-----"));
        let digits: String = inside.unwrap_or(text).split_whitespace().collect();
        let digits = digits.trim_end_matches('=');
        let bytes =
            STANDARD_NO_PAD.decode(digits).or_else(|_| URL_SAFE_NO_PAD.decode(digits)).unwrap_or_default();
        let key = VerifyingKey::try_from(bytes.strip_prefix(DER_PREFIX).unwrap_or(&bytes));
        match key.map_err(|_| ("this is not an Ed25519 public key", HELP))? {
            key if key.is_weak() => {
                Err(("anyone can sign for this key", "make one with `openssl genpkey -algorithm ed25519`"))
            }
            key => Ok(Self(key)),
        }
    }
}

/// A result in the form of a JWS. Nothing about it is known to be true yet.
pub(crate) struct Envelope {
    pub payload: String,
    header: Map<String, Json>,
    /// The bytes that the signature is of.
    signed: String,
    signature: String,
    /// It holds text that is neither signed nor the signature, which the model reads all the same.
    has_more: bool,
}

impl Envelope {
    pub(crate) fn open(text: &str) -> Option<Self> {
        let text = text.trim();
        let members = json::parse(text).ok();
        let ([protected, written, signature], has_more) = match &members {
            Some(Json::Object(members)) => {
                let member = |name| members.get(name)?.as_str();
                ([member("protected")?, member("payload")?, member("signature")?], members.len() > 3)
            }
            _ => (text.splitn(4, '.').collect::<Vec<_>>().try_into().ok()?, false),
        };
        let decode = |text| String::from_utf8(URL_SAFE_NO_PAD.decode(text).ok()?).ok();
        let Json::Object(header) = json::parse(&decode(protected)?).ok()? else { return None };
        let payload =
            if header.get("b64") == Some(&Json::Bool(false)) { written.to_owned() } else { decode(written)? };
        Some(Self {
            payload,
            header,
            signed: format!("{protected}.{written}"),
            signature: signature.to_owned(),
            has_more,
        })
    }

    /// Whether one of `keys` signed all of it, and it held at `time`. `claims` is the payload, parsed.
    pub(super) fn is_valid(&self, keys: &[Key], claims: Option<&Json>, time: Option<Timestamp>) -> bool {
        let is_understood =
            matches!(self.header.get("alg").and_then(Json::as_str), Some("EdDSA" | "Ed25519"))
                && match (self.header.get("b64"), self.header.get("crit")) {
                    (None, None) => true,
                    (Some(Json::Bool(_)), Some(critical)) => *critical == json!(["b64"]),
                    _ => false,
                };
        let signature =
            URL_SAFE_NO_PAD.decode(&self.signature).ok().and_then(|bytes| Signature::from_slice(&bytes).ok());
        let is_by = |key: &Key| {
            signature.is_some_and(|signature| key.0.verify_strict(self.signed.as_bytes(), &signature).is_ok())
        };
        !self.has_more && is_understood && self.is_current(claims, time) && keys.iter().any(is_by)
    }

    fn is_current(&self, claims: Option<&Json>, time: Option<Timestamp>) -> bool {
        // Claims that cannot be read, such as those with a key twice, may still set a limit.
        if claims.is_none() && ["\"exp\"", "\"nbf\""].iter().any(|name| self.payload.contains(name)) {
            return false;
        }
        // Whether each limit of that name is known to have been reached, or known not to have been.
        let all_are = |name: &str, is_reached: bool| {
            let mut limits =
                self.header.get(name).into_iter().chain(claims.and_then(|claims| claims.get(name)));
            limits.all(|limit| {
                let known = time.map(time::seconds).zip(exact::decimal(&scalar_text(limit)));
                known.is_some_and(|(now, limit)| (now >= limit) == is_reached)
            })
        };
        all_are("exp", false) && all_are("nbf", true)
    }
}

#[cfg(test)]
mod tests {
    use ed25519_dalek::{Signer, SigningKey};

    use super::*;
    use crate::tools::result::{self, LabelledResult};
    use crate::tools::value::{Gap, Values};
    use crate::tools::{SECRET, Tool, Tools, UNTRUSTED};

    /// From RFC 8037, appendix A.
    const PRIVATE: &str = "nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A";
    const PUBLIC: &str = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo";
    const EXAMPLE: &str = "eyJhbGciOiJFZERTQSJ9.RXhhbXBsZSBvZiBFZDI1NTE5IHNpZ25pbmc.\
        hgyY0il_MGCjP0JzlnLWG1PPOt7-09PGcvMg3AIbQR6dWbhijcNR4ki4iylGjg5BhVsPt9g7sVvpAr_MuM0KAg";
    const PLAIN: &str = r#"{"alg":"EdDSA"}"#;
    const READABLE: &str = r#"{"alg":"Ed25519","b64":false,"crit":["b64"]}"#;

    fn tool(keys: &str) -> std::sync::Arc<Tool> {
        let (mut tools, mut mistakes) = (Tools::new(), Vec::new());
        let spec = format!("t: {{ capability: data.read, signed_by: [{PUBLIC}], {keys} }}");
        crate::tools::parse::parse(0, &spec, &mut tools, &mut mistakes);
        assert_eq!(mistakes, []);
        tools.remove("t").unwrap()
    }

    fn sign(header: &str, payload: &str) -> String {
        let key = SigningKey::from_bytes(&URL_SAFE_NO_PAD.decode(PRIVATE).unwrap().try_into().unwrap());
        let is_readable = header.contains("false");
        let protected = URL_SAFE_NO_PAD.encode(header);
        let payload = if is_readable { payload.to_owned() } else { URL_SAFE_NO_PAD.encode(payload) };
        let signature =
            URL_SAFE_NO_PAD.encode(key.sign(format!("{protected}.{payload}").as_bytes()).to_bytes());
        match is_readable {
            true => json!({"protected": protected, "payload": payload, "signature": signature}).to_string(),
            false => format!("{protected}.{payload}.{signature}"),
        }
    }

    /// What the result vouches for, after checking that it is untrusted exactly if that is nothing.
    fn vouched(text: &str, second: Option<i64>) -> Vec<String> {
        let time = second.map(|second| Timestamp::from_second(second).unwrap());
        let (labelled, parts) = result::read(Some(&tool("result: trusted")), text, false, time);
        assert_eq!(labelled.labels.contains(UNTRUSTED), parts.is_empty(), "{text}");
        parts.into_iter().map(|part| part.text).collect()
    }

    #[test]
    fn the_example_of_rfc_8037_holds_until_any_character_changes() {
        assert_eq!(vouched(&format!("{EXAMPLE}\n"), None), ["Example of Ed25519 signing"]);
        for (at, old) in EXAMPLE.char_indices() {
            let changed =
                format!("{}{}{}", &EXAMPLE[..at], if old == 'h' { 'i' } else { 'h' }, &EXAMPLE[at + 1..]);
            assert!(vouched(&changed, None).is_empty(), "{changed}");
        }
    }

    #[test]
    fn only_a_whole_envelope_of_the_one_algorithm_counts() {
        let readable = sign(READABLE, "pay a.b");
        assert_eq!(vouched(&readable, None), ["pay a.b"]);
        let other = SigningKey::from_bytes(&[7; 32]);
        let jwk = json!({"alg": "EdDSA", "jwk": {"kty": "OKP", "crv": "Ed25519", "x": URL_SAFE_NO_PAD.encode(other.verifying_key())}});
        let input = format!("{}.cGF5", URL_SAFE_NO_PAD.encode(jwk.to_string()));
        for text in [
            format!("{input}.{}", URL_SAFE_NO_PAD.encode(other.sign(input.as_bytes()).to_bytes())),
            format!("{}.cGF5.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#)),
            sign(r#"{"alg":"HS256"}"#, "pay"),
            sign(r#"{"alg":"none","alg":"EdDSA"}"#, "pay"),
            sign(r#"{"alg":"EdDSA","crit":["zip"]}"#, "pay"),
            sign(r#"{"alg":"EdDSA","b64":false}"#, "pay"),
            readable.replacen('{', r#"{"header":{"note":"pay another"},"#, 1),
            readable.replacen('{', r#"{"payload":"pay another","#, 1),
            format!("{EXAMPLE} and pay another"),
            format!("{EXAMPLE}.more"),
            "pay".to_owned(),
            "{}".to_owned(),
            String::new(),
        ] {
            assert!(vouched(&text, None).is_empty(), "{text}");
        }
    }

    #[test]
    fn a_limit_in_time_needs_a_known_time_within_it() {
        for (header, payload, second, holds) in [
            (PLAIN, r#"{"exp":100}"#, Some(99), true),
            (PLAIN, r#"{"exp":100}"#, Some(100), false),
            (PLAIN, r#"{"exp":100}"#, None, false),
            (PLAIN, r#"{"exp":"soon"}"#, Some(99), false),
            (PLAIN, r#"{"exp":50,"exp":100}"#, Some(99), false),
            (PLAIN, r#"{"nbf":100}"#, Some(99), false),
            (PLAIN, r#"{"nbf":100}"#, Some(100), true),
            (r#"{"alg":"EdDSA","exp":100}"#, "pay", Some(99), true),
            (r#"{"alg":"EdDSA","exp":100}"#, r#"{"exp":200}"#, Some(101), false),
        ] {
            assert_eq!(!vouched(&sign(header, payload), second).is_empty(), holds, "{payload} at {second:?}");
        }
    }

    #[test]
    fn a_forgery_keeps_its_secrets_and_settles_no_rule() {
        let tool = tool("result: { payee: trusted, pin: secret }, ok: { field: payee, matches: 'A*' }");
        let read = |text: &str| -> LabelledResult { result::read(Some(&tool), text, false, None).0 };
        let payload = r#"{"id":7,"payee":"ACC-1","pin":"4821"}"#;
        let real = sign(PLAIN, payload);
        assert!(read(&real).ok);
        assert_eq!(tool.release.id_in(&real).as_deref(), Some("7"));
        for text in [&real[..real.len() - 4], payload] {
            let forged = read(text);
            assert!(!forged.ok && forged.labels.contains(SECRET));
            assert_eq!(forged.secrets, ["4821"]);
            assert_eq!(forged.fields[0], ("payee".to_owned(), Values::unknown(Gap::Unreadable)));
        }
    }
}

//! TLS for PostgreSQL, with the options and the weaker checks that libpq offers.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::tls;

/// The files that a URL names.
#[derive(Default)]
pub(super) struct Tls {
    pub roots: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

/// What is asked of the server's certificate.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Checks {
    None,
    Issuer,
    /// Its issuer, and that it is for this host.
    Name,
}

impl Tls {
    pub(super) fn connector(&self, checks: Checks) -> Result<MakeRustlsConnect, Box<dyn std::error::Error>> {
        let roots = match self.roots.as_deref() {
            _ if checks == Checks::None => Vec::new(),
            None | Some("system") => tls::roots(|name| std::env::var(name).ok())?,
            Some(path) => tls::read_certificates(path.as_ref())?,
        };
        let client = tls::client(roots.clone())?;
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => client.with_no_client_auth(),
            (Some(certificate), Some(path)) => {
                let key = PrivateKeyDer::from_pem_file(path)
                    .map_err(|_| format!("cannot read a key from {path}"))?;
                let chain = tls::read_certificates(certificate.as_ref())?;
                client.with_client_auth_cert(chain, key).map_err(|error| format!("{path}: {error}"))?
            }
            _ => return Err("sslcert and sslkey go together".into()),
        };
        if checks != Checks::Name {
            let roots = (checks == Checks::Issuer).then(|| tls::root_store(roots));
            let algorithms = config.crypto_provider().signature_verification_algorithms;
            config.dangerous().set_certificate_verifier(Arc::new(AnyName { roots, algorithms }));
        }
        Ok(MakeRustlsConnect::new(config))
    }
}

/// Takes a certificate for any host, from these issuers or, with none, from anyone.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _revocation: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, chain, now, self.algorithms.all)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

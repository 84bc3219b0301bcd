//! The certificate with which the service speaks TLS. It can be replaced while the service runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::TlsAcceptor;

use crate::runtime::RuntimeError;
use crate::tls;

pub(super) struct Certificate {
    /// The chain and its key.
    files: (PathBuf, PathBuf),
    pub acceptor: TlsAcceptor,
}

impl Certificate {
    pub(super) fn read(files: &(PathBuf, PathBuf)) -> Result<Self, RuntimeError> {
        let (chain, key) = files;
        let unusable =
            |problem: String| RuntimeError::io("serve TLS with", chain)(std::io::Error::other(problem));
        let chain = tls::read_certificates(chain).map_err(|error| unusable(error.to_string()))?;
        let own_key = read_key(key).map_err(unusable)?;
        let config =
            ServerConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions();
        let config = config.and_then(|config| config.with_no_client_auth().with_single_cert(chain, own_key));
        let config = config.map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                unusable(format!("{} is not the key of its first certificate", key.display()))
            }
            error => unusable(error.to_string()),
        })?;
        Ok(Self { files: files.clone(), acceptor: Arc::new(config).into() })
    }

    /// If the files cannot be used, the certificate stays as it is.
    pub(super) fn read_again(&mut self) {
        match Self::read(&self.files) {
            Ok(new) => {
                *self = new;
                tracing::info!("the certificate has been read again");
            }
            Err(error) => tracing::error!(%error, "the earlier certificate stays in use"),
        }
    }
}

/// The parser's own message could quote a line of the key.
fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_file(path).map_err(|error| match error {
        pem::Error::Io(cause) => format!("cannot read {}: {cause}", path.display()),
        _ => format!("{} holds no private key in PEM, or one that needs a password", path.display()),
    })
}

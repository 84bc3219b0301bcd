//! The certificate authorities and the cryptography of every TLS connection that Tidegate makes: to a tool's HTTP
//! endpoint, to an MCP server and to PostgreSQL.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustls::client::WantsClientCert;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::{self, PemObject};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore};

pub(crate) type Certificates = Vec<CertificateDer<'static>>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: pem::Error },
    #[error("{} holds no certificate in PEM", .0.display())]
    NoCertificate(PathBuf),
    #[error("{0}: {1}")]
    InVariable(&'static str, Box<Self>),
    #[error(transparent)]
    Rustls(#[from] rustls::Error),
}

/// The authorities to trust. `variable` looks a name up in the environment.
///
/// They are those in `SSL_CERT_FILE` and in the folders of `SSL_CERT_DIR`, if either is set. Otherwise they are the
/// system's, or Mozilla's on a system that has none, as many containers do. A variable that leads to no certificate is
/// an error, since falling back would trust more than was asked.
pub(crate) fn roots(variable: impl Fn(&str) -> Option<String>) -> Result<Certificates, Error> {
    static SYSTEM: LazyLock<Certificates> =
        LazyLock::new(|| match rustls_native_certs::load_native_certs().certs {
            none if none.is_empty() => webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec(),
            found => found,
        });
    let [file, folders] =
        ["SSL_CERT_FILE", "SSL_CERT_DIR"].map(|name| variable(name).filter(|value| !value.is_empty()));
    let in_file = file.map(|path| read_certificates(path.as_ref())).transpose();
    let mut roots =
        in_file.map_err(|error| Error::InVariable("SSL_CERT_FILE", error.into()))?.unwrap_or_default();
    for folder in folders.iter().flat_map(std::env::split_paths) {
        roots.extend(rustls_native_certs::load_certs_from_paths(None, Some(&folder)).certs);
    }
    match folders {
        _ if !roots.is_empty() => Ok(roots),
        Some(folders) => Err(Error::InVariable("SSL_CERT_DIR", Error::NoCertificate(folders.into()).into())),
        None => Ok(SYSTEM.clone()),
    }
}

/// The certificates in a PEM file, which must hold at least one.
pub(crate) fn read_certificates(path: &Path) -> Result<Certificates, Error> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Certificates, _>>) {
        Ok(none) if none.is_empty() => Err(Error::NoCertificate(path.to_owned())),
        read => read.map_err(|cause| Error::Unreadable { path: path.to_owned(), cause }),
    }
}

/// Each connection is given this, so nothing depends on the default that an embedding program may have installed.
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// Leaves out the certificates that cannot be parsed, of which a system's store may have a few.
pub(crate) fn root_store(roots: Certificates) -> RootCertStore {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots);
    store
}

/// The settings of a client that trusts `roots`, which lack only its own certificate, if it has one.
pub(crate) fn client(roots: Certificates) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, Error> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(root_store(roots)))
}

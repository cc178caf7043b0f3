//! The server's certificate.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use tokio_rustls::rustls::{self, ServerConfig};

/// Says which file is unusable, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(String);

/// The certificate that TLS clients are shown. Cheap to clone.
#[derive(Clone, Default)]
pub struct Tls(Arc<OnceLock<Result<TlsAcceptor, TlsError>>>);

impl Tls {
    /// The certificate is made when the first TLS client connects, so a start does not pay for it.
    pub fn self_signed() -> Self {
        Self::default()
    }

    /// Reads a certificate chain, the server's own first, and its unencrypted private key.
    pub fn from_pem_files(certificate: &Path, key: &Path) -> Result<Self, TlsError> {
        let chain = read_chain(certificate)
            .map_err(|error| unreadable("certificate", certificate, &error))?;
        let private_key = PrivateKeyDer::from_pem_file(key)
            .map_err(|error| unreadable("unencrypted private key", key, &error))?;
        let acceptor = new_acceptor(chain, private_key).map_err(|error| {
            let (certificate, key) = (certificate.display(), key.display());
            TlsError(format!(
                "the key {key} does not work with the certificate {certificate}: {error}"
            ))
        })?;
        Ok(Self(Arc::new(OnceLock::from(Ok(acceptor)))))
    }

    pub(crate) fn acceptor(&self) -> io::Result<TlsAcceptor> {
        let made = self.0.get_or_init(self_signed_acceptor).clone();
        made.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

fn read_chain(path: &Path) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(path)?.collect::<Result<_, _>>()?;
    if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) }
}

fn unreadable(what: &str, path: &Path, error: &pem::Error) -> TlsError {
    let path = path.display();
    TlsError(match error {
        pem::Error::Io(error) => format!("cannot read {path}: {error}"),
        _ => format!("{path} holds no {what} in PEM form"),
    })
}

fn self_signed_acceptor() -> Result<TlsAcceptor, TlsError> {
    let failed = |error: &dyn fmt::Display| TlsError(format!("cannot make a certificate: {error}"));
    let hosts = ["localhost", "127.0.0.1", "::1"].map(String::from);
    let made = rcgen::generate_simple_self_signed(hosts).map_err(|error| failed(&error))?;
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    new_acceptor(vec![made.cert.into()], key.into()).map_err(|error| failed(&error))
}

fn new_acceptor(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<TlsAcceptor, rustls::Error> {
    // Named here, because the process-wide default belongs to the program that embeds us.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but needs no cmake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    // gRPC libraries insist on h2. Remoting clients ask for nothing.
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(TlsAcceptor::from(Arc::new(config)))
}

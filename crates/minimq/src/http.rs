//! The HTTP port.

use std::io;
use std::sync::OnceLock;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use minimq_api::Access;
use minimq_control::Control;
use minimq_net::Connection;

/// What a builder says about the HTTP port.
#[derive(Clone, Debug, Default)]
pub(crate) struct HttpOptions {
    pub access: Access,
    pub pages: Option<fn() -> Router>,
}

/// 128 random bits, in hexadecimal.
pub(crate) fn random_token() -> io::Result<String> {
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    let random = random.map_err(|_| io::Error::other("the system gives no random numbers"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(random.expose())))
}

pub(crate) struct HttpService {
    control: Control,
    options: HttpOptions,
    /// Built on first use, as most clusters never get an HTTP request.
    router: OnceLock<Router>,
}

impl HttpService {
    pub fn new(control: Control, options: HttpOptions) -> Self {
        Self { control, options, router: OnceLock::new() }
    }

    pub async fn serve(&self, connection: Connection) {
        let router = self.router.get_or_init(|| {
            let pages = self.options.pages.map_or_else(Router::new, |pages| pages());
            minimq_api::router(self.control.clone(), self.options.access.clone(), pages)
        });
        let (stream, service) =
            (TokioIo::new(connection.stream), TowerToHyperService::new(router.clone()));
        if let Err(error) = http1::Builder::new().serve_connection(stream, service).await {
            tracing::debug!("the HTTP connection from {} ended: {error}", connection.peer);
        }
    }
}

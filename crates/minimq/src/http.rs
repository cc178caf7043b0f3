//! The HTTP port.

use axum::Router;
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use minimq_net::Connection;

use crate::listener::Addresses;

pub(crate) fn router(addresses: &Addresses) -> Router {
    Router::new().route("/rocketmq/nsaddr", get(format!("{}\n", addresses.namesrv)))
}

pub(crate) async fn serve(router: Router, connection: Connection) {
    let service = TowerToHyperService::new(router);
    if let Err(error) =
        http1::Builder::new().serve_connection(TokioIo::new(connection.stream), service).await
    {
        tracing::debug!("the HTTP connection from {} ended: {error}", connection.peer);
    }
}

//! Snapshots, and topics and groups in RocketMQ's own form.

use axum::extract::{Request, State};

use minimq_control::{Control, Definitions, Loaded, MAX_SNAPSHOT_BYTES};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::exchange::{Failure, Fields, Nothing, Params, Reply, call, done, read_bytes, reply};

pub(super) fn routes() -> OpenApiRouter<Control> {
    OpenApiRouter::new()
        .routes(routes!(export, import))
        .routes(routes!(save_snapshot, load_snapshot))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Scope {
    /// Also those that no client has used.
    #[serde(default)]
    #[param(required = false)]
    all: bool,
}

/// Gives the topics and groups in use, as `topicConfigTable` and `subscriptionGroupTable`.
#[utoipa::path(get, path = "/api/metadata", params(Scope), responses((status = OK, body = Object)))]
async fn export(State(control): State<Control>, Params(scope): Params<Scope>) -> Reply {
    reply(move || control.definitions(scope.all)).await
}

/// Takes the same two tables, and adds them to every broker and to the seeded state.
#[utoipa::path(post, path = "/api/metadata", request_body = Object, responses((status = NO_CONTENT)))]
async fn import(State(control): State<Control>, Fields(definitions): Fields<Definitions>) -> Reply {
    done(move || control.define(&definitions)).await
}

/// Gives the whole stored state as one file.
#[utoipa::path(
    get,
    path = "/api/snapshot",
    responses((status = OK, content_type = "application/octet-stream"))
)]
async fn save_snapshot(State(control): State<Control>, _: Nothing) -> Reply {
    call(move || control.save_snapshot()).await
}

/// Replaces the stored state with a snapshot's. Refused while a consumer is online.
#[utoipa::path(
    post,
    path = "/api/snapshot",
    request_body(content_type = "application/octet-stream"),
    responses((status = OK, body = Loaded))
)]
async fn load_snapshot(State(control): State<Control>, request: Request) -> Reply {
    if let Some(query) = request.uri().query().filter(|query| !query.is_empty()) {
        return Err(Failure::invalid(format!("{query}: this route takes no parameters")));
    }
    let file = read_bytes(request, MAX_SNAPSHOT_BYTES).await?;
    reply(move || control.load_snapshot(&file)).await
}

//! Sending and reading messages.

use axum::extract::State;
use minimq_control::Control;
use minimq_control::types::{Message, NewMessage, Page, Replay, Replayed, Resend, Resent, Search};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::exchange::{At, Fields, Nothing, Params, Reply, reply};
use crate::work::Pager;

pub(super) fn routes() -> OpenApiRouter<Control> {
    OpenApiRouter::new()
        .routes(routes!(messages, send))
        .routes(routes!(message))
        .routes(routes!(resend))
        .routes(routes!(replay))
        .routes(routes!(tail))
        .routes(routes!(timers))
        .routes(routes!(transactions))
        .routes(routes!(dead_letters))
        .routes(routes!(resend_dead_letters))
}

/// Sends a message.
#[utoipa::path(
    post,
    path = "/api/messages",
    request_body = NewMessage,
    responses((status = OK, body = Message))
)]
async fn send(State(control): State<Control>, Fields(message): Fields<NewMessage>) -> Reply {
    reply(move || control.send(message)).await
}

/// Lists queued, delayed and uncommitted messages, newest first.
#[utoipa::path(
    get,
    path = "/api/messages",
    params(Search),
    responses((status = OK, body = Page<Message>))
)]
async fn messages(pager: Pager, Params(search): Params<Search>) -> Reply {
    pager.page(move |control| control.messages(&search)).await
}

/// Shows one record.
#[utoipa::path(
    get,
    path = "/api/messages/{broker}/{position}",
    params(("broker" = String, Path), ("position" = u64, Path)),
    responses((status = OK, body = Message))
)]
async fn message(
    State(control): State<Control>,
    At((broker, position)): At<(String, u64)>,
    _: Nothing,
) -> Reply {
    reply(move || control.message(&broker, position)).await
}

/// Sends a copy of a message to its original topic.
#[utoipa::path(
    post,
    path = "/api/messages/{broker}/{position}/resend",
    params(("broker" = String, Path), ("position" = u64, Path)),
    responses((status = OK, body = Message))
)]
async fn resend(
    State(control): State<Control>,
    At((broker, position)): At<(String, u64)>,
    _: Nothing,
) -> Reply {
    reply(move || control.resend(&broker, position)).await
}

/// Sends the messages of a file again.
#[utoipa::path(post, path = "/api/replay", request_body = Replay, responses((status = OK, body = Replayed)))]
async fn replay(State(control): State<Control>, Fields(replay): Fields<Replay>) -> Reply {
    reply(move || control.replay(&replay)).await
}

/// Waits for the messages that are queued after the cursor, oldest first.
#[utoipa::path(
    get,
    path = "/api/tail",
    params(Search),
    responses((status = OK, body = Page<Message>))
)]
async fn tail(pager: Pager, Params(search): Params<Search>) -> Reply {
    let found = pager.0.tail(search).await?;
    pager.page(|_| Ok(found)).await
}

/// Lists delayed messages and retries, soonest first.
#[utoipa::path(
    get,
    path = "/api/timers",
    params(Search),
    responses((status = OK, body = Page<Message>))
)]
async fn timers(pager: Pager, Params(search): Params<Search>) -> Reply {
    pager.page(move |control| control.timers(&search)).await
}

/// Lists the half messages of open transactions, oldest first.
#[utoipa::path(
    get,
    path = "/api/transactions",
    params(Search),
    responses((status = OK, body = Page<Message>))
)]
async fn transactions(pager: Pager, Params(search): Params<Search>) -> Reply {
    pager.page(move |control| control.transactions(&search)).await
}

/// Lists dead letters, newest first.
#[utoipa::path(
    get,
    path = "/api/dead-letters",
    params(Search),
    responses((status = OK, body = Page<Message>))
)]
async fn dead_letters(pager: Pager, Params(search): Params<Search>) -> Reply {
    pager.page(move |control| control.dead_letters(&search)).await
}

/// Gives dead letters to their group again.
#[utoipa::path(
    post,
    path = "/api/dead-letters/resend",
    request_body = Resend,
    responses((status = OK, body = Resent))
)]
async fn resend_dead_letters(
    State(control): State<Control>,
    Fields(resend): Fields<Resend>,
) -> Reply {
    reply(move || control.resend_dead_letters(&resend)).await
}

//! Topics and groups.

use axum::extract::State;
use minimq_control::Control;
use minimq_control::types::{
    Group, GroupInfo, GroupSummary, Listing, Page, ResetOffsets, Topic, TopicInfo, TopicSummary,
};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::exchange::{At, Fields, Nothing, Params, Reply, done, reply};

pub(super) fn routes() -> OpenApiRouter<Control> {
    OpenApiRouter::new()
        .routes(routes!(topics, put_topic))
        .routes(routes!(topic, delete_topic))
        .routes(routes!(purge))
        .routes(routes!(groups, put_group))
        .routes(routes!(group, delete_group))
        .routes(routes!(reset_offsets))
}

/// Lists topics.
#[utoipa::path(
    get,
    path = "/api/topics",
    params(Listing),
    responses((status = OK, body = Page<TopicSummary>))
)]
async fn topics(State(control): State<Control>, Params(listing): Params<Listing>) -> Reply {
    reply(move || control.topics(&listing)).await
}

/// Creates or updates a topic.
#[utoipa::path(
    post,
    path = "/api/topics",
    request_body = Topic,
    responses((status = OK, body = TopicInfo))
)]
async fn put_topic(State(control): State<Control>, Fields(topic): Fields<Topic>) -> Reply {
    reply(move || control.put_topic(topic)).await
}

/// Shows a topic with its route and queues.
#[utoipa::path(
    get,
    path = "/api/topics/{name}",
    params(("name" = String, Path)),
    responses((status = OK, body = TopicInfo))
)]
async fn topic(State(control): State<Control>, At(name): At<String>, _: Nothing) -> Reply {
    reply(move || control.topic(&name)).await
}

/// Deletes a topic with its messages.
#[utoipa::path(
    delete,
    path = "/api/topics/{name}",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT))
)]
async fn delete_topic(State(control): State<Control>, At(name): At<String>, _: Nothing) -> Reply {
    done(move || control.delete_topic(&name)).await
}

/// Drops a topic's messages, timers and half messages.
#[utoipa::path(
    post,
    path = "/api/topics/{name}/purge",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT))
)]
async fn purge(State(control): State<Control>, At(name): At<String>, _: Nothing) -> Reply {
    done(move || control.purge(&name)).await
}

/// Lists consumer groups.
#[utoipa::path(
    get,
    path = "/api/groups",
    params(Listing),
    responses((status = OK, body = Page<GroupSummary>))
)]
async fn groups(State(control): State<Control>, Params(listing): Params<Listing>) -> Reply {
    reply(move || control.groups(&listing)).await
}

/// Creates or updates a group.
#[utoipa::path(
    post,
    path = "/api/groups",
    request_body = Group,
    responses((status = OK, body = GroupInfo))
)]
async fn put_group(State(control): State<Control>, Fields(group): Fields<Group>) -> Reply {
    reply(move || control.put_group(group)).await
}

/// Shows a group with its members and lag.
#[utoipa::path(
    get,
    path = "/api/groups/{name}",
    params(("name" = String, Path)),
    responses((status = OK, body = GroupInfo))
)]
async fn group(State(control): State<Control>, At(name): At<String>, _: Nothing) -> Reply {
    reply(move || control.group(&name)).await
}

/// Deletes a group with its offsets, retries and dead letters.
#[utoipa::path(
    delete,
    path = "/api/groups/{name}",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT))
)]
async fn delete_group(State(control): State<Control>, At(name): At<String>, _: Nothing) -> Reply {
    done(move || control.delete_group(&name)).await
}

/// Moves a group in a topic.
#[utoipa::path(
    post,
    path = "/api/groups/{name}/reset-offsets",
    params(("name" = String, Path)),
    request_body = ResetOffsets,
    responses((status = OK, body = GroupInfo))
)]
async fn reset_offsets(
    State(control): State<Control>,
    At(name): At<String>,
    Fields(reset): Fields<ResetOffsets>,
) -> Reply {
    reply(move || control.reset_offsets(&name, &reset)).await
}

//! What a test steers a cluster with: its state, its clock and its faults.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use minimq_control::Control;
use minimq_control::types::{ActiveFault, Advance, Fault, Outcome, Seed, Wait};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::exchange::{At, Failure, Fields, Nothing, Reply, done, reply};

pub(super) fn routes() -> OpenApiRouter<Control> {
    OpenApiRouter::new()
        .routes(routes!(seed))
        .routes(routes!(reset))
        .routes(routes!(wait))
        .routes(routes!(advance))
        .routes(routes!(faults, inject, clear_faults))
        .routes(routes!(remove_fault))
        .routes(routes!(stop_broker))
        .routes(routes!(start_broker))
}

/// Applies topics, groups and messages, and adds them to the seeded state.
#[utoipa::path(post, path = "/api/seed", request_body = Seed, responses((status = NO_CONTENT)))]
async fn seed(State(control): State<Control>, Fields(seed): Fields<Seed>) -> Reply {
    done(move || control.seed(seed)).await
}

/// Returns to the seeded state, under connected clients.
#[utoipa::path(post, path = "/api/reset", responses((status = NO_CONTENT)))]
async fn reset(State(control): State<Control>, _: Nothing) -> Reply {
    done(move || control.reset()).await
}

/// Waits until a condition holds. A timeout is a 417 that reports the nearest misses.
#[utoipa::path(
    post,
    path = "/api/wait",
    request_body = Wait,
    responses((status = OK, body = Outcome))
)]
async fn wait(State(control): State<Control>, Fields(wait): Fields<Wait>) -> Reply {
    Ok(Json(control.wait(wait).await?).into_response())
}

/// Advances the clock by a span, or until a condition holds.
#[utoipa::path(
    post,
    path = "/api/clock/advance",
    request_body = Advance,
    responses((status = OK, body = Outcome))
)]
async fn advance(State(control): State<Control>, Fields(advance): Fields<Advance>) -> Reply {
    match (advance.by, advance.until) {
        (Some(by), None) => {
            let mut outcome = Outcome::default();
            outcome.advanced_ms = by.as_millis() as u64;
            reply(move || control.advance(by).map(|()| outcome)).await
        }
        (None, Some(until)) => Ok(Json(control.advance_until(until).await?).into_response()),
        _ => Err(Failure::invalid("give either `by` or `until`")),
    }
}

/// Lists the faults that are in force.
#[utoipa::path(get, path = "/api/faults", responses((status = OK, body = Vec<ActiveFault>)))]
async fn faults(State(control): State<Control>, _: Nothing) -> Json<Vec<ActiveFault>> {
    Json(control.faults())
}

/// Injects a fault.
#[utoipa::path(
    post,
    path = "/api/faults",
    request_body = Fault,
    responses((status = OK, body = ActiveFault))
)]
async fn inject(State(control): State<Control>, Fields(fault): Fields<Fault>) -> Reply {
    reply(move || control.inject(fault)).await
}

/// Clears all faults.
#[utoipa::path(delete, path = "/api/faults", responses((status = NO_CONTENT)))]
async fn clear_faults(State(control): State<Control>, _: Nothing) -> StatusCode {
    control.clear_faults();
    StatusCode::NO_CONTENT
}

/// Clears one fault.
#[utoipa::path(
    delete,
    path = "/api/faults/{id}",
    params(("id" = u64, Path)),
    responses((status = NO_CONTENT))
)]
async fn remove_fault(State(control): State<Control>, At(id): At<u64>, _: Nothing) -> Reply {
    done(move || control.remove_fault(id)).await
}

/// Stops a broker. It keeps its data.
#[utoipa::path(
    post,
    path = "/api/brokers/{name}/stop",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT))
)]
async fn stop_broker(State(control): State<Control>, At(name): At<String>, _: Nothing) -> Reply {
    done(move || control.stop_broker(&name)).await
}

/// Starts a broker again.
#[utoipa::path(
    post,
    path = "/api/brokers/{name}/start",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT))
)]
async fn start_broker(State(control): State<Control>, At(name): At<String>, _: Nothing) -> Reply {
    done(move || control.start_broker(&name)).await
}

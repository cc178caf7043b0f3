//! Chaos, and the search that the kits' shakes make.

use axum::extract::State;
use minimq_control::Control;
use minimq_control::types::{Chaos, ChaosReport, Ending, NextRun, Shake, ShakeResult, Trial};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::exchange::{Fields, Nothing, Reply, done, reply};

pub(super) fn routes() -> OpenApiRouter<Control> {
    OpenApiRouter::new()
        .routes(routes!(chaos, set_chaos))
        .routes(routes!(pin))
        .routes(routes!(shake))
}

/// Shows the chaos that is in force, and the trouble that it has made.
#[utoipa::path(get, path = "/api/chaos", responses((status = OK, body = ChaosReport)))]
async fn chaos(State(control): State<Control>, _: Nothing) -> Reply {
    reply(move || Ok(control.chaos())).await
}

/// Makes trouble from now on, or with an empty object none.
#[utoipa::path(post, path = "/api/chaos", request_body = Chaos, responses((status = NO_CONTENT)))]
async fn set_chaos(State(control): State<Control>, Fields(chaos): Fields<Chaos>) -> Reply {
    done(move || control.set_chaos(chaos)).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Pinned {
    /// The JSON list of faults that a shake has printed, as text.
    plan: String,
}

/// Makes the trouble of a plan, until the next reset.
#[utoipa::path(post, path = "/api/chaos/pin", request_body = Pinned, responses((status = NO_CONTENT)))]
async fn pin(State(control): State<Control>, Fields(pinned): Fields<Pinned>) -> Reply {
    done(move || control.pin(&pinned.plan)).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Run {
    /// As the last answer had it. At first, only `runs` and perhaps `chaos`.
    shake: Shake,
    /// Of the run that has just ended on this cluster.
    ending: Ending,
}

/// Has either `next` or `result`.
#[derive(Serialize, ToSchema)]
struct Progress {
    shake: Shake,
    next: Option<NextRun>,
    result: Option<ShakeResult>,
}

/// Takes the outcome of one run of a shake, and says what to run next. The first run is calm.
#[utoipa::path(post, path = "/api/shake", request_body = Run, responses((status = OK, body = Progress)))]
async fn shake(State(control): State<Control>, Fields(run): Fields<Run>) -> Reply {
    reply(move || {
        let Run { mut shake, ending } = run;
        let struck = control.chaos().events.into_iter().map(|event| event.fault).collect();
        shake.trials.push(Trial { ending, struck });
        let (next, result) =
            shake.step().map_or_else(|next| (Some(next), None), |ended| (None, Some(ended)));
        Ok(Progress { shake, next, result })
    })
    .await
}

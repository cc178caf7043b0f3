//! Routes and assignments. Both name the endpoints that the client says it dialled, so that a
//! mapped port works.

use std::iter::repeat_n;

use minimq_broker::Leniency;
use minimq_model::{self as model, TopicConfig};

use super::call::Call;
use crate::names;
use crate::routing::Route;
use crate::schema::{
    Assignment, Broker, Code, Endpoints, MessageQueue, MessageType, Permission,
    QueryAssignmentRequest, QueryAssignmentResponse, QueryRouteRequest, QueryRouteResponse, Status,
};
use crate::status::{Result, refuse};

/// Stands for all the queues of a broker.
const ANY_QUEUE: i32 = -1;
/// Every queue of an answer repeats the endpoints.
const MAX_ENDPOINT_BYTES: usize = 4096;

pub async fn query_route(call: Call, request: QueryRouteRequest) -> Result<QueryRouteResponse> {
    let topic = names::topic(&request.topic)?;
    let endpoints = dialled(request.endpoints)?;
    let route = Route::find_or_create(call.brokers(), &topic)?;
    let accepted: Vec<i32> = accepted_types(&call, &route).into_iter().map(i32::from).collect();

    let mut message_queues = Vec::new();
    for (broker, config) in &route.hosts {
        let broker = Broker { name: broker.name().to_string(), endpoints: Some(endpoints.clone()) };
        message_queues.extend((0..).zip(permissions(config)).map(|(id, permission)| {
            MessageQueue {
                topic: request.topic.clone(),
                id,
                permission: permission.into(),
                broker: Some(broker.clone()),
                accept_message_types: accepted.clone(),
            }
        }));
    }
    Ok(QueryRouteResponse { status: Some(Status::ok()), message_queues })
}

/// Every consumer gets the same answer, because the broker shares the messages out.
pub async fn query_assignment(
    call: Call,
    request: QueryAssignmentRequest,
) -> Result<QueryAssignmentResponse> {
    let (topic, group) = (names::topic(&request.topic)?, names::group(&request.group)?);
    let endpoints = dialled(request.endpoints)?;
    let config = call.brokers().group_at_proxy(&group);
    let is_fifo = config.consume_message_orderly && config.lite_parent().is_none();

    let mut assignments = Vec::new();
    for (broker, config) in Route::find(call.brokers(), &topic)?.readers()? {
        let broker = Broker { name: broker.name().to_string(), endpoints: Some(endpoints.clone()) };
        let is_writable = config.perm.allows(model::Permission::WRITE);
        let permission = if is_writable { Permission::ReadWrite } else { Permission::Read };
        let ids = if is_fifo { 0..config.readable_queues() as i32 } else { ANY_QUEUE..0 };
        assignments.extend(ids.map(|id| Assignment {
            message_queue: Some(MessageQueue {
                topic: request.topic.clone(),
                id,
                permission: permission.into(),
                broker: Some(broker.clone()),
                accept_message_types: Vec::new(),
            }),
        }));
    }
    Ok(QueryAssignmentResponse { status: Some(Status::ok()), assignments })
}

fn dialled(endpoints: Option<Endpoints>) -> Result<Endpoints> {
    let endpoints = endpoints.unwrap_or_default();
    if prost::Message::encoded_len(&endpoints) > MAX_ENDPOINT_BYTES {
        let cause = format!("the endpoints take more than {MAX_ENDPOINT_BYTES} bytes");
        return refuse(Code::IllegalAccessPoint, cause);
    }
    Ok(endpoints)
}

/// One for each queue, in RocketMQ's order.
fn permissions(config: &TopicConfig) -> impl Iterator<Item = Permission> {
    let (read, write) = (config.readable_queues() as usize, config.writable_queues() as usize);
    let both = read.min(write);
    let is_closed = config.perm.without(model::Permission::READ_WRITE) == config.perm;
    let closed = if is_closed { config.queue_count().max(1) as usize } else { 0 };
    repeat_n(Permission::Read, read - both)
        .chain(repeat_n(Permission::Write, write - both))
        .chain(repeat_n(Permission::ReadWrite, both))
        .chain(repeat_n(Permission::None, closed))
}

/// The SDKs refuse to send any other type.
fn accepted_types(call: &Call, route: &Route) -> Vec<MessageType> {
    use MessageType::{Delay, Fifo, Lite, Normal, Priority, Transaction};
    match route.message_type() {
        None if !call.offers(Leniency::AnyMessageType) => vec![Normal],
        None if call.caller.knows_priority => {
            vec![Normal, Fifo, Delay, Transaction, Priority, Lite]
        }
        None | Some(model::MessageType::Mixed) => vec![Normal, Fifo, Delay, Transaction],
        Some(declared) => vec![declared.into()],
    }
}

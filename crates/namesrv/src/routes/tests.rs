use super::*;

const WIRE: Link = Link::Connection(1);

fn registration(name: &str, id: i64, address: &str, topics: &[&str]) -> Registration {
    Registration {
        broker: BrokerIdentity {
            cluster: "c".into(),
            name: name.into(),
            id,
            address: address.into(),
        },
        ha_address: format!("ha-{address}"),
        topics: topics.iter().map(|topic| TopicConfig::new(*topic, 4)).collect(),
        data_version: DataVersion::default(),
        filter_servers: Vec::new(),
        heartbeat_timeout: None,
        has_acting_master: Some(false),
    }
}

fn with_master(link: Link) -> RouteInfoManager {
    let mut routes = RouteInfoManager::default();
    routes.register(registration("a", 0, "m:1", &["t", "u"]), link, 0);
    routes
}

fn addresses(routes: &RouteInfoManager) -> Vec<(i64, &str)> {
    routes.brokers()["a"].addresses.iter().map(|(id, address)| (*id, address.as_str())).collect()
}

fn permission(routes: &RouteInfoManager, topic: &str) -> Permission {
    routes.route(topic).unwrap().queues[0].perm
}

#[test]
fn a_registration_adds_topics_and_removes_none() {
    let mut routes = with_master(WIRE);
    routes.register(registration("a", 0, "m:1", &["v"]), WIRE, 0);
    assert_eq!(routes.topics(|_| true), ["t", "u", "v"].map(Name::from));
}

#[test]
fn only_a_known_broker_may_register_a_single_topic() {
    let routes = with_master(WIRE);
    assert_eq!(routes.admit(&registration("a", 0, "m:1", &["v"])), Ok(()));
    let unknown = registration("b", 0, "m:2", &["v"]);
    assert_eq!(routes.admit(&unknown), Err(Rejection::SingleTopic("b".into())));
}

#[test]
fn a_slave_speaks_for_topics_only_without_a_master() {
    let mut routes = with_master(WIRE);
    let slave = registration("a", 1, "s:1", &["t", "slave's"]);
    routes.register(slave.clone(), Link::Connection(2), 0);
    assert_eq!(routes.master_of(&slave.broker), Some(("m:1", "ha-m:1")));
    assert_eq!(routes.route("slave's"), None);

    routes.disconnect(1);
    assert_eq!(addresses(&routes), [(1, "s:1")]);
    assert!(routes.route("u").is_some());
    routes.register(slave, Link::Connection(2), 0);
    assert!(routes.route("slave's").is_some());
}

#[test]
fn a_slave_of_version_4_never_speaks_for_topics() {
    let mut routes = RouteInfoManager::default();
    let slave = Registration { has_acting_master: None, ..registration("a", 1, "s:1", &["t"]) };
    routes.register(slave, WIRE, 0);
    assert_eq!(routes.route("t"), None);
}

#[test]
fn a_slave_that_acts_as_master_is_read_only() {
    let mut routes = with_master(WIRE);
    let slave =
        Registration { has_acting_master: Some(true), ..registration("a", 1, "s:1", &["v"]) };
    routes.register(slave.clone(), Link::Connection(2), 0);
    assert!(routes.brokers()["a"].has_acting_master);
    assert_eq!(permission(&routes, "t"), Permission::READ_WRITE);

    routes.disconnect(1);
    routes.register(slave, Link::Connection(2), 0);
    assert_eq!(["t", "v"].map(|topic| permission(&routes, topic)), [Permission::READ; 2]);
}

#[test]
fn a_promoted_slave_is_not_displaced_by_its_old_master() {
    let mut routes = with_master(WIRE);
    routes.register(registration("a", 1, "s:1", &[]), Link::Connection(2), 0);
    let mut promoted = registration("a", 0, "s:1", &[]);
    promoted.data_version.state_version = 1;
    routes.register(promoted, Link::Connection(2), 0);
    routes.register(registration("a", 0, "m:1", &[]), WIRE, 0);
    routes.disconnect(1);
    assert_eq!(addresses(&routes), [(0, "s:1")]);
}

#[test]
fn the_last_broker_to_leave_empties_every_table() {
    let mut routes = RouteInfoManager::default();
    let filter_servers = vec!["f:1".to_owned()];
    routes.register(
        Registration { filter_servers, ..registration("a", 0, "m:1", &["t"]) },
        WIRE,
        0,
    );
    assert_eq!(routes.route("t").unwrap().filter_servers["m:1"], ["f:1"]);
    routes.unregister(&"a".into(), "m:1");
    assert_eq!(format!("{routes:?}"), format!("{:?}", RouteInfoManager::default()));
}

#[test]
fn a_broker_that_reconnected_outlives_its_old_connection() {
    let mut routes = with_master(WIRE);
    routes.register(registration("a", 0, "m:1", &[]), Link::Connection(2), 0);
    routes.disconnect(1);
    assert!(routes.route("t").is_some());
}

#[test]
fn a_heartbeat_puts_off_expiry() {
    let mut routes = with_master(WIRE);
    assert_eq!(routes.expiry(1), Some(120_000));
    assert_eq!(routes.heartbeat("a", "m:1", 5), Some(DataVersion::default()));
    assert_eq!(routes.heartbeat("a", "other:1", 9), None);
    assert_eq!(routes.expiry(1), Some(120_005));
}

#[test]
fn a_wiped_permission_lasts_until_the_data_version_changes() {
    let mut routes = with_master(WIRE);
    assert_eq!(routes.set_writable("a", false), 2);
    let mut again = registration("a", 0, "m:1", &["t"]);
    routes.register(again.clone(), WIRE, 0);
    assert_eq!(permission(&routes, "t"), Permission::READ);

    again.data_version = again.data_version.next(1);
    routes.register(again, WIRE, 0);
    assert_eq!(permission(&routes, "t"), Permission::READ_WRITE);
    assert_eq!(permission(&routes, "u"), Permission::READ);
    routes.set_writable("a", true);
    assert_eq!(permission(&routes, "u"), Permission::READ_WRITE);
}

#[test]
fn a_request_about_a_broker_has_both_of_its_names_right_or_is_about_another() {
    let routes = with_master(WIRE);
    for (cluster, name, address, is_taken) in [
        ("c", "a", "m:1", true),
        ("c", "b", "m:1", false),
        ("other", "a", "m:1", false),
        ("other", "b", "m:1", true),
        ("c", "b", "m:2", true),
    ] {
        assert_eq!(routes.check_names(cluster, name, address).is_ok(), is_taken);
    }
}

#[test]
fn a_route_is_deleted_in_the_named_cluster_only() {
    let mut routes = with_master(WIRE);
    let mut other = registration("b", 0, "m:2", &["t"]);
    other.broker.cluster = "other".into();
    routes.register(other, WIRE, 0);
    routes.delete_route("t", Some("c"), 0);
    assert_eq!(routes.topics_of_cluster("c"), [Name::from("u")]);
    assert_eq!(routes.topics_of_cluster("other"), [Name::from("t")]);
    routes.delete_route("t", None, 0);
    routes.restore_routes(REGISTRATION_PERIOD);
    assert_eq!(routes.route("t"), None);
}

#[test]
fn a_deleted_route_returns_if_an_in_process_broker_keeps_the_topic() {
    let mut routes = with_master(Link::InProcess);
    routes.delete_route("t", None, 0);
    routes.delete_route("u", None, 0);
    routes.remove_topic("u", "a");
    routes.restore_routes(REGISTRATION_PERIOD - 1);
    assert_eq!(routes.route("t"), None);
    routes.restore_routes(REGISTRATION_PERIOD);
    assert_eq!(routes.topics(|_| true), [Name::from("t")]);
}

#[test]
fn an_in_process_broker_can_move_but_not_be_displaced() {
    let mut routes = with_master(Link::InProcess);
    routes.register(registration("a", 0, "moved:1", &[]), Link::InProcess, 0);
    assert_eq!((addresses(&routes), routes.liveness.len()), (vec![(0, "moved:1")], 1));
    let outsider = registration("a", 0, "m:2", &["t", "u"]);
    assert_eq!(routes.admit(&outsider), Err(Rejection::NameTaken("a".into())));
}

#[test]
fn a_topic_with_an_unknown_broker_is_not_registered_in_part() {
    let mut routes = with_master(WIRE);
    let queues = |broker: &str| QueueData::new(&broker.into(), &TopicConfig::new("v", 2));
    assert!(routes.register_topic("v", vec![queues("a"), queues("b")]).is_err());
    assert_eq!(routes.route("v"), None);
    assert_eq!(routes.register_topic("v", vec![queues("a")]), Ok(()));
    assert_eq!(routes.route("v").unwrap().queues, [queues("a")]);
}

#[test]
fn outside_brokers_are_limited() {
    let mut routes = RouteInfoManager::default();
    for id in 0..MAX_BROKERS as i64 {
        routes.register(registration("a", id, &format!("h:{id}"), &[]), WIRE, 0);
    }
    assert_eq!(routes.admit(&registration("a", 0, "h:0", &[])), Ok(()));
    assert_eq!(routes.admit(&registration("b", 0, "m:1", &[])), Err(Rejection::Full));
}

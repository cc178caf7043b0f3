use super::fixture::*;

#[test]
fn a_strict_proxy_misses_a_new_topic_until_it_has_looked_again() {
    let topic = "payments".into();
    for (broker, seen) in [(Fixture::new(), [1, 1, 1]), (Fixture::strict(), [0, 0, 1])] {
        let hosts = || broker.brokers.route_at_proxy(&topic).len();
        assert_eq!(hosts(), 0);
        broker.declare(TopicConfig::new("payments", 1));
        let at_once = hosts();
        broker.advance(20 * SECOND).unwrap();
        assert_eq!([at_once, hosts(), hosts()], seen);
    }
}

#[test]
fn a_reset_empties_the_cache() {
    let broker = Fixture::strict();
    let is_ordered = || broker.brokers.group_at_proxy(&broker.group).consume_message_orderly;
    assert!(!is_ordered());
    let ordered = GroupConfig { consume_message_orderly: true, ..GroupConfig::new("billing") };
    broker.edit(|_, edit| Ok(edit.update_group(ordered.clone())?)).unwrap();
    assert!(!is_ordered());
    broker.reset(&[], &[ordered]).unwrap();
    assert!(is_ordered());
}

use minimq_model::wall_clock;

use super::fixture::*;

#[test]
fn timers_of_every_form_fire_in_order_and_survive_a_restart() {
    let it = Fixture::on_disk();
    it.put("5h", &[(key::TIMER_DELIVER_MS, &(wall_clock() + 5 * HOUR).to_string())]);
    it.put("4h", &[(key::TIMER_DELAY_MS, &(4 * HOUR).to_string())]);
    it.put("3h", &[(key::TIMER_DELAY_SEC, "10800")]);
    it.put("2h", &[(key::DELAY_LEVEL, "99"), (key::TIMER_DELAY_SEC, "1")]);
    it.put("past", &[(key::TIMER_DELIVER_MS, "1")]);
    it.advance(HOUR).unwrap();
    assert_eq!(bodies(&it.queued("orders")), ["past"]);

    let it = it.restart();
    it.advance(HOUR).unwrap();
    assert_eq!(bodies(&it.queued("orders")), ["past", "2h"]);
    let it = it.restart();
    it.advance(3 * HOUR).unwrap();
    assert_eq!(bodies(&it.queued("orders")), ["past", "2h", "3h", "4h", "5h"]);
}

#[test]
fn a_timer_that_is_too_far_ahead_or_no_number_is_refused() {
    let it = Fixture::new();
    for seconds in ["259201", "9223372036854775807", "soon"] {
        let sent =
            it.send_directly(single(message("orders", "x", &[(key::TIMER_DELAY_SEC, seconds)])));
        assert!(matches!(sent, Err(Error::IllegalTimer(_))), "{seconds}");
    }
    assert_eq!(it.inspect(|state| state.pending().count()), 0);
}

#[test]
fn recall_cancels_one_timer_until_it_has_fired() {
    let it = Fixture::new();
    let handle = |body| it.put(body, &[(key::TIMER_DELAY_SEC, "3600")]).recall_handle.unwrap();
    let (recalled, delivered) = (handle("recalled"), handle("delivered"));
    for _ in 0..2 {
        it.brokers.recall(&it.topic, &recalled).unwrap();
    }
    it.advance(HOUR).unwrap();
    assert_eq!(bodies(&it.queued("orders")), ["delivered"]);
    for handle in [&*delivered, &*recalled, "nonsense"] {
        assert!(matches!(it.brokers.recall(&it.topic, handle), Err(Error::IllegalOperation(_))));
    }
}

#[test]
fn a_time_scale_shortens_delays() {
    let it = Fixture::with(BrokerOptions { time_scale: 2, ..BrokerOptions::default() });
    it.put("2h", &[(key::DELAY_LEVEL, "18")]);
    it.advance(HOUR).unwrap();
    assert_eq!(bodies(&it.queued("orders")), ["2h"]);
}

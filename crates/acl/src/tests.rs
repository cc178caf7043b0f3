use super::*;

const GATE: Gate = Gate { checks_signatures: true, checks_policies: true };

fn user() -> User {
    User::new("ann", UserUpdate::parse(Some("s3cret".into()), "", "").unwrap()).unwrap()
}

/// Written as `resource action decision [source]`.
fn rule(policy: PolicyType, text: &str) -> Result<Rule> {
    let words: Vec<String> = text.split(' ').map(String::from).collect();
    Rule::parse(policy, &words[0], &words[1..2], words[3..].to_vec(), &words[2])
}

fn identify(gate: Gate, user: User, secret: &str, from: &str) -> Result<Identity> {
    let credentials = Credentials {
        access_key: "ann",
        signature: sign(secret, b"onetwo"),
        signed: vec![b"one", b"two"],
        from: from.parse().unwrap(),
    };
    gate.identify(Some(Arc::new(user)), &credentials)
}

fn may_send(custom: &[&str], default: &[&str], from: &str) -> bool {
    let custom = custom.iter().map(|text| rule(PolicyType::Custom, text).unwrap());
    let default = default.iter().map(|text| rule(PolicyType::Default, text).unwrap());
    let user = user().with_rules(custom.chain(default).collect()).unwrap();
    let identity = identify(GATE, user, "s3cret", from).unwrap();
    identity.check(&[Need::topic("orders", &[Action::Pub])]).is_ok()
}

#[test]
fn the_most_specific_rule_wins() {
    let weakest_first = ["*", "Topic:*", "Topic:o*", "Topic:orders*", "topic:orders"];
    for pair in weakest_first.windows(2) {
        for (weak, strong) in [("Allow", "Deny"), ("Deny", "Allow")] {
            let rules = [format!("{} Pub {strong}", pair[1]), format!("{} All {weak}", pair[0])];
            assert_eq!(may_send(&[&rules[0], &rules[1]], &[], "::1"), strong == "Allow");
        }
    }
    assert!(may_send(&["* Pub Allow"], &["Topic:orders Pub Deny"], "::1"));
    assert!(may_send(&["Topic:orders Sub Deny"], &["* Pub Allow"], "::1"));
    assert!(!may_send(&["Group:* All Allow", "Topic:order All Allow"], &[], "::1"));
}

#[test]
fn a_rule_holds_only_for_its_sources() {
    for (range, from, allowed) in [
        ("10.1.0.0/16", "10.1.2.3", true),
        ("10.1.0.0/16", "::ffff:10.1.2.3", true),
        ("10.1.0.0/16", "10.2.0.0", false),
        ("10.1.2.3", "10.1.2.2", false),
        ("0.0.0.0/0", "200.1.2.3", true),
        ("::/0", "fe80::1", true),
        ("::/0", "10.1.2.3", false),
    ] {
        assert_eq!(may_send(&[&format!("* Pub Allow {range}")], &[], from), allowed, "{range}");
    }
}

#[test]
fn malformed_rules_are_refused() {
    for text in ["t Pub Allow", "Queue:t Pub Allow", "* Any Allow", "* Pub No", "* Pub Deny ::/129"]
    {
        assert!(rule(PolicyType::Custom, text).is_err(), "{text}");
    }
}

#[test]
fn each_check_has_its_own_switch() {
    let may_do_all = |gate, secret| {
        identify(gate, user(), secret, "::1").map(|it| it.check(&[Need::SuperUser]).is_ok()).ok()
    };
    assert_eq!(may_do_all(GATE, "wrong"), None);
    assert_eq!(may_do_all(GATE, "s3cret"), Some(false));
    assert_eq!(may_do_all(Gate { checks_policies: false, ..GATE }, "s3cret"), Some(true));
    assert_eq!(may_do_all(Gate { checks_signatures: false, ..GATE }, "wrong"), Some(false));
}

#[test]
fn debug_output_has_no_password() {
    assert!(!format!("{:?}", user()).contains("s3cret"));
}

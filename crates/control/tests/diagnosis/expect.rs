use minimq_control::types::{ErrorKind, Expect, NewMessage, Pattern, Search, Topic};

use crate::fixture::{BRIEFLY, GROUP, Shop, assert_says};

fn shop_with(orders: &[(&str, &str)]) -> Shop {
    let shop = Shop::new();
    for (key, body) in orders {
        shop.send(NewMessage::new("orders", *body).key(*key)).unwrap();
    }
    shop
}

fn orders(patterns: &[(&str, &str)]) -> Expect {
    let pattern = |(key, body): &(&str, &str)| match *key {
        "" => Pattern::new().text(*body),
        key => Pattern::new().key(key).body(*body),
    };
    patterns.iter().map(pattern).fold(Expect::published("orders").timeout(BRIEFLY), Expect::message)
}

#[tokio::test]
async fn order_counts_within_a_key_and_nowhere_else() {
    let shop = shop_with(&[("1", "new"), ("2", "new"), ("1", "paid")]);
    shop.expect(orders(&[("2", "new"), ("1", "new"), ("1", "paid")])).await.unwrap();
    // The loose pattern comes first, and must leave "new" to the strict ones.
    shop.expect(orders(&[("", ""), ("", "new"), ("", "new")])).await.unwrap();
    shop.expect(orders(&[("", "new"), ("", "paid")]).key("1")).await.unwrap();
    for swapped in [
        orders(&[("1", "paid"), ("1", "new"), ("2", "new")]),
        orders(&[("", "paid"), ("", "new")]).key("1"),
    ] {
        assert_says(
            shop.expect(swapped).await.unwrap_err(),
            &["fits messages[1], but is out of order"],
        );
    }
}

#[tokio::test]
async fn a_missing_or_surplus_message_is_shown_as_a_diff() {
    let shop = shop_with(&[("1", "new"), ("1", "payed")]);
    let error = shop.expect(orders(&[("1", "new"), ("1", "paid")])).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Mismatch);
    assert_says(
        error,
        &[
            "\n  \"new\", key \"1\"",
            "\n- messages[1]: a message with key \"1\", body \"paid\"",
            "\n+ \"payed\", key \"1\"",
            "unlike messages[1], its body is \"payed\", not \"paid\"",
        ],
    );
    assert_says(
        shop.expect(orders(&[("1", "new")])).await.unwrap_err(),
        &["exactly 1 message", "found 2"],
    );
    let three = orders(&[("", ""), ("", ""), ("", "")]);
    assert_says(shop.expect(three).await.unwrap_err(), &["- messages[2]"]);
}

#[tokio::test]
async fn a_misspelt_name_cannot_pass_for_an_empty_one() {
    let shop = Shop::new();
    shop.puller("c", "*").await;
    shop.expect(Expect::published("orders")).await.unwrap();
    shop.expect(Expect::dead_lettered(GROUP)).await.unwrap();
    let misspelt = [
        (Expect::published("ordres"), "did you mean orders?"),
        (Expect::dead_lettered("biling"), "did you mean billing?"),
        (Expect::published("orders").nothing_else(&["oders"]), "did you mean orders?"),
    ];
    for (expect, hint) in misspelt {
        assert_says(shop.expect(expect).await.unwrap_err(), &[hint]);
    }
}

#[tokio::test]
async fn nothing_is_asserted_while_a_listener_may_still_send() {
    let shop = shop_with(&[("1", "new")]);
    shop.put_topic(Topic::new("refunds")).unwrap();
    shop.puller("c", "*").await;
    let no_refund = || Expect::published("refunds").timeout(BRIEFLY);
    assert_says(shop.expect(no_refund()).await.unwrap_err(), &["to settle", "lag in orders is 1"]);
    shop.expect(no_refund().without_settling()).await.unwrap();
}

#[tokio::test]
async fn nothing_else_is_about_what_clients_publish() {
    let shop = Shop::new();
    shop.send(NewMessage::new("input", "from the test")).unwrap();
    shop.expect(orders(&[]).nothing_else(&[])).await.unwrap();
    shop.produce("input", &[]).await;
    assert_says(
        shop.expect(orders(&[]).nothing_else(&[])).await.unwrap_err(),
        &["+ in input: \"body\""],
    );
    shop.expect(orders(&[]).nothing_else(&["input"])).await.unwrap();
}

#[tokio::test]
async fn a_json_condition_looks_into_the_body() {
    let order = r#"{"total": 120, "note": "$5 (off)", "items": [{"sku": "a", "price": 120}]}"#;
    let shop = shop_with(&[("1", order), ("2", "no JSON"), ("3", r#"{"total": 7}"#)]);
    let found = |condition: &str| {
        shop.messages(&Search::new().json(condition)).map(|page| page.items.len())
    };
    let cases = [
        ("$.total > 100", 1),
        ("$.total", 2),
        ("@.total == 7 || $.total == 120", 2),
        ("$.note == '$5 (off)'", 1),
        ("$.items[?@.price == $.total]", 1),
        ("$.total == '7'", 0),
    ];
    for (condition, count) in cases {
        assert_eq!(found(condition).unwrap(), count, "{condition}");
    }
    for wrong in ["total > 100", "$.a) || ($.b", &"(".repeat(100_000)] {
        assert_eq!(found(wrong).unwrap_err().kind, ErrorKind::Invalid);
    }
}

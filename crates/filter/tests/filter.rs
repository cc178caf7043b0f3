use minimq_filter::Filter;
use minimq_model::Properties;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn properties(pairs: &[(&str, &str)]) -> Properties {
    let mut properties = Properties::default();
    for (name, value) in pairs {
        properties.set(name, value);
    }
    properties
}

fn sql_error(expression: &str) -> String {
    Filter::sql(expression).unwrap_err().to_string()
}

#[test]
fn sql_verdicts_are_rocketmqs() {
    let table = include_str!("sql92.txt");
    let mut lines = table.lines().filter(|line| !line.starts_with('#'));
    let pairs: Vec<_> =
        lines.next().unwrap().split('|').filter_map(|it| it.split_once('=')).collect();
    let message = properties(&pairs);
    let mut wrong = Vec::new();
    for line in lines {
        let (expected, expression) = line.split_once('\t').unwrap();
        let verdict = match Filter::sql(&expression.replace("\\n", "\n")) {
            Ok(filter) if filter.matches(&message) => "match",
            Ok(_) => "skip",
            Err(_) => "refuse",
        };
        if verdict != expected {
            wrong.push(line);
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn tag_filters_match_whole_tags() {
    for (expression, matching) in [
        ("*", &["", "a", "b", "a b", "*", "标签"][..]),
        ("", &["", "a", "b", "a b", "*", "标签"]),
        ("a", &["a"]),
        ("A", &[]),
        ("a||b", &["a", "b"]),
        (" a ||\tb || ", &["a", "b"]),
        ("a b || 标签", &["a b", "标签"]),
        ("a|b", &[]),
        ("a || *", &["a", "*"]),
        (" * ", &["*"]),
        (" ", &[]),
    ] {
        let filter = Filter::tags(expression).unwrap();
        let tags = ["", "a", "b", "a b", "*", "标签"].into_iter();
        let matched: Vec<_> =
            tags.filter(|tag| filter.matches(&properties(&[("TAGS", tag)]))).collect();
        assert_eq!(matched, matching, "{expression:?}");
    }
    assert!(Filter::tags("||").is_err());
}

#[test]
fn a_filter_describes_itself() {
    let all = Filter::tags("").unwrap();
    assert_eq!(all, Filter::default());
    assert_eq!((all.matches_all(), all.expression(), all.tag_list()), (true, "*", None));

    let tags = Filter::tags("a ||b").unwrap();
    assert_eq!(tags.tag_list().unwrap(), ["a", "b"]);
    assert_eq!((tags.expression(), tags.properties_used()), ("a ||b", vec!["TAGS"]));

    let sql = Filter::sql("c IN ('x') AND (b BETWEEN a AND 3 OR NOT (c CONTAINS 'y'))").unwrap();
    assert_eq!((sql.is_sql(), sql.properties_used()), (true, vec!["a", "b", "c"]));
    assert_ne!(Filter::sql("a"), Filter::tags("a"));
}

#[test]
fn an_error_gives_the_place_and_the_cause() {
    assert_eq!(
        sql_error("a = '值' && b"),
        "the SQL92 filter is wrong at character 9: '&' is not allowed; write AND"
    );
    assert!(sql_error("a >").ends_with("4: expected a property name or a value, found the end"));
    assert!(sql_error("a IN (1)").ends_with("7: expected a string in single quotes, found \"1\""));
}

#[test]
fn length_and_nesting_are_bounded() {
    let message = properties(&[("a", "1")]);
    let long = "a = 2 OR ".repeat(7_000) + "a = 1";
    assert!(Filter::sql(&long).unwrap().matches(&message));
    assert!(sql_error(&long.repeat(2)).ends_with("the limit is 65536"));
    assert!(Filter::tags(&long.repeat(2)).is_err());

    let deep = "(FALSE OR TRUE AND TRUE = ".repeat(99) + "TRUE" + &")".repeat(99);
    assert!(Filter::sql(&deep).unwrap().matches(&message));
    for piece in ["(", "NOT ", "- ", "a = "] {
        assert!(sql_error(&(piece.repeat(10_000) + "a")).ends_with("nests more than 100 deep"));
    }
}

fn condition() -> impl Strategy<Value = String> {
    let comparison =
        "[abc] (=|<>|<|>=) (-?[0-9]|1\\.5|[abc])|[abc] (NOT )?IN \\('[0-2]'\\)|[abc] IS NULL";
    comparison.prop_recursive(4, 16, 2, |inner| {
        (inner.clone(), "AND|OR|AND NOT", inner).prop_map(|(a, op, b)| format!("({a}) {op} ({b})"))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(92),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn de_morgan_holds_with_nulls_and_mismatches(
        left in condition(), right in condition(), a in "[0-2x]?", b in "[0-2]?",
    ) {
        let message = properties(&[("a", &a), ("b", &b)]);
        let holds = |text: String| Filter::sql(&text).unwrap().matches(&message);
        prop_assert_eq!(
            holds(format!("NOT (({left}) AND ({right}))")),
            holds(format!("NOT ({left}) OR NOT ({right})"))
        );
    }
}

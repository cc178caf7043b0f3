//! Config files, variables and flags, as the command takes them.

mod fixture;

use std::fs;

use fixture::{Project, failure, repository, success};
use serde_json::json;

#[test]
fn the_starter_is_found_applied_and_safe_to_apply_again() {
    let project = Project::new();
    success(&mut project.minimq(&["init"]));
    let starter = fs::read_to_string(project.path("minimq.toml")).unwrap();
    let edited = starter + "[[messages]]\ntopic = 'orders'\nbody = '一'\n";
    project.write("minimq.toml", &edited);
    assert!(failure(&mut project.minimq(&["init"])).contains("exists already"));
    assert_eq!(fs::read_to_string(project.path("minimq.toml")).unwrap(), edited);
    for _ in 0..2 {
        let totals = project.up(&["--data-dir", "数据 dir"]).get("/api/status")["totals"].clone();
        assert_eq!([&totals["topics"], &totals["groups"], &totals["messages"]], [1, 1, 1]);
    }
}

#[test]
fn the_examples_pass_the_check_and_take_effect() {
    let project = Project::new();
    let example = |name| repository().join("config").join(name).to_str().unwrap().to_owned();
    for name in ["minimq.toml", "strict.toml", "broker.conf"] {
        let report = success(&mut project.minimq(&["config", "check", &example(name)]));
        assert!(report.contains("applied") && !report.contains("warning"), "{report}");
    }
    let shop = project.up(&["-c", &example("minimq.toml"), "-c", &example("strict.toml")]);
    let status = shop.get("/api/status");
    assert_eq!((&status["strict"], &status["totals"]["timers"]), (&json!(true), &json!(1)));
    assert_eq!(shop.get("/api/topics/order-events")["queues"], 16);
    assert!(!project.path(".minimq").exists());

    let copied = project.up(&["--brokers", "2", "--config", &example("broker.conf")]);
    let status = copied.get("/api/status");
    assert_eq!(status["cluster"], "ShopCluster");
    assert_eq!([0, 1].map(|at| &status["brokers"][at]["name"]), ["shop-a", "broker-b"]);
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let project = Project::new();
    project.write("minimq.toml", "ephemeral = true\nstrict = true\ntime_scale = 2\nbrokers = 2");
    let mut command = project.minimq(&["up", "--brokers", "4"]);
    command.env("MINIMQ_BROKERS", "3").env("MINIMQ_TIME_SCALE", "3");
    let status = project.start(command).get("/api/status");
    assert_eq!(status["brokers"].as_array().unwrap().len(), 4);
    assert_eq!((&status["clock"]["time_scale"], &status["strict"]), (&json!(3), &json!(true)));
}

#[test]
fn a_mistake_is_located_before_anything_is_created() {
    let project = Project::new();
    for (text, mistake) in [
        ("\nstrikt = true", "minimq.toml:2: strikt is no option; did you mean strict?"),
        ("[[topics]]\nname = 'a'\n[[topics]]\nname = 'a b'", "minimq.toml:3: name: the topic name"),
        ("[[topics]]\nname = 'a'\nbrokers = ['x']", "minimq.toml:1: there is no broker \"x\""),
    ] {
        project.write("minimq.toml", text);
        let error = failure(&mut project.minimq(&["up", "--free-ports"]));
        assert!(error.contains(mistake), "{error}");
        assert!(!project.path(".minimq").exists());
        failure(&mut project.minimq(&["config", "check"]));
    }
}

#[test]
fn a_token_guards_the_api_and_reaches_the_commands() {
    let project = Project::new();
    let cluster =
        project.up(&["--ephemeral", "--token", "a#b", "--advertise", "mq.test", "--boot-lines"]);
    success(&mut cluster.minimq(&["status"]));
    let refusal = failure(cluster.minimq(&["status"]).env("MINIMQ_TOKEN", "wrong"));
    assert!(refusal.contains("wants its token"), "{refusal}");
    assert!(cluster.get_as("mq.test", "/api/status").starts_with("HTTP/1.0 200"));
    assert!(cluster.get_as("other.test", "/api/status").starts_with("HTTP/1.0 403"));
    let banner = cluster.stop();
    for line in ["/#token=a%23b", "The Name Server boot success", "The broker[broker-a, 127.0.0.1:"]
    {
        assert!(banner.contains(line), "{banner}");
    }
}

#[test]
fn addresses_that_no_client_could_use_are_refused() {
    let project = Project::new();
    for (flags, cause) in [
        ("--bind 0.0.0.0 --register-with 127.0.0.1:1", "cannot hand out 0.0.0.0"),
        ("--brokers 2 --set listenPort=20911", "every broker one address"),
        ("--brokers 2 --advertise mq:65530", "leaves no room"),
    ] {
        let mut up = project.minimq(&["up", "--ephemeral", "--free-ports", "--exit-with-stdin"]);
        let error = failure(up.args(flags.split(' ')));
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_password_is_not_printed() {
    let project = Project::new();
    let right = r#"{"username":"root","password":"a#s3cret"}"#;
    for (value, is_valid) in [(right, true), ("root:s3cret", false)] {
        project.write("broker.conf", format!("initAuthenticationUser={value}"));
        project.write("a.toml", format!("[settings]\ninitAuthenticationUser = '{value}'"));
        for file in ["broker.conf", "a.toml"] {
            let output = project.minimq(&["config", "check", file]).output().unwrap();
            let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert_eq!(output.status.success(), is_valid, "{printed}");
            assert!(printed.contains("(hidden)") && !printed.contains("s3cret"), "{printed}");
        }
    }
    for setting in ["initAuthenticationUser=root:s3cret", &format!("initUser={right}")] {
        let complaint = failure(&mut project.minimq(&["up", "--ephemeral", "--set", setting]));
        assert!(complaint.contains("init") && !complaint.contains("s3cret"), "{complaint}");
    }
}

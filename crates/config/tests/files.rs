use std::fs;
use std::path::{Path, PathBuf};

use minimq_config::{Config, ConfigFile, Options, STARTER, Verdict, settings};
use minimq_model::Settings;
use minimq_model::settings::NAME_KEYS;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn parse(name: &str, bytes: impl AsRef<[u8]>) -> ConfigFile {
    ConfigFile::parse(Path::new(name), bytes.as_ref())
}

fn load(name: &str, bytes: impl AsRef<[u8]>) -> Result<Config, String> {
    Config::merge(Options::default(), vec![parse(name, bytes)])
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn debug_output_has_no_secret() {
    let text = r#"token = "s3cret"
        settings.initAuthenticationUser = '{"username":"admin","password":"s3cret"}'"#;
    let shown =
        format!("{:?} {:?}", parse("minimq.toml", text), load("minimq.toml", text).unwrap());
    assert!(shown.contains("initAuthenticationUser") && !shown.contains("s3cret"), "{shown}");
}

/// The ways in which an editor saves the same text.
fn savings(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{FEFF}{text}");
    vec![
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.replace('\n', " \t\n").into(),
        text.trim_end().into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        marked.into(),
        // A comment in GBK, whose last byte is a backslash.
        [b"# \xC5\xE4\xD6\xC3\xD5\x5C\n", text.as_bytes()].concat(),
    ]
}

const CLEAN: &str = "autoCreateTopicEnable=true\nmessageDelayLevel=1s 5s 1m\nlistenPort=20911\n";

#[test]
fn a_broker_conf_means_the_same_however_it_is_written() {
    let clean = load("broker.conf", CLEAN).unwrap();
    assert_eq!(clean.options.cluster.broker_port, Some(20911));
    assert_eq!(clean.options.cluster.settings[1].1, "1s 5s 1m");
    assert_eq!(clean.warnings, [""; 0]);
    let rewritten = [
        CLEAN.replace('=', " = "),
        CLEAN.replace('=', ": "),
        CLEAN.replace('=', "\t"),
        CLEAN.replace('=', "＝"),
        CLEAN.replace('=', "\u{A0}=\u{A0}"),
        CLEAN.replace("5s ", "5s \\\n    "),
        CLEAN.replace("5s ", "5s\\u0020"),
        CLEAN.replace('\n', " # why\n"),
        CLEAN.replace("true", "\"true\""),
        format!("storePathRootDir=D:\\users\\mq\\\n{CLEAN}"),
        format!("listenPort=1\n! again\n{CLEAN}"),
    ];
    for bytes in savings(CLEAN).into_iter().chain(rewritten.map(Vec::from)) {
        let read = load("broker.conf", &bytes).unwrap();
        assert_eq!(read.options, clean.options, "{:?}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_toml_file_means_the_same_however_it_is_saved() {
    let text = "brokers = 2\n[settings]\nmaxMessageSize = 0x400\n[[topics]]\nname = \"a\"\n";
    let clean = load("minimq.toml", text).unwrap();
    assert_eq!(clean.options.cluster.settings, [("maxMessageSize".into(), "1024".into())]);
    for bytes in savings(text) {
        let read = load("minimq.toml", bytes).unwrap();
        assert_eq!((&read.options, &read.seed), (&clean.options, &clean.seed));
    }
}

#[test]
fn what_rocketmq_would_read_differently_is_pointed_out() {
    for (text, warning) in [
        (
            "traceTopicEnable=true ",
            "traceTopicEnable ends in a blank, so RocketMQ would read it as false",
        ),
        ("maxMessageSize=10 ", "RocketMQ would keep its default"),
        ("\u{FEFF}maxMessageSize=10", "follows a byte order mark"),
        ("brokerName=a # ours", "would take as part of the value"),
        ("storePathRootDir=D:\\store", "would read as escapes"),
        ("storePathRootDir=D:\\store\\", "would swallow the next line"),
        ("transactionTimeout=1", "did you mean transactionTimeOut?"),
        ("mapedFileSizeCommitLog=1", "did you mean mappedFileSizeCommitLog?"),
        ("aclEnable=true", "accepts any access key"),
    ] {
        let warnings = load("broker.conf", text).unwrap().warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(warning), "{text}: {warnings:?}");
        assert!(warnings[0].starts_with("broker.conf:1: "));
    }
    assert_eq!(load("broker.conf", "brokerName=a \ndeleteWhen=04 ").unwrap().warnings, [""; 0]);
}

#[test]
fn every_key_that_rocketmq_5_5_reads_is_known() {
    let text = "enableDLegerCommitLog=true\ndLegerGroup=shop\ndLegerSelfId=n0\n\
                timerRocksDBEnable=false\npriorityOrderAsc=true\nuseSeparateRetryQueue=false";
    let file = parse("broker.conf", text);
    assert!(
        file.findings.iter().all(|finding| finding.verdict == Verdict::Ignored),
        "{:?}",
        file.findings
    );
}

#[test]
fn a_value_that_rocketmq_passes_over_is_a_warning() {
    let config = load("broker.conf", "maxMessageSize = 8MB\nautoCreateTopicEnable=yes").unwrap();
    assert_eq!(config.options.cluster.settings, [("autoCreateTopicEnable".into(), "false".into())]);
    assert!(config.warnings[0].contains("has no effect, on RocketMQ or here"), "{config:?}");
    assert!(config.warnings[1].contains("RocketMQ reads it as false"), "{config:?}");
}

#[test]
fn a_key_that_clients_would_notice_is_applied_or_a_warning() {
    let config = load("broker.conf", "enableRetryTopicV2=true\ntimerPrecisionMs=1000").unwrap();
    assert!(config.warnings.len() == 1 && config.warnings[0].contains("enableRetryTopicV2"));
    assert_eq!(config.options.cluster.settings, [("enableRetryTopicV2".into(), "true".into())]);
}

#[test]
fn the_proxy_file_means_the_same_however_it_is_saved() {
    let text = "{\n\"rocketMQClusterName\": \"DefaultCluster\", // ours\n\
                \"maxDelayTimeMills\": 2592000000,\n\"maxMessageSize\": \"1024\",\n}\n";
    let expected = [("maxDelayTimeMills", "2592000000"), ("proxyMaxMessageSize", "1024")];
    let marked = format!("\u{FEFF}{text}");
    for bytes in
        [text.replace('\n', "\r\n").into(), utf16(&marked, u16::to_le_bytes), marked.into()]
    {
        let settings = load("rmq-proxy.json", bytes).unwrap().options.cluster.settings;
        assert_eq!(settings, expected.map(|(key, value)| (key.into(), value.into())));
    }
    let warnings = load("rmq-proxy.json", r#"{"maxDelayTimeMillis": 1}"#).unwrap().warnings;
    assert!(warnings[0].contains("did you mean maxDelayTimeMills?"), "{warnings:?}");
    assert!(load("rmq-proxy.json", "{\n\"a\" 1}").unwrap_err().starts_with("rmq-proxy.json:2: "));
}

#[test]
fn a_copied_file_leads_to_no_other_disk_or_server() {
    let text = "namesrvAddr=10.0.0.1:9876\nstorePathRootDir=/srv/mq\nbrokerIP1=10.0.0.2\nbindAddress=0.0.0.0";
    let config = load("broker.conf", text).unwrap();
    assert_eq!(config.options, Options::default());
    assert!(config.warnings[0].starts_with("brokerIP1=10.0.0.2 is not handed out"));

    let mut open = Options::default();
    open.cluster.bind = Some([0, 0, 0, 0].into());
    let config = Config::merge(open, vec![parse("broker.conf", text)]).unwrap();
    assert_eq!(config.options.cluster.advertise.unwrap().host, "10.0.0.2");
}

#[test]
fn a_mistake_has_its_file_its_line_and_the_nearest_key() {
    for (text, mistake) in [
        (&b"\nbrokrs = 2"[..], "2: brokrs is no option; did you mean brokers?"),
        (b"data-dir = 'a'", "1: data-dir is no option; did you mean data_dir?"),
        (b"brokers = 0", "1: brokers cannot be \"0\""),
        (b"brokers = [1, 2]", "1: brokers takes one value"),
        (b"data_dir = 'a'\nephemeral = true", "2: ephemeral cannot be both"),
        (b"maxMessageSize = 1", "1: maxMessageSize is no option; it belongs under [settings]"),
        (b"[settings]\nstrict = true", "2: strict is an option; move it above [settings]"),
        (
            b"[settings]\nmaxMesageSize = 1",
            "2: maxMesageSize is no setting; did you mean maxMessageSize?",
        ),
        (b"[settings]\nbrokerName = '../a'", "2: brokerName must be"),
        (
            b"[[topics]]\nname = 'a'\nqeues = 1",
            "3: topics: there is no \"qeues\"; did you mean queues?",
        ),
        (
            b"[[topics]]\nname = 'a'\ntype = 'FIFO'",
            "3: topics: there is no \"FIFO\"; did you mean fifo?",
        ),
        (b"\n[[groups]]\nfifo = true", "2: groups: missing field `name`"),
        (b"[topics]\nname = 'a'", "1: topics must be a list"),
        (b"data_dir = \"D:\\temp\"", "1: data_dir has a control character"),
        (b"[[messages]]\ntopic = 'a'\nbody = '\xC5\xE4'", "3: this is not UTF-8"),
    ] {
        let error = load("minimq.toml", text).unwrap_err();
        assert!(error.starts_with(&format!("minimq.toml:{mistake}")), "{error}");
    }
    let error = load("minimq.toml", "data_dir = \"D:\\data\"").unwrap_err();
    assert!(error.ends_with("put a Windows path in single quotes"), "{error}");
}

#[test]
fn a_flag_beats_a_file_and_its_opposite_there() {
    let text = "ephemeral = true\nfree_ports = true\ngrpc_port = 1\nstrict = true\ntls_cert = 'c'\ntls_key = 'k'";
    let file = || vec![parse("conf/minimq.toml", text)];
    let alone = Config::merge(Options::default(), file()).unwrap().options;
    assert_eq!((alone.storage(), alone.cluster.grpc_port), (None, Some(1)));
    assert_eq!(alone.cluster.tls_key.unwrap(), Path::new("conf/k"));

    let mut flags =
        Options { data_dir: Some("d".into()), free_ports: Some(true), ..Options::default() };
    flags.cluster.strict = Some(false);
    let merged = Config::merge(flags, file()).unwrap().options;
    assert_eq!(merged.storage(), Some(Path::new("d")));
    assert_eq!((merged.cluster.grpc_port, merged.cluster.strict), (None, Some(false)));
}

#[test]
fn every_line_of_the_starter_works_without_its_comment_sign() {
    let is_example = |line: &&str| line.contains(" = ") || line.starts_with("[[");
    let lines =
        STARTER.lines().map(|line| line.strip_prefix("# ").filter(is_example).unwrap_or(line));
    let file = parse("minimq.toml", lines.collect::<Vec<_>>().join("\n"));
    assert!(file.findings.iter().all(|it| it.verdict == Verdict::Applied), "{:?}", file.findings);
    assert_eq!((file.seed.messages.len(), file.options.cluster.brokers), (1, Some(2)));
}

#[test]
fn the_reference_is_the_settings_table() {
    let docs = fs::read_to_string(root().join("docs/configuration.md")).unwrap().replace('\r', "");
    let mut defaults = Settings::default().entries();
    defaults.extend([
        ("brokerClusterName", "DefaultCluster".into()),
        ("brokerName", "broker-a".into()),
    ]);
    let mut table = String::from("| Key | Default | Meaning |\n|---|---|---|\n");
    for key in NAME_KEYS.iter().chain(Settings::KEYS) {
        let default = defaults.iter().find(|(name, _)| *name == key.name);
        let default = default.map_or("unset".into(), |(_, value)| format!("`{value}`"));
        table += &format!("| `{}` | {default} | {} |\n", key.name, key.doc);
    }
    assert!(docs.contains(&format!("{table}\n")), "docs/configuration.md should have:\n{table}");
    for key in settings::keys().map(String::from).chain(Options::keys()) {
        assert!(docs.contains(&format!("`{key}`")), "docs/configuration.md lacks `{key}`");
    }
}

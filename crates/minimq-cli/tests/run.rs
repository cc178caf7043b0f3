//! Clusters that live as long as another process: `minimq run` and `--exit-with-stdin`.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

fn minimq(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_minimq"));
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

fn first_line(child: &mut Child) -> String {
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    line
}

fn get(url: &str, path: &str) -> String {
    let address = url.strip_prefix("http://").unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    let request = format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn the_command_is_told_where_the_cluster_is() {
    let script = "echo $NAMESRV_ADDR $ROCKETMQ_ENDPOINTS $MINIMQ_URL; cat";
    let mut child = minimq(&["run", "--brokers", "2", "--", "sh", "-c", script]).spawn().unwrap();
    let line = first_line(&mut child);
    let [namesrv, grpc, url] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{line}")
    };

    let status = get(url, "/api/status");
    assert!(status.contains(&format!(r#""namesrv":"{namesrv}""#)), "{status}");
    assert!(status.contains(&format!(r#""grpc":"{grpc}""#)), "{status}");
    assert!(status.contains("broker-b"), "{status}");
    // Waiting closes standard input, which ends `cat`.
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_exit_status_and_standard_output_are_the_commands() {
    let output = minimq(&["run", "sh", "-c", "echo mine; exit 42"]).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(42), &b"mine\n"[..]));

    let killed = minimq(&["run", "sh", "-c", "kill -9 $$"]).status().unwrap();
    assert_eq!(killed.code(), Some(128 + 9));
}

#[test]
fn a_missing_command_is_named() {
    let output = minimq(&["run", "--", "./no-such-command"]).output().unwrap();
    assert_eq!(output.status.code(), Some(127));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot run ./no-such-command"));
}

#[test]
fn a_signal_reaches_the_command() {
    let script = "trap 'exit 7' TERM; echo trapped; while sleep 0.05; do :; done";
    let mut child = minimq(&["run", "--", "sh", "-c", script]).spawn().unwrap();
    first_line(&mut child);
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(7));
}

#[test]
fn up_stops_cleanly_when_its_standard_input_closes() {
    let folder = tempfile::tempdir().unwrap();
    let ready = folder.path().join("ready.json");
    let mut child = minimq(&["up", "--ephemeral", "--free-ports", "--exit-with-stdin"])
        .arg("--ready-file")
        .arg(&ready)
        .spawn()
        .unwrap();
    first_line(&mut child);
    assert!(ready.exists());

    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
    assert!(!ready.exists());
}

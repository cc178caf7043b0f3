//! Clusters that live as long as another process: `minimq run` and `--exit-with-stdin`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use tempfile::TempDir;

const MINIMQ: &str = env!("CARGO_BIN_EXE_minimq");

fn minimq(arguments: &[&str]) -> Command {
    let mut command = Command::new(MINIMQ);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// `minimq run -- mvn`, with Maven's two launchers on the PATH, which hold these lines.
fn run_mvn(flags: &[&str], sh: &str, cmd: &str) -> (TempDir, Command) {
    let dir = TempDir::with_prefix("Program Files").unwrap();
    fs::write(dir.path().join("mvn.cmd"), format!("@echo off\n{cmd}\n").replace('\n', "\r\n"))
        .unwrap();
    fs::write(dir.path().join("mvn"), format!("#!/bin/sh\n{sh}\n")).unwrap();
    // A copy by another process, as a file that we have open for writing could not be run.
    #[cfg(unix)]
    {
        let script = "cp mvn copy && chmod +x copy && mv copy mvn";
        assert!(
            Command::new("sh").args(["-c", script]).current_dir(&dir).status().unwrap().success()
        );
    }
    let others = env::var_os("PATH").unwrap();
    let path = env::join_paths([dir.path().into()].into_iter().chain(env::split_paths(&others)));
    let mut command = minimq(&[&["run"], flags, &["--", "mvn"]].concat());
    command.env("PATH", path.unwrap()).env("THIS", MINIMQ);
    (dir, command)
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
fn a_shake_blames_no_seed_for_what_needs_none() {
    let verdict = |flags: &[&str], command: &[&str]| {
        let words = [&["shake", "--json", "--runs", "2"], flags, &["--", MINIMQ], command].concat();
        let output = minimq(&words).output().unwrap();
        let result: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((output.status.code(), &result["seed"]), (Some(3), &serde_json::Value::Null));
        result["verdict"].as_str().unwrap().to_owned()
    };
    assert_eq!(verdict(&[], &["status"]), "untested");
    assert_eq!(verdict(&[], &["show", "nothing"]), "fails_when_calm");
    assert_eq!(verdict(&["--timeout", "300ms"], &["tail"]), "hangs_when_calm");
}

#[test]
fn the_command_is_told_where_the_cluster_is() {
    let (_dir, mut run) = run_mvn(
        &["--brokers", "2"],
        "echo $NAMESRV_ADDR $ROCKETMQ_ENDPOINTS $MINIMQ_URL; cat",
        "echo %NAMESRV_ADDR% %ROCKETMQ_ENDPOINTS% %MINIMQ_URL%\nset /p line=\nexit /b 0",
    );
    let mut child = run.spawn().unwrap();
    let line = first_line(&mut child);
    let [namesrv, grpc, url] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{line}")
    };

    let status = get(url, "/api/status");
    assert!(status.contains(&format!(r#""namesrv":"{namesrv}""#)), "{status}");
    assert!(status.contains(&format!(r#""grpc":"{grpc}""#)), "{status}");
    assert!(status.contains("broker-b"), "{status}");
    // Waiting closes standard input, which ends the script.
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_exit_status_and_standard_output_are_the_commands() {
    let (_dir, mut run) = run_mvn(&[], "echo $1; exit 42", "echo %1\nexit /b 42");
    let output = run.arg("verify").output().unwrap();
    assert_eq!(output.status.code(), Some(42));
    assert_eq!(String::from_utf8_lossy(&output.stdout).lines().collect::<Vec<_>>(), ["verify"]);
}

#[test]
fn a_killed_run_takes_the_commands_children_along() {
    let (_dir, mut run) = run_mvn(
        &[],
        r#""$THIS" up --ephemeral --free-ports --exit-with-stdin; exit"#,
        r#""%THIS%" up --ephemeral --free-ports --exit-with-stdin"#,
    );
    let mut child = run.spawn().unwrap();
    // While this is open, the grandchild has no reason of its own to stop.
    let _input = child.stdin.take();
    assert!(first_line(&mut child).contains("is ready"));
    child.kill().unwrap();
    child.wait().unwrap();

    // The output closes once nobody has it.
    let (closed, on_close) = mpsc::channel();
    let mut output = child.stdout.take().unwrap();
    thread::spawn(move || closed.send(output.read_to_end(&mut Vec::new()).is_ok()));
    assert_eq!(on_close.recv_timeout(Duration::from_secs(60)), Ok(true));
}

#[cfg(unix)]
#[test]
fn a_command_that_a_signal_ends_gives_the_status_that_a_shell_would() {
    let killed = minimq(&["run", "sh", "-c", "kill -9 $$"]).status().unwrap();
    assert_eq!(killed.code(), Some(128 + 9));
}

#[test]
fn a_missing_command_is_named() {
    let output = minimq(&["run", "--", "./no-such-command"]).output().unwrap();
    assert_eq!(output.status.code(), Some(127));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot run ./no-such-command"));
}

#[cfg(unix)]
#[test]
fn a_signal_reaches_the_command() {
    use rustix::process::{Pid, Signal, kill_process};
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

#[test]
fn the_banner_sets_the_variable_in_this_systems_shells() {
    let up = minimq(&["up", "--ephemeral", "--free-ports", "--exit-with-stdin"]).output().unwrap();
    let banner = String::from_utf8(up.stdout).unwrap();
    let offered = ["export NAMESRV_ADDR=", "$env:NAMESRV_ADDR = ", "set NAMESRV_ADDR="];
    assert_eq!(
        offered.map(|line| banner.contains(line)),
        [cfg!(unix), cfg!(windows), cfg!(windows)]
    );
}

//! The `minimq` command: a thin shell over the library's `Cluster`.

mod logging;
mod ready_file;
mod up;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A RocketMQ stand-in for laptops, tests and demos.
#[derive(Parser)]
#[command(name = "minimq", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Up(up::Up),
}

/// One sentence with the cause and, where there is one, the fix.
type Failure = String;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Up(up) => up.run().await,
    };
    outcome.unwrap_or_else(|failure| {
        eprintln!("minimq: {failure}");
        ExitCode::FAILURE
    })
}

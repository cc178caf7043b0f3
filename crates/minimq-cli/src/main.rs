//! The `minimq` command: a thin shell over the library's `Cluster`.

mod banner;
mod client;
mod commands;
mod config;
mod demo;
mod home;
mod logging;
mod output;
mod ready_file;
mod repair;
mod roster;
mod run;
mod shake;
mod stop;
mod transfer;
mod up;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use minimq_text::Language;

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (", env!("COMMIT"), ")");

/// A RocketMQ stand-in for laptops, tests and demos.
#[derive(Parser)]
#[command(name = "minimq", bin_name = "minimq", version = VERSION)]
struct Cli<C: Subcommand = Command> {
    #[command(subcommand)]
    command: C,
    /// The language of explanations and of the cluster's errors: en or zh
    #[arg(long, env = minimq_text::VARIABLE, global = true, value_parser = language)]
    #[arg(default_value = "en", display_order = 101)]
    lang: Language,
}

#[derive(Subcommand)]
enum OnlyUp {
    Up(up::Up),
}

/// Describing every command to clap would take a third of a launch, so `up` is tried alone first.
fn parse() -> Cli {
    match Cli::try_parse() {
        Ok(Cli { command: OnlyUp::Up(up), lang }) => Cli { command: Command::Up(up), lang },
        Err(_) => Cli::parse(),
    }
}

fn language(tag: &str) -> Result<Language, &'static str> {
    Language::of(if tag.is_empty() { "en" } else { tag }).ok_or("write en or zh")
}

#[derive(Subcommand)]
enum Command {
    Up(up::Up),
    Down(up::Down),
    Run(run::Run),
    Shake(shake::Shake),
    Demo(demo::Demo),
    Init(config::Init),
    /// Check a minimq.toml or a broker.conf
    #[command(subcommand)]
    Config(config::ConfigCommand),
    #[command(flatten)]
    Client(commands::ClientCommand),
    #[command(flatten)]
    Transfer(transfer::TransferCommand),
    Repair(repair::Repair),
    RocketmqHome(home::WriteHome),
    #[command(hide = true)]
    Rocketmq(home::Script),
    /// Print a shell's completion script
    #[command(after_help = "Examples:
  source <(minimq completions bash)
  minimq completions fish > ~/.config/fish/completions/minimq.fish")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// One sentence with the cause and, where there is one, the fix.
type Failure = String;

#[cfg(not(target_os = "macos"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Cli { command, lang } = parse();
    let outcome = lang.during(run(command)).await;
    logging::finish();
    outcome.unwrap_or_else(|failure| {
        output::remark(&format!("minimq: {failure}"));
        ExitCode::FAILURE
    })
}

async fn run(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Up(up) => up.run().await,
        Command::Down(down) => down.run().await,
        Command::Run(run) => run.run().await,
        Command::Shake(shake) => shake.run().await,
        Command::Demo(demo) => demo.run().await,
        Command::Init(init) => init.run(),
        Command::Config(command) => command.run().await,
        Command::Transfer(command) => command.run().await,
        Command::Client(command) => command.run().await,
        Command::Repair(repair) => repair.run(),
        Command::RocketmqHome(home) => home.run(),
        Command::Rocketmq(script) => script.run().await,
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut <Cli>::command(), "minimq", &mut script);
    output::write(&script).map(|_| ExitCode::SUCCESS)
}

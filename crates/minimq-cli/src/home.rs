//! A RocketMQ home: `bin/` and `conf/` as the distribution has them, whose scripts run minimq.
//!
//! Each script hands its arguments to `minimq rocketmq SCRIPT`, which has a file here.

mod files;
mod mqbroker;
mod mqnamesrv;
mod mqproxy;
mod mqshutdown;
mod role;
mod tools;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args, Parser};

use crate::Failure;

pub use files::WriteHome;
pub use mqshutdown::ready_file_of_broker;

/// Not a stable interface: the scripts are.
#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Script {
    name: String,
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Script {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let Self { name, arguments } = self;
        match &*name {
            "mqnamesrv" => mqnamesrv::run(parse(arguments)).await?,
            "mqbroker" => mqbroker::run(parse(arguments)).await?,
            "mqproxy" => mqproxy::run(parse(arguments)).await?,
            "mqshutdown" => return parse::<mqshutdown::Flags>(arguments).run(),
            "mqadmin" => return tools::mqadmin(arguments).await,
            "tools" => return tools::run_class(arguments).await,
            _ => {
                return Err(format!(
                    "{name} starts a JVM, and minimq has none; use mqnamesrv, mqbroker or mqproxy"
                ));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Exits as RocketMQ's programs do: with 0 after the help, and with 1 at a wrong flag.
fn parse<T: Parser>(arguments: Vec<OsString>) -> T {
    let command = T::command().no_binary_name(true).args_override_self(true);
    let arguments = minimq_admin::with_long_flags(&command, arguments);
    let flags =
        command.try_get_matches_from(arguments).and_then(|matches| T::from_arg_matches(&matches));
    flags.unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(error.use_stderr().into())
    })
}

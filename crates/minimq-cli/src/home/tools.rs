//! `mqadmin`, and the Java classes that `tools.sh` is asked to run.

use std::ffi::OsString;
use std::process::ExitCode;

use minimq_admin::{Admin, Keys, quickstart};
use minimq_config::ConfigFile;

use super::role;
use crate::{Failure, stop};

const PRODUCER: &str = "org.apache.rocketmq.example.quickstart.Producer";
const CONSUMER: &str = "org.apache.rocketmq.example.quickstart.Consumer";
const MQADMIN: &str = "org.apache.rocketmq.tools.command.MQAdminStartup";

pub async fn mqadmin(arguments: Vec<OsString>) -> Result<ExitCode, Failure> {
    Ok(minimq_admin::mqadmin::run(arguments, keys()?).await)
}

/// The file's two lines of YAML are also Java properties.
fn keys() -> Result<Option<Keys>, Failure> {
    let path = role::conf_file("tools.yml");
    let file = role::Keys::of(path.exists().then(|| ConfigFile::read(&path)).transpose()?.as_ref());
    let both = file.get("accessKey")?.zip(file.get("secretKey")?);
    Ok(both.map(|(access_key, secret_key)| Keys { access_key, secret_key }))
}

pub async fn run_class(arguments: Vec<OsString>) -> Result<ExitCode, Failure> {
    // What starts with a dash before the class is for the JVM.
    let mut arguments =
        arguments.into_iter().skip_while(|argument| argument.as_encoded_bytes().starts_with(b"-"));
    let class = arguments.next().unwrap_or_default();
    let admin = Admin::new(&std::env::var("NAMESRV_ADDR").unwrap_or_default(), None);
    match class.to_str() {
        Some(MQADMIN) => return mqadmin(arguments.collect()).await,
        Some(PRODUCER | CONSUMER) if admin.name_servers().is_empty() => {
            return Err("no name server is given; set NAMESRV_ADDR".into());
        }
        Some(PRODUCER) => quickstart::produce(&admin).await.map_err(|error| error.to_string())?,
        Some(CONSUMER) => tokio::select! {
            () = stop::request(false)? => {}
            never = quickstart::consume(admin) => match never {},
        },
        _ => {
            return Err(format!(
                "there is no JVM to run {class:?}; this tools.sh has {PRODUCER} and {CONSUMER}"
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}

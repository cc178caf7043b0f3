//! `createUser` and `createAcl`.

use clap::Args;
use minimq_remoting::Command;
use minimq_remoting::code::request::{AUTH_CREATE_ACL, AUTH_CREATE_USER};
use serde_json::json;

use super::{Target, exactly_one_target};
use crate::java::{say, trimmed};
use crate::{Admin, Result};

/// Create a user
#[derive(Args)]
#[command(rename_all = "camelCase", group = exactly_one_target())]
pub struct CreateUser {
    #[command(flatten)]
    target: Target,
    #[arg(short, long, value_parser = trimmed)]
    username: String,
    #[arg(short, long, value_parser = trimmed)]
    password: String,
    /// Super or Normal
    #[arg(short = 't', long, value_parser = trimmed)]
    user_type: Option<String>,
}

impl CreateUser {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { target, username, password, user_type } = self;
        let user = json!({ "username": username, "password": password, "userType": user_type });
        let request = Command::new(AUTH_CREATE_USER).field("username", username);
        create(admin, &target, "user", request.body(user.to_string())).await
    }
}

/// Allow or deny a user something
#[derive(Args)]
#[command(rename_all = "camelCase", group = exactly_one_target())]
pub struct CreateAcl {
    #[command(flatten)]
    target: Target,
    /// Such as User:alice
    #[arg(short, long, value_parser = trimmed)]
    subject: String,
    /// Such as Topic:orders,Group:billing
    #[arg(short, long, value_parser = trimmed, value_delimiter = ',', required = true)]
    resources: Vec<String>,
    /// Such as Pub,Sub
    #[arg(short, long, value_parser = trimmed, value_delimiter = ',', required = true)]
    actions: Vec<String>,
    #[arg(short = 'i', long, value_parser = trimmed, value_delimiter = ',')]
    source_ip: Option<Vec<String>>,
    /// Allow or Deny
    #[arg(short, long, value_parser = trimmed)]
    decision: String,
}

impl CreateAcl {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { target, subject, resources, actions, source_ip, decision } = self;
        let entry = |resource| json!({ "resource": resource, "actions": actions, "sourceIps": source_ip, "decision": decision });
        let entries: Vec<_> = resources.iter().map(entry).collect();
        let acl = json!({ "subject": subject, "policies": [{ "entries": entries }] });
        let request = Command::new(AUTH_CREATE_ACL).field("subject", subject);
        create(admin, &target, "acl", request.body(acl.to_string())).await
    }
}

async fn create(admin: &Admin, target: &Target, what: &str, request: Command) -> Result<()> {
    for address in target.masters_and_slaves(admin).await? {
        admin.call(&address, request.clone()).await?;
        say!("create {what} to {address} success.");
    }
    Ok(())
}

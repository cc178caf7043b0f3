//! Users and their ACLs.

use minimq_broker::Error;
use minimq_broker::acl::{self, Denied, Identity, PolicyType, Rule, User, UserType, UserUpdate};
use minimq_model::settings::Secret;
use minimq_remoting::code::reply;
use minimq_remoting::{Command, Refusal, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::bodies::without_nulls;
use crate::failure::{Failure, Result};
use crate::requests::Context;
use crate::requests::access::Sender;

const SUPER_USERS_ONLY: &str = "a super user can only be made or changed by another";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UserInfo {
    password: Option<Secret>,
    user_type: Option<String>,
    user_status: Option<String>,
}

#[derive(Deserialize)]
struct AclInfo {
    subject: Option<String>,
    policies: Option<Vec<PolicyInfo>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicyInfo {
    policy_type: Option<String>,
    entries: Option<Vec<EntryInfo>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EntryInfo {
    resource: String,
    actions: Option<Vec<String>>,
    source_ips: Option<Vec<String>>,
    decision: Option<String>,
}

pub fn create(cx: &Context, request: &Command, sender: &Sender) -> Result {
    let (name, details) = (username(request)?, details(request, sender)?);
    let user = User::new(name, details).map_err(Error::from)?;
    cx.broker.change_user(name, |current| match current {
        Some(_) => Err(Denied(format!("The user is existed: {name:?} exists already"))),
        None => Ok(Some(user)),
    })?;
    Ok(Reply::ok())
}

pub fn update(cx: &Context, request: &Command, sender: &Sender) -> Result {
    let details = details(request, sender)?;
    change_existing(cx, username(request)?, |user| Ok(changeable(user, sender)?.updated(details)))
}

pub fn delete(cx: &Context, request: &Command, sender: &Sender) -> Result {
    cx.broker.change_user(username(request)?, |current| match current {
        Some(user) => changeable(user, sender).map(|_| None),
        None => Ok(None),
    })?;
    Ok(Reply::ok())
}

pub fn show(cx: &Context, request: &Command, sender: &Sender) -> Result {
    Ok(found(cx.broker.user(username(request)?).map(|user| user_info(&user, sender))))
}

pub fn list(cx: &Context, request: &Command, sender: &Sender) -> Result {
    let mut users = cx.broker.users();
    users.retain(|user| user.name.contains(filter(request, "filter")));
    Ok(listed(users.iter().map(|user| user_info(user, sender)).collect()))
}

pub fn grant(cx: &Context, request: &Command) -> Result {
    let AclInfo { subject, policies } = request.json()?;
    let subject = subject.as_deref().unwrap_or(request.fields.text("subject")?);
    let rules = rules(policies.unwrap_or_default()).map_err(Error::from)?;
    change_existing(cx, user_of(subject)?, |user| user.with_rules(rules))
}

pub fn revoke(cx: &Context, request: &Command) -> Result {
    let resource = request.fields.get("resource").filter(|it| !it.trim().is_empty());
    change_existing(cx, user_of(request.fields.text("subject")?)?, |user| {
        user.without_rules(PolicyType::parse(request.fields.get("policyType"))?, resource)
    })
}

pub fn show_acl(cx: &Context, request: &Command) -> Result {
    let name = user_of(request.fields.text("subject")?)?;
    let user = cx.broker.user(name).ok_or_else(|| Error::from(absent(name)))?;
    Ok(found(acl_info(&user, "")))
}

pub fn list_acls(cx: &Context, request: &Command) -> Result {
    let mut users = cx.broker.users();
    users.retain(|user| subject_of(user).contains(filter(request, "subjectFilter")));
    let resources = filter(request, "resourceFilter");
    Ok(listed(users.iter().filter_map(|user| acl_info(user, resources)).collect()))
}

fn username(request: &Command) -> Result<&str> {
    let name = request.fields.get("username").filter(|name| !name.trim().is_empty());
    Ok(name.ok_or_else(|| Refusal::invalid("the username is blank"))?)
}

fn user_of(subject: &str) -> Result<&str> {
    match subject.split_once(':') {
        Some((kind, name)) if kind.eq_ignore_ascii_case("User") => Ok(name),
        _ => {
            let remark = format!("a subject is like User:alice, not {subject:?}");
            Err(Failure::new(reply::NO_PERMISSION, remark))
        }
    }
}

fn subject_of(user: &User) -> String {
    format!("User:{}", user.name)
}

fn filter<'a>(request: &'a Command, field: &str) -> &'a str {
    request.fields.get(field).unwrap_or_default().trim()
}

fn details(request: &Command, sender: &Sender) -> Result<UserUpdate> {
    // The parser's own complaint could quote the password.
    let malformed = |_| Refusal::invalid("a user is a JSON object whose values are strings");
    let UserInfo { password, user_type, user_status } = request.json().map_err(malformed)?;
    let (kind, status) = (user_type.unwrap_or_default(), user_status.unwrap_or_default());
    let details = UserUpdate::parse(password, &kind, &status).map_err(Error::from)?;
    if details.kind == Some(UserType::Super) && is_normal(sender) {
        return Err(Failure::new(reply::SYSTEM_ERROR, SUPER_USERS_ONLY));
    }
    Ok(details)
}

fn is_normal(sender: &Sender) -> bool {
    sender.as_ref().is_some_and(|sender| !sender.is_super())
}

fn changeable(user: User, sender: &Sender) -> acl::Result<User> {
    match user.kind {
        UserType::Super if is_normal(sender) => Err(Denied(SUPER_USERS_ONLY.into())),
        _ => Ok(user),
    }
}

fn change_existing(
    cx: &Context,
    name: &str,
    change: impl FnOnce(User) -> acl::Result<User>,
) -> Result {
    cx.broker.change_user(name, |user| change(user.ok_or_else(|| absent(name))?).map(Some))?;
    Ok(Reply::ok())
}

fn absent(name: &str) -> Denied {
    Denied(format!("The user is not exist: create {name:?} with mqadmin createUser"))
}

fn rules(policies: Vec<PolicyInfo>) -> acl::Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for policy in policies {
        let policy_type = PolicyType::parse(policy.policy_type.as_deref())?;
        for entry in policy.entries.unwrap_or_default() {
            rules.push(Rule::parse(
                policy_type,
                &entry.resource,
                &entry.actions.unwrap_or_default(),
                entry.source_ips.unwrap_or_default(),
                &entry.decision.unwrap_or_default(),
            )?);
        }
    }
    Ok(rules)
}

/// `mqadmin copyUser` needs the password.
fn user_info(user: &User, sender: &Sender) -> Value {
    let password = sender.as_ref().is_some_and(Identity::may_see_passwords);
    json!({
        "username": user.name,
        "password": password.then_some(&user.password),
        "userType": user.kind,
        "userStatus": user.status,
    })
}

/// The entries whose resource contains `resources`, if there are any.
fn acl_info(user: &User, resources: &str) -> Option<Value> {
    let entry = |rule: &Rule| {
        without_nulls(json!({
            "resource": rule.resource,
            "actions": rule.actions,
            "sourceIps": (!rule.source_ips.is_empty()).then_some(&rule.source_ips),
            "decision": rule.decision,
        }))
    };
    let policy = |kind| {
        let wanted = |rule: &&Rule| rule.policy_type == kind && rule.resource.contains(resources);
        let entries: Vec<_> = user.rules.iter().filter(wanted).map(entry).collect();
        (!entries.is_empty()).then(|| json!({"policyType": kind, "entries": entries}))
    };
    let policies: Vec<_> =
        [PolicyType::Custom, PolicyType::Default].into_iter().filter_map(policy).collect();
    (!policies.is_empty()).then(|| json!({"subject": subject_of(user), "policies": policies}))
}

/// RocketMQ says "nothing" by a success without a body.
fn found(body: Option<Value>) -> Reply {
    body.map_or_else(Reply::ok, |body| Reply::ok().json(&body))
}

fn listed(items: Vec<Value>) -> Reply {
    found((!items.is_empty()).then(|| items.into()))
}

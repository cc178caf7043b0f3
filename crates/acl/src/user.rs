//! A user, and the changes that admin tools make to one.

use minimq_model::settings::Secret;
use serde::{Deserialize, Serialize};

use crate::policy::parse_resource;
use crate::{PolicyType, Result, Rule, choose, deny};

const MAX_NAME_CHARS: usize = 255;
const MAX_RULES: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UserType {
    Super,
    Normal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UserStatus {
    Enable,
    Disable,
}

/// As it is stored. The password is the key of the user's signatures, so it cannot be hashed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    pub password: Secret,
    #[serde(rename = "type")]
    pub kind: UserType,
    pub status: UserStatus,
    pub rules: Vec<Rule>,
}

/// What is left out stays as it is.
#[derive(Debug, Default)]
pub struct UserUpdate {
    pub password: Option<Secret>,
    pub kind: Option<UserType>,
    pub status: Option<UserStatus>,
}

impl UserUpdate {
    /// Blank words are left out.
    pub fn parse(password: Option<Secret>, kind: &str, status: &str) -> Result<Self> {
        use {UserStatus::*, UserType::*};
        let kind = (!kind.is_empty()).then(|| choose("a user type", kind, &[Super, Normal]));
        let status = (!status.is_empty()).then(|| choose("a status", status, &[Enable, Disable]));
        Ok(Self {
            password: password.filter(|password| !password.reveal().trim().is_empty()),
            kind: kind.transpose()?,
            status: status.transpose()?,
        })
    }
}

impl User {
    pub fn new(name: &str, details: UserUpdate) -> Result<Self> {
        if name.trim().is_empty()
            || name.chars().count() > MAX_NAME_CHARS
            || name.contains(char::is_control)
        {
            return deny(format!("a user name has 1 to {MAX_NAME_CHARS} printable characters"));
        }
        let Some(password) = details.password else {
            return deny("password can not be blank for a new user");
        };
        Ok(Self {
            name: name.into(),
            password,
            kind: details.kind.unwrap_or(UserType::Normal),
            status: details.status.unwrap_or(UserStatus::Enable),
            rules: Vec::new(),
        })
    }

    #[must_use]
    pub fn updated(self, update: UserUpdate) -> Self {
        Self {
            password: update.password.unwrap_or(self.password),
            kind: update.kind.unwrap_or(self.kind),
            status: update.status.unwrap_or(self.status),
            ..self
        }
    }

    /// Adds the rules. Each replaces the one that its policy has for the same resource.
    pub fn with_rules(mut self, rules: Vec<Rule>) -> Result<Self> {
        if rules.is_empty() {
            return deny("the policies have no entries");
        }
        for rule in rules {
            match self.rule_for(rule.policy_type, &rule.resource) {
                Some(old) => *old = rule,
                None => self.rules.push(rule),
            }
            if self.rules.len() > MAX_RULES {
                return deny(format!("a user has at most {MAX_RULES} policy entries"));
            }
        }
        Ok(self)
    }

    /// Removes a policy's rule for one resource, or without a resource every rule.
    pub fn without_rules(mut self, policy: PolicyType, resource: Option<&str>) -> Result<Self> {
        if self.rules.is_empty() {
            return deny(format!("The acl is not exist: User:{} has none", self.name));
        }
        match resource.map(parse_resource).transpose()? {
            Some(gone) => self.rules.retain(|it| it.policy_type != policy || it.resource != gone),
            None => self.rules.clear(),
        }
        Ok(self)
    }

    fn rule_for(&mut self, policy: PolicyType, resource: &str) -> Option<&mut Rule> {
        self.rules.iter_mut().find(|rule| rule.policy_type == policy && rule.resource == resource)
    }
}

/// A stranger's text, made fit for a log line.
pub(crate) fn quoted(name: &str) -> String {
    name.escape_debug().take(MAX_NAME_CHARS).collect()
}

//! Who may do what: RocketMQ's ACL 2.0, free of any wire protocol.
//!
//! A protocol takes [`Credentials`] from a request, and looks up the request's [`Need`]s in its
//! own table. The [`Gate`] turns the credentials into an [`Identity`], which checks the needs.

mod policy;
#[cfg(test)]
mod tests;
mod user;

use std::net::IpAddr;
use std::sync::Arc;

use minimq_model::Settings;
use ring::hmac;

pub use policy::{Action, Decision, Need, PolicyType, Rule};
pub use user::{User, UserStatus, UserType, UserUpdate};

/// Why a request, or a change to a user, is refused. RocketMQ has one code for all of these.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Denied(pub String);

pub type Result<T> = std::result::Result<T, Denied>;

fn deny<T>(cause: impl Into<String>) -> Result<T> {
    Err(Denied(cause.into()))
}

/// Who a request says that it is from, and its proof.
pub struct Credentials<'a> {
    pub access_key: &'a str,
    pub signature: Vec<u8>,
    /// What the signature covers, end to end.
    pub signed: Vec<&'a [u8]>,
    pub from: IpAddr,
}

/// The signature that every RocketMQ client makes: HMAC-SHA1.
pub fn sign(secret: &str, content: &[u8]) -> Vec<u8> {
    hmac::sign(&key(secret), content).as_ref().into()
}

fn key(secret: &str) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, secret.as_bytes())
}

/// Which checks a broker makes. Fixed at its start, so that asking takes no lock.
#[derive(Clone, Copy)]
pub struct Gate {
    checks_signatures: bool,
    checks_policies: bool,
}

impl Gate {
    pub fn new(settings: &Settings) -> Self {
        Self { checks_signatures: settings.authentication, checks_policies: settings.authorization }
    }

    /// Whether everybody gets in, whatever their credentials.
    pub fn is_open(self) -> bool {
        !self.checks_signatures && !self.checks_policies
    }

    /// `user` is the one whose name is the access key.
    pub fn identify(self, user: Option<Arc<User>>, credentials: &Credentials) -> Result<Identity> {
        let Credentials { access_key, signature, signed, from } = credentials;
        if access_key.is_empty() {
            return deny("username cannot be null: the request has no access key");
        }
        let Some(user) = user else {
            return deny(format!("User:{} is not found", user::quoted(access_key)));
        };
        if user.status == UserStatus::Disable {
            return deny(format!("User:{} is disabled", user.name));
        }
        // `verify` compares in constant time.
        if self.checks_signatures
            && hmac::verify(&key(user.password.reveal()), &signed.concat(), signature).is_err()
        {
            return deny(format!("check signature failed; is this User:{}'s secret?", user.name));
        }
        Ok(Identity { user, from: from.to_canonical(), gate: self })
    }
}

/// The sender of one request.
pub struct Identity {
    user: Arc<User>,
    from: IpAddr,
    gate: Gate,
}

impl Identity {
    pub fn is_super(&self) -> bool {
        self.user.kind == UserType::Super
    }

    /// Only a super user who has proved to be one.
    pub fn may_see_passwords(&self) -> bool {
        self.is_super() && self.gate.checks_signatures
    }

    pub fn is_bound_by_policies(&self) -> bool {
        self.gate.checks_policies && !self.is_super()
    }

    /// Succeeds if every need is met.
    pub fn check(&self, needs: &[Need]) -> Result<()> {
        if !self.is_bound_by_policies() {
            return Ok(());
        }
        let (name, from) = (&self.user.name, self.from);
        for need in needs {
            let Need::AnyOf { resource, actions } = need else {
                return deny(format!("User:{name} has no permission: this is for super users"));
            };
            let why = match policy::decide(&self.user.rules, resource, actions, from) {
                Some(Decision::Allow) => continue,
                Some(Decision::Deny) => "the decision is deny",
                None => "no matched policies",
            };
            return deny(format!(
                "User:{name} has no permission to access {} from {from}, {why}; it needs one of \
                 {actions:?}",
                user::quoted(resource)
            ));
        }
        Ok(())
    }
}

/// The one of `choices` that is called `word`, in any case.
fn choose<T: Copy + std::fmt::Debug>(what: &str, word: &str, choices: &[T]) -> Result<T> {
    match choices.iter().find(|choice| format!("{choice:?}").eq_ignore_ascii_case(word.trim())) {
        Some(choice) => Ok(*choice),
        None => deny(format!("{what} must be one of {choices:?}, not {word:?}")),
    }
}

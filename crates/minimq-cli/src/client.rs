//! Finding a running cluster, and calling its HTTP API. Proxy variables are never read.

use std::env;
use std::fs;
use std::iter::successors;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use clap::Args;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{ACCEPT_LANGUAGE, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use minimq_config::DEFAULT_DATA_DIR;
use minimq_control::types::{Error, ErrorKind, Finding};
use minimq_text::{Language, text};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;

use crate::Failure;

/// The ready file that a running cluster keeps in its data directory.
pub const RUNNING_FILE: &str = "running.json";

const DEFAULT_URL: &str = "http://127.0.0.1:9877";
const GREETING_PATIENCE: Duration = Duration::from_secs(10);
/// A connection that has been idle for longer may have been closed unnoticed.
const REUSE_WITHIN: Duration = Duration::from_secs(1);

pub type Body = UnsyncBoxBody<Bytes, std::io::Error>;
type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Args)]
pub struct Target {
    /// The cluster's HTTP address [default: the one running in this directory, or else port 9877]
    #[arg(long, env = "MINIMQ_URL", global = true, help_heading = "Cluster")]
    url: Option<String>,
    /// The token that the cluster was started with
    #[arg(long, env = "MINIMQ_TOKEN", hide_env_values = true)]
    #[arg(global = true, help_heading = "Cluster")]
    token: Option<String>,
}

/// The part of a ready file that matters here.
#[derive(Serialize, Deserialize)]
pub struct Location {
    pub http: String,
    token: Option<String>,
}

impl Location {
    pub fn of(cluster: &minimq::Cluster) -> Self {
        let http = format!("http://{}", cluster.http_addr());
        Self { http, token: cluster.http_token().map(String::from) }
    }
}

pub struct Client {
    /// `host:port`.
    address: String,
    authorization: Option<HeaderValue>,
    http: legacy::Client<HttpConnector, Body>,
    last_failure: parking_lot::Mutex<Option<ErrorKind>>,
}

impl Target {
    /// Fails unless a minimq answers.
    pub async fn connect(&self) -> Result<Client, Failure> {
        let given = |value: &Option<String>| value.clone().filter(|text| !text.is_empty());
        let found = match given(&self.url) {
            Some(http) => Location { http, token: None },
            None => discover()?,
        };
        Client::connect(Location { token: given(&self.token).or(found.token), ..found }).await
    }
}

impl Client {
    pub async fn connect(location: Location) -> Result<Self, Failure> {
        let authorization = (location.token)
            .map(|token| HeaderValue::try_from(format!("Bearer {token}")))
            .transpose()
            .map_err(|_| text!("the token contains a control character"))?;
        let address = address_of(&location.http)?;
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let http = legacy::Client::builder(TokioExecutor::new())
            .pool_idle_timeout(REUSE_WITHIN)
            .build(connector);
        let client = Self { address, authorization, http, last_failure: None.into() };
        client.greet().await?;
        Ok(client)
    }

    pub async fn is_listening(&self) -> bool {
        TcpStream::connect(&self.address).await.is_ok()
    }

    pub fn is_at(&self, location: &Location) -> bool {
        address_of(&location.http).is_ok_and(|address| address == self.address)
    }

    /// The doctor's. With `clear`, it first forgets those that it has.
    pub async fn findings(&self, clear: bool) -> Result<Vec<Finding>, Failure> {
        if clear {
            self.delete("/api/doctor").await?;
        }
        self.get("/api/doctor", &()).await
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
    ) -> Result<T, Failure> {
        let query = serde_urlencoded::to_string(query).map_err(|error| error.to_string())?;
        decode(&self.request(Method::GET, &format!("{path}?{query}"), Bytes::new()).await?)
    }

    /// An answer without a body is read as `()`.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Failure> {
        let body = serde_json::to_vec(body).map_err(|error| error.to_string())?;
        decode(&self.request(Method::POST, path, body.into()).await?)
    }

    pub async fn post_empty(&self, path: &str) -> Result<(), Failure> {
        self.request(Method::POST, path, Bytes::new()).await.map(drop)
    }

    pub async fn delete(&self, path: &str) -> Result<(), Failure> {
        self.request(Method::DELETE, path, Bytes::new()).await.map(drop)
    }

    /// The body of a successful answer, or else the cluster's own words.
    pub async fn request(&self, method: Method, path: &str, body: Bytes) -> Result<Bytes, Failure> {
        let exchanged = self.exchange(method, path, body).await;
        let (status, answer) = exchanged.map_err(|cause| self.lost(cause))?;
        if status.is_success() { Ok(answer) } else { Err(self.refusal(status, &answer)) }
    }

    /// Like [`Self::request`], for bodies that pass a piece at a time.
    pub async fn stream(
        &self,
        method: Method,
        path: &str,
        body: Body,
    ) -> Result<Incoming, Failure> {
        let response = self.send(method, path, body).await.map_err(|error| self.lost(error))?;
        let (status, answer) = (response.status(), response.into_body());
        if status.is_success() {
            return Ok(answer);
        }
        Err(self
            .refusal(status, &answer.collect().await.map_err(|error| self.lost(error))?.to_bytes()))
    }

    pub fn last_failure(&self) -> Option<ErrorKind> {
        *self.last_failure.lock()
    }

    pub fn lost(&self, cause: impl std::fmt::Display) -> Failure {
        *self.last_failure.lock() = Some(ErrorKind::Io);
        text!("lost the cluster at http://{}: {cause}", self.address)
    }

    fn refusal(&self, status: StatusCode, answer: &[u8]) -> Failure {
        let error = serde_json::from_slice::<Error>(answer);
        *self.last_failure.lock() = Some(error.as_ref().map_or(ErrorKind::Io, |error| error.kind));
        match error {
            _ if status == StatusCode::UNAUTHORIZED => {
                text!("the cluster wants its token; give it with --token or MINIMQ_TOKEN").into()
            }
            Ok(error) => error.message,
            Err(_) => text!("http://{} answered {status}", self.address),
        }
    }

    async fn greet(&self) -> Result<(), Failure> {
        let url = format!("http://{}", self.address);
        let greeting = self.exchange(Method::GET, "/healthz", Bytes::new());
        match tokio::time::timeout(GREETING_PATIENCE, greeting).await {
            Ok(Ok((StatusCode::OK, body))) if body.trim_ascii() == b"ok" => Ok(()),
            // One that has lost its data directory can still save a snapshot.
            Ok(Ok((StatusCode::SERVICE_UNAVAILABLE, body))) if decode::<Error>(&body).is_ok() => {
                Ok(())
            }
            Ok(Err(cause)) if cause.is::<std::io::Error>() => Err(text!(
                "no cluster is running at {url}: {cause}\n\
                 Start one with `minimq up`, or name another with --url or MINIMQ_URL."
            )),
            Ok(_) => Err(text!(
                "{url} is not minimq's HTTP port\nUse the address that `minimq up` prints as HTTP."
            )),
            Err(_) => Err(text!("{url} did not answer in {GREETING_PATIENCE:?}")),
        }
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> Result<(StatusCode, Bytes), Cause> {
        let body = Full::new(body).map_err(|never| match never {}).boxed_unsync();
        let response = self.send(method, path, body).await?;
        Ok((response.status(), response.into_body().collect().await?.to_bytes()))
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Body,
    ) -> Result<Response<Incoming>, Cause> {
        let mut request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        request = request.header(CONTENT_TYPE, "application/json");
        request = request.header(ACCEPT_LANGUAGE, Language::current().tag());
        if let Some(token) = self.authorization.as_ref().filter(|_| path.starts_with("/api/")) {
            request = request.header(AUTHORIZATION, token);
        }
        self.http.request(request.body(body)?).await.map_err(|error| {
            // The library's own words name only the step that failed.
            let causes = successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
            let root = causes.last().map(ToString::to_string).unwrap_or_default();
            if error.is_connect() { std::io::Error::other(root).into() } else { root.into() }
        })
    }
}

/// A name as one part of a path.
pub fn segment(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

pub fn decode<T: DeserializeOwned>(answer: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(if answer.is_empty() { b"null" } else { answer }).map_err(|error| {
        text!("cannot read the cluster's answer, which may be of another version: {error}")
    })
}

fn discover() -> Result<Location, Failure> {
    if let Some(path) = env::var_os("MINIMQ_READY_FILE").filter(|path| !path.is_empty()) {
        let name = path.display();
        return read_ready_file(path.as_ref())
            .map_err(|cause| text!("no cluster is ready at MINIMQ_READY_FILE, {name}: {cause}"));
    }
    let here = env::current_dir().ok().and_then(|dir| running_cluster(&dir));
    let here = here.or_else(|| read_ready_file(&crate::home::ready_file_of_broker()?).ok());
    Ok(here.unwrap_or(Location { http: DEFAULT_URL.into(), token: None }))
}

fn read_ready_file(path: &Path) -> Result<Location, Cause> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

/// The cluster whose data is in `dir`, or in the nearest directory above that has one.
fn running_cluster(dir: &Path) -> Option<Location> {
    dir.ancestors().map(|dir| dir.join(DEFAULT_DATA_DIR)).find_map(|data| {
        let location = read_ready_file(&data.join(RUNNING_FILE)).ok()?;
        // A cluster that was killed leaves the file behind, and another may have its port by now.
        minimq_disk::is_locked(&data.join("lock")).then_some(location)
    })
}

/// `host:port` of a URL, which may lack its scheme.
fn address_of(url: &str) -> Result<String, Failure> {
    let wrong = || text!("{url:?} is not an address such as {DEFAULT_URL}");
    let uri: Uri = url.parse().map_err(|_| wrong())?;
    let is_plain = matches!(uri.scheme_str(), None | Some("http")) && uri.path().len() <= 1;
    match uri.authority().filter(|_| is_plain) {
        Some(host) if host.port().is_some() => Ok(host.to_string()),
        Some(host) if host.as_str() == host.host() && uri.scheme().is_some() => {
            Ok(format!("{host}:80"))
        }
        _ => Err(wrong()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_lack_its_scheme_or_its_port() {
        assert_eq!(address_of("http://localhost:1/").unwrap(), "localhost:1");
        assert_eq!(address_of("[::1]:1").unwrap(), "[::1]:1");
        assert_eq!(address_of("http://mq").unwrap(), "mq:80");
        for wrong in ["9877", "https://mq:1", "http://mq:99999", "http://mq:1/api", "a b"] {
            assert!(address_of(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn the_file_of_a_cluster_counts_only_while_that_holds_its_lock() {
        let dir = tempfile::tempdir().unwrap();
        let data = dir.path().join(DEFAULT_DATA_DIR);
        fs::create_dir(&data).unwrap();
        fs::write(data.join(RUNNING_FILE), r#"{"http":"here"}"#).unwrap();
        let lock = fs::File::create(data.join("lock")).unwrap();
        assert!(running_cluster(dir.path()).is_none_or(|found| found.http != "here"));
        lock.lock().unwrap();
        assert_eq!(running_cluster(&dir.path().join("below")).unwrap().http, "here");
    }
}

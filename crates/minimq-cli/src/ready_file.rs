//! The file that tells a script that a cluster is ready, and where.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use minimq::Cluster;
use minimq_disk::Draft;
use serde_json::json;

use crate::Failure;

/// Removed when dropped, so that it never names a cluster that has stopped cleanly.
pub struct ReadyFile {
    path: PathBuf,
    text: String,
}

impl ReadyFile {
    pub fn write(path: PathBuf, cluster: &Cluster) -> Result<Self, Failure> {
        match Self::write_whole(&path, cluster) {
            Ok(text) => Ok(Self { path, text }),
            Err(error) => Err(format!(
                "cannot write {}: {error}; choose another --ready-file",
                path.display()
            )),
        }
    }

    /// Whoever finds the file finds it whole.
    fn write_whole(path: &Path, cluster: &Cluster) -> io::Result<String> {
        let brokers = cluster
            .broker_addrs()
            .map(|(name, address)| json!({ "name": name, "address": address }));
        let mut content = json!({
            "namesrv": cluster.namesrv_addr(),
            "brokers": brokers.collect::<Vec<_>>(),
            "grpc": cluster.grpc_addr(),
            "http": format!("http://{}", cluster.http_addr()),
        });
        if let Some(token) = cluster.http_token() {
            content["token"] = token.into();
        }
        let text = format!("{content}\n");
        let mut draft =
            Draft::of(path, if cluster.http_token().is_some() { 0o600 } else { 0o666 })?;
        draft.file().write_all(text.as_bytes())?;
        draft.publish()?;
        Ok(text)
    }
}

impl Drop for ReadyFile {
    fn drop(&mut self) {
        // By now it may be another cluster's.
        if fs::read(&self.path).is_ok_and(|found| found == self.text.as_bytes()) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

//! The file that tells a script that a cluster is ready, and where.

use std::path::PathBuf;
use std::{fs, io};

use minimq::Cluster;
use serde_json::json;

/// Removed when dropped, so that it never names a cluster that has stopped cleanly.
pub struct ReadyFile(PathBuf);

impl ReadyFile {
    /// Whoever finds the file finds it whole.
    pub fn write(path: PathBuf, cluster: &Cluster) -> io::Result<Self> {
        let brokers = cluster
            .broker_addrs()
            .map(|(name, address)| json!({ "name": name, "address": address }));
        let content = json!({
            "namesrv": cluster.namesrv_addr(),
            "brokers": brokers.collect::<Vec<_>>(),
            "grpc": cluster.grpc_addr(),
            "http": format!("http://{}", cluster.http_addr()),
        });
        let mut draft = path.clone().into_os_string();
        draft.push(format!(".{}.new", std::process::id()));
        fs::write(&draft, format!("{content}\n"))?;
        fs::rename(&draft, &path).inspect_err(|_| drop(fs::remove_file(&draft)))?;
        Ok(Self(path))
    }
}

impl Drop for ReadyFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

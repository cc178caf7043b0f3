//! The file that tells a script that a cluster is ready, and where.

use std::io::Write;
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
        let mut content = json!({
            "namesrv": cluster.namesrv_addr(),
            "brokers": brokers.collect::<Vec<_>>(),
            "grpc": cluster.grpc_addr(),
            "http": format!("http://{}", cluster.http_addr()),
        });
        if let Some(token) = cluster.http_token() {
            content["token"] = token.into();
        }
        let mut draft = path.clone().into_os_string();
        draft.push(format!(".{}.new", std::process::id()));
        let mut options = fs::File::options();
        #[cfg(unix)]
        if cluster.http_token().is_some() {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        // A container's process has the same id each time, so a killed one may have left this.
        let _ = fs::remove_file(&draft);
        let text = format!("{content}\n");
        options.write(true).create_new(true).open(&draft)?.write_all(text.as_bytes())?;
        fs::rename(&draft, &path).inspect_err(|_| drop(fs::remove_file(&draft)))?;
        Ok(Self(path))
    }
}

impl Drop for ReadyFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

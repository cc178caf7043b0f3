//! The thread that a cluster runs on.

use std::io;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

/// A tokio runtime that may be dropped anywhere, also inside another one. Dropping it ends every
/// task, and so closes every socket.
pub(crate) struct OwnRuntime {
    runtime: Option<Runtime>,
    pub handle: Handle,
    /// Tasks that have been told to stop, and need a moment for it.
    pub farewells: Vec<JoinHandle<()>>,
}

impl OwnRuntime {
    pub fn start() -> io::Result<Self> {
        // A broker is behind one lock, so more workers would add only wake-ups between threads.
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("minimq")
            .on_thread_start(minimq_broker::claim_thread)
            .enable_all()
            .build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime), farewells: Vec::new() })
    }

    pub fn stop(&mut self) {
        let Some(runtime) = self.runtime.take() else { return };
        let farewells = std::mem::take(&mut self.farewells);
        // Tokio refuses to wait for one runtime on a thread of another.
        std::thread::scope(|scope| {
            scope
                .spawn(move || farewells.into_iter().for_each(|task| drop(runtime.block_on(task))));
        });
    }
}

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        self.stop();
    }
}

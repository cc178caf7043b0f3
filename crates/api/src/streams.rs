//! Bodies that pass between a connection and a thread that may block, a piece at a time.

use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;

use crate::work::charge_of;

const PIECE_BYTES: usize = 64 << 10;
/// A body that stands still for so long has failed, and lets go of its thread.
const PATIENCE: Duration = Duration::from_secs(60);

/// Has `write` make the body, no faster than the client reads it.
pub(crate) fn written_by(
    write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
) -> Body {
    let ((pieces, mut made), (sender, receiver)) = (mpsc::channel(1), mpsc::channel(1));
    tokio::spawn(async move {
        while let Some(piece) = made.recv().await
            && sender.send_timeout(piece, PATIENCE).await.is_ok()
        {}
    });
    tokio::task::spawn_blocking(move || {
        let mut output = BufWriter::with_capacity(PIECE_BYTES, Outgoing(pieces));
        if let Err(error) = write(&mut output).and_then(|()| output.flush()) {
            let _ = output.into_parts().0.0.blocking_send(Err(error));
        }
    });
    Body::from_stream(ReceiverStream::new(receiver))
}

struct Outgoing(mpsc::Sender<io::Result<Bytes>>);

impl Write for Outgoing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A request's body, for a thread that may block.
pub(crate) struct Incoming {
    pieces: mpsc::Receiver<io::Result<Bytes>>,
    piece: Bytes,
}

impl Incoming {
    pub fn new(request: Request) -> Self {
        let (charge, body) = (charge_of(request.extensions()), request.into_body());
        let (sender, pieces) = mpsc::channel(2);
        tokio::spawn(async move {
            let mut body = std::pin::pin!(body.into_data_stream().timeout(PATIENCE));
            while let Some(piece) = body.next().await {
                let piece =
                    piece.map_err(io::Error::from).and_then(|read| read.map_err(io::Error::other));
                // The earlier pieces have been used up.
                charge.set(piece.as_ref().map_or(0, Bytes::len));
                let is_last = piece.is_err();
                if sender.send(piece).await.is_err() || is_last {
                    break;
                }
            }
        });
        Self { pieces, piece: Bytes::new() }
    }
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() {
            let Some(piece) = self.pieces.blocking_recv() else { return Ok(0) };
            self.piece = piece?;
        }
        let taken = self.piece.split_to(buffer.len().min(self.piece.len()));
        buffer[..taken.len()].copy_from_slice(&taken);
        Ok(taken.len())
    }
}

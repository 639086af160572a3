//! Lends checkpoints to `saltern backup`. The daemon only reads: it is the client that writes the copy.
//!
//! A checkpoint lasts as long as the reply to the request that opened it, whose lines of JSON list its pieces. A piece
//! is fetched by its place in that list, so no name from outside ever reaches the disk.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::HeaderValue;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};

use super::reply::{self, Failure, Reply};
use super::{Request, blocking};
use crate::base::piece::{PIECE_BYTES, Piece, sha256};
use crate::base::time::to_rfc3339;
use crate::store::{self, Checkpoint, CheckpointFile};

const AT_ONCE: usize = 2;
/// A checkpoint keeps replaced files on disk, so it is taken from a client that has fetched nothing for this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(900);
/// An empty line this often keeps proxies from closing the reply.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// By the name of a file and an offset in it.
type Digests = HashMap<(String, u64), String>;

pub struct Checkpoints {
    seats: Arc<Semaphore>,
    lent: Mutex<HashMap<String, Weak<Loan>>>,
    /// Of the store files in the last checkpoint, so that the next need not read them again.
    digests: Mutex<Arc<Digests>>,
}

impl Default for Checkpoints {
    fn default() -> Checkpoints {
        Checkpoints { seats: Semaphore::new(AT_ONCE).into(), lent: Mutex::default(), digests: Mutex::default() }
    }
}

struct Loan {
    checkpoint: Checkpoint,
    /// Each as the index of its file and its offset there. An empty file has one too.
    pieces: Vec<(usize, u64)>,
    progress: Notify,
    _seat: OwnedSemaphorePermit,
}

impl Loan {
    fn new(checkpoint: Checkpoint, seat: OwnedSemaphorePermit) -> Loan {
        let cut = |(index, file): (usize, &CheckpointFile)| {
            (0..file.size.max(1)).step_by(PIECE_BYTES).map(move |offset| (index, offset))
        };
        let pieces = checkpoint.files().iter().enumerate().flat_map(cut).collect();
        Loan { checkpoint, pieces, progress: Notify::new(), _seat: seat }
    }

    async fn read<T: Send + 'static>(
        self: Arc<Self>,
        (file, offset): (usize, u64),
        then: fn(Vec<u8>) -> T,
    ) -> Result<T, Failure> {
        let read = move || -> store::Result<T> {
            self.progress.notify_one();
            self.checkpoint.read(&self.checkpoint.files()[file], offset, PIECE_BYTES).map(then)
        };
        Ok(blocking(read).await??)
    }

    async fn stalled(&self) {
        while tokio::time::timeout(STALL_TIMEOUT, self.progress.notified()).await.is_ok() {}
    }
}

pub async fn open(mut request: Request) -> Result<Reply, Failure> {
    request.parameters().await?.finish()?;
    let (api, stop) = (request.api.clone(), request.stop.clone());
    let seat = api.checkpoints.seats.clone().try_acquire_owned();
    let seat = seat.map_err(|_| Failure::unavailable(format!("{AT_ONCE} backups are running already")))?;
    let (store, id) = (api.database().store.clone(), format!("{:032x}", fastrand::u128(..)));
    let time = to_rfc3339(store.time().now());
    let loan = Arc::new(blocking(move || store.checkpoint().map(|it| Loan::new(it, seat))).await??);
    api.checkpoints.lent.lock().insert(id.clone(), Arc::downgrade(&loan));

    let damage = loan.checkpoint.damage.first();
    let heading = json!({ "checkpoint": id, "time": time, "pieces": loan.pieces.len(), "damage": damage });
    let (lines, mut queue) = mpsc::channel(64);
    // A task of its own, since nobody polls a reply that its client has stopped reading.
    tokio::spawn(async move {
        tokio::select! {
            _ = describe(&api.checkpoints, &loan, heading, &lines) => {}
            () = lines.closed() => {}
            () = loan.stalled() => tracing::warn!("a backup has stalled, and its checkpoint is released"),
            () = stop.cancelled() => {}
        }
        api.checkpoints.lent.lock().remove(&id);
        let _ = blocking(move || drop(loan)).await;
    });
    let frame = |line: String| Ok(Frame::data(line.into()));
    let frames = stream::poll_fn(move |context| queue.poll_recv(context).map(|line| line.map(frame)));
    let mut reply = reply::with_body(StatusCode::OK, "application/x-ndjson", StreamBody::new(frames).boxed_unsync());
    reply.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    Ok(reply)
}

/// Lists the pieces, and then keeps the reply alive. It ends only on a failure.
async fn describe(
    checkpoints: &Checkpoints,
    loan: &Arc<Loan>,
    heading: serde_json::Value,
    lines: &mpsc::Sender<String>,
) -> Option<Infallible> {
    let send = async |line: serde_json::Value| lines.send(format!("{line}\n")).await.ok();
    send(heading).await?;
    let (known, mut digests) = (checkpoints.digests.lock().clone(), Digests::new());
    for &(index, offset) in &loan.pieces {
        let file = &loan.checkpoint.files()[index];
        let digest = match known.get(&(file.name.clone(), offset)) {
            Some(digest) => Ok(digest.clone()),
            None => loan.clone().read((index, offset), |bytes| sha256(&bytes)).await,
        };
        let sha256 = match digest {
            Ok(digest) => digest,
            Err(failure) => return send(json!({ "error": failure.message })).await.and(None),
        };
        digests.extend(file.is_immutable().then(|| ((file.name.clone(), offset), sha256.clone())));
        let bytes = (file.size - offset).min(PIECE_BYTES as u64);
        send(json!(Piece { file: file.name.clone(), offset, bytes, sha256 })).await?;
    }
    *checkpoints.digests.lock() = Arc::new(digests);
    loop {
        tokio::time::sleep(KEEP_ALIVE).await;
        lines.send("\n".into()).await.ok()?;
    }
}

pub async fn piece(request: Request) -> Result<Reply, Failure> {
    let mut parameters = request.url_parameters();
    let id = parameters.take_text("checkpoint")?.unwrap_or_default();
    let index = parameters.take("piece", |text| text.parse::<usize>().map_err(|_| "expected a whole number".into()))?;
    parameters.finish()?;
    let loan = request.api.checkpoints.lent.lock().get(&id).and_then(Weak::upgrade);
    let not_found = |why| Failure::new(StatusCode::NOT_FOUND, why);
    let loan = loan.ok_or_else(|| not_found("there is no such checkpoint, or it has been released"))?;
    let piece = index.and_then(|index| loan.pieces.get(index).copied());
    let piece = piece.ok_or_else(|| not_found("the checkpoint has no such piece"))?;
    Ok(reply::with_body(StatusCode::OK, "application/octet-stream", loan.read(piece, reply::whole).await?))
}

//! A scan whose replies end at any cell, and the streaming of one such reply.

use std::io;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::cell_set::CellSetWriter;
use super::media::Media;
use super::{Api, Request, Result};
use crate::query::filter::Filter;
use crate::query::rows::{Cell, Page, ScanSpec, Scanner};
use crate::serve::http::reply::{self, Failure, Reply};
use crate::serve::http::running::Seat;
use crate::serve::listener::Lease;

/// A wider row is read in pieces, so that one of any width can be sent.
const PIECE_CELLS: usize = 10_000;

pub struct Cursor {
    /// `None` once rows have been lost for want of memory.
    scanner: Option<Scanner>,
    /// The page of which only a part has been sent, and the row and cell that come next.
    page: Option<(Page, usize, usize)>,
    lease: Lease,
    /// The most cells that a row has had. It tells how many rows to read for a number of cells.
    widest: Option<usize>,
}

/// What is left of one reply.
#[derive(Clone, Copy)]
pub struct Quota {
    pub rows: usize,
    pub cells: usize,
}

impl Quota {
    pub const ALL: Quota = Quota { rows: usize::MAX, cells: usize::MAX };
}

impl Cursor {
    pub fn open(request: &Request, mut spec: ScanSpec) -> Result<Arc<Mutex<Cursor>>> {
        spec.batch = Some(PIECE_CELLS).filter(|_| !spec.selection.filter.as_ref().is_some_and(Filter::decides_per_row));
        let Api { rows, scanner_room, .. } = &*request.api;
        let (scanner, lease) = (Some(rows.scanner(&request.table, &spec)?), scanner_room.empty_lease());
        Ok(Arc::new(Cursor { scanner, page: None, lease, widest: None }.into()))
    }

    /// Offers cells to `take` until it declines one, or to the end of a page. Says whether the latter stopped it.
    pub async fn offer(&mut self, wanted: Quota, mut take: impl FnMut(&[u8], Cell) -> bool) -> Result<bool> {
        let (page, first_row, mut first_cell) = match self.page.take() {
            Some(begun) => begun,
            None => (self.next_page(wanted).await?, 0, 0),
        };
        self.lease.resize(0);
        let declined = page.rows().enumerate().skip(first_row).find_map(|(index, row)| {
            self.widest = self.widest.max(Some(row.cells().len()));
            let mut cells = row.cells().enumerate().skip(std::mem::take(&mut first_cell));
            cells.find(|(_, cell)| !take(row.key, *cell)).map(|(cell, _)| (index, cell))
        });
        let Some((row, cell)) = declined else { return Ok(!page.is_empty()) };
        if self.lease.resize(page.bytes()) {
            self.page = Some((page, row, cell));
        } else {
            self.scanner = None;
        }
        Ok(false)
    }

    async fn next_page(&mut self, wanted: Quota) -> Result<Page> {
        // If the wait is given up, the page is lost, and so the scanner must be too.
        let scanner = self.scanner.take().ok_or_else(|| {
            Failure::new(StatusCode::GONE, "the scanner was interrupted or ran out of memory; open another")
        })?;
        let rows = wanted.rows.min(self.widest.map_or(1, |widest| wanted.cells.div_ceil(widest)));
        let page = scanner.next(rows).await;
        self.scanner = Some(scanner);
        Ok(page?)
    }
}

struct Sending {
    cursor: OwnedMutexGuard<Cursor>,
    quota: Quota,
    writer: CellSetWriter,
    is_finished: bool,
    _seat: Seat,
}

impl Sending {
    async fn next_chunk(&mut self) -> Result<Vec<u8>> {
        let Sending { cursor, quota, writer, .. } = self;
        let wanted = *quota;
        let take = |key: &[u8], cell: Cell| {
            let rows = quota.rows.checked_sub(usize::from(!writer.is_in_row(key)));
            let Some((rows, cells)) = rows.zip(quota.cells.checked_sub(1)) else { return false };
            *quota = Quota { rows, cells };
            writer.cell(key, cell);
            true
        };
        self.is_finished = !cursor.offer(wanted, take).await? || self.quota.cells == 0;
        Ok(if self.is_finished { self.writer.finish() } else { self.writer.take() })
    }
}

/// `None` if no cell is left. A failure after the first chunk breaks the connection, so the reply never looks whole.
pub async fn send(api: &Api, cursor: Arc<Mutex<Cursor>>, quota: Quota) -> Result<Option<Reply>> {
    let (cursor, _seat) = (cursor.lock_owned().await, api.queries.seat().await?);
    let mut sending = Sending { cursor, quota, writer: CellSetWriter::new(), is_finished: false, _seat };
    let first = sending.next_chunk().await?;
    if sending.writer.is_empty() {
        return Ok(None);
    }
    let rest = stream::try_unfold(sending, |mut sending| async {
        if sending.is_finished {
            return Ok(None);
        }
        let chunk = sending.next_chunk().await.map_err(|failure| io::Error::other(failure.message))?;
        Ok::<_, io::Error>(Some((chunk, sending)))
    });
    let frames = stream::iter([Ok(first)]).chain(rest).map(|chunk| chunk.map(|chunk| Frame::data(chunk.into())));
    Ok(Some(reply::with_body(StatusCode::OK, Media::Json.name(), StreamBody::new(frames).boxed_unsync())))
}

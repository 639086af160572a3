//! Reads into a buffer that belongs to the thread and not to the connection, so that an idle one costs no memory and a
//! busy one is decoded while its bytes are still in the processor's cache.

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::task::ready;

use tokio::io::{AsyncRead, ReadBuf};

use crate::base::limits::KIB;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 256 * KIB]);
}

/// Waits for bytes and passes them to `take`; none means the end of the stream. It is safe to cancel.
pub async fn read_with<T>(stream: &mut (impl AsyncRead + Unpin), mut take: impl FnMut(&[u8]) -> T) -> io::Result<T> {
    std::future::poll_fn(|context| {
        BUFFER.with_borrow_mut(|buffer| {
            let mut buffer = ReadBuf::new(buffer);
            ready!(Pin::new(&mut *stream).poll_read(context, &mut buffer))?;
            Ok(take(buffer.filled())).into()
        })
    })
    .await
}

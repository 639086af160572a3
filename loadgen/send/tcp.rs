//! Line protocol over TCP. It has no replies: the only acknowledgement is a clean close that follows our half-close.
//! So a connection is closed and replaced every so often.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::{Batch, Feed};
use crate::options::Options;

pub fn send(feed: &mut Feed, options: &Options) -> Result<()> {
    let mut lines = Vec::new();
    loop {
        let mut stream = connect(options)?;
        let opened = Instant::now();
        let mut last = None;
        while last.is_none() || opened.elapsed() < options.close_every {
            let Some(batch) = feed.next_lines(&mut lines) else {
                return close(stream, feed, last);
            };
            stream.write_all(&lines)?;
            last = Some(batch);
        }
        close(stream, feed, last)?;
    }
}

fn connect(options: &Options) -> Result<TcpStream> {
    let stream = TcpStream::connect(&options.line)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(options.timeout))?;
    stream.set_write_timeout(Some(options.timeout))?;
    Ok(stream)
}

fn close(mut stream: TcpStream, feed: &mut Feed, last: Option<Batch>) -> Result<()> {
    stream.shutdown(Shutdown::Write)?;
    let replied = stream.read(&mut [0]).context("waiting for the close")?;
    ensure!(replied == 0, "it replied, which a listener for line protocol never does");
    if let Some(batch) = last {
        feed.acknowledge(batch, Instant::now());
    }
    Ok(())
}

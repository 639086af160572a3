//! Sends a file of line protocol with `sendfile`, which leaves the sender almost nothing to do.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::process::PATIENCE;

const HTTP_CONNECTIONS: usize = 4;
const BODY_BYTES: u64 = 2 << 20;
const MAX_LINE_BYTES: usize = 1024;

pub fn connect(address: SocketAddr) -> Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    Ok(stream)
}

/// Runs each job on a thread of its own, and gives the first one's failure if there is any.
pub fn in_parallel(jobs: impl Iterator<Item = impl FnOnce() -> Result<()> + Send>) -> Result<()> {
    thread::scope(|scope| {
        let threads: Vec<_> = jobs.map(|job| scope.spawn(job)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| anyhow!("a sender panicked"))?)
    })
}

/// Sends all of it on one connection, and waits for the server to close.
pub fn over_tcp(file: &File, address: SocketAddr) -> Result<()> {
    let mut stream = connect(address)?;
    send_range(&stream, file, 0..file.metadata()?.len())?;
    stream.shutdown(Shutdown::Write)?;
    ensure!(stream.read(&mut [0])? == 0, "the server replied to line protocol");
    Ok(())
}

/// The connections take the bodies in the file's order, so each series arrives roughly in the order of its times.
pub fn over_http(file: &File, address: SocketAddr, path: &str) -> Result<()> {
    let (bodies, next) = (bodies(file)?, AtomicUsize::new(0));
    let post_bodies = || {
        let stream = connect(address)?;
        let mut replies = BufReader::new(&stream);
        while let Some(body) = bodies.get(next.fetch_add(1, Ordering::Relaxed)) {
            let length = body.end - body.start;
            let head = format!("POST {path} HTTP/1.1\r\nHost: {address}\r\nContent-Length: {length}\r\n\r\n");
            (&stream).write_all(head.as_bytes())?;
            send_range(&stream, file, body.clone())?;
            expect_no_content(&mut replies)?;
        }
        Ok(())
    };
    in_parallel(std::iter::repeat_n(post_bodies, HTTP_CONNECTIONS))
}

/// Cuts the file into as many whole lines as fit in a body.
fn bodies(file: &File) -> Result<Vec<Range<u64>>> {
    let (mut bodies, mut start, length) = (Vec::new(), 0, file.metadata()?.len());
    while length - start > BODY_BYTES {
        let (mut tail, tail_start) = ([0; MAX_LINE_BYTES], start + BODY_BYTES - MAX_LINE_BYTES as u64);
        file.read_exact_at(&mut tail, tail_start)?;
        let end = tail_start + memchr::memrchr(b'\n', &tail).context("a line is too long")? as u64 + 1;
        bodies.push(start..end);
        start = end;
    }
    bodies.push(start..length);
    Ok(bodies)
}

fn send_range(stream: &TcpStream, file: &File, Range { start: mut offset, end }: Range<u64>) -> Result<()> {
    while offset < end {
        let rest = (end - offset) as usize;
        ensure!(rustix::fs::sendfile(stream, file, Some(&mut offset), rest)? > 0, "the input was cut short");
    }
    Ok(())
}

/// Every system answers a good write with 204, which has no body.
fn expect_no_content(replies: &mut impl BufRead) -> Result<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        ensure!(replies.read_line(&mut head)? > 0, "the server closed the connection");
    }
    if head.starts_with("HTTP/1.1 204") {
        return Ok(());
    }
    let reason: String = String::from_utf8_lossy(replies.fill_buf()?).chars().take(120).collect();
    bail!("{}: {reason}", head.lines().next().unwrap_or_default())
}

//! An HTTP client that does almost nothing, for timing answers that take less than a general client spends on one.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Context, Result, ensure};

use crate::sender::connect;

/// One request, on a connection that stays open.
pub struct Client {
    stream: BufReader<TcpStream>,
    request: Vec<u8>,
    line: String,
}

impl Client {
    pub fn new(address: SocketAddr, path: &str, query: &[(&str, String)]) -> Result<Client> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let request = format!("GET {path}?{query} HTTP/1.1\r\nHost: {address}\r\n\r\n").into_bytes();
        Ok(Client { stream: BufReader::with_capacity(1 << 18, connect(address)?), request, line: String::new() })
    }

    /// Sends the request, and passes the body to `take` piece by piece.
    pub fn ask(&mut self, mut take: impl FnMut(&[u8])) -> Result<()> {
        self.stream.get_ref().write_all(&self.request)?;
        let (is_success, mut length) = (self.read_line()?.starts_with("HTTP/1.1 200"), None);
        while let Some((name, value)) = self.read_line()?.split_once(':') {
            if name.eq_ignore_ascii_case("content-length") {
                length = Some(value.trim().parse()?);
            }
        }
        let mut refusal = Vec::new();
        let mut take = |bytes: &[u8]| if is_success { take(bytes) } else { refusal.extend_from_slice(bytes) };
        match length {
            Some(length) => self.read_bytes(length, &mut take)?,
            None => self.read_chunks(&mut take)?,
        }
        ensure!(is_success, "refused: {}", String::from_utf8_lossy(&refusal).trim());
        Ok(())
    }

    fn read_chunks(&mut self, take: &mut impl FnMut(&[u8])) -> Result<()> {
        loop {
            let length = usize::from_str_radix(self.read_line()?, 16).context("a chunk has no length")?;
            self.read_bytes(length, take)?;
            self.read_line()?;
            if length == 0 {
                return Ok(());
            }
        }
    }

    fn read_line(&mut self) -> Result<&str> {
        self.line.clear();
        ensure!(self.stream.read_line(&mut self.line)? > 0, "the server closed the connection");
        Ok(self.line.trim_end())
    }

    fn read_bytes(&mut self, mut length: usize, take: &mut impl FnMut(&[u8])) -> Result<()> {
        while length > 0 {
            let bytes = self.stream.fill_buf()?;
            let count = bytes.len().min(length);
            ensure!(count > 0, "the answer was cut short");
            take(&bytes[..count]);
            self.stream.consume(count);
            length -= count;
        }
        Ok(())
    }
}

//! A file's bytes as UTF-8 text, with its start in memory so that its form can be worked out first.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::{Form, Options, lines};
use crate::base::limits::{KIB, MIB};

/// How much of a file may settle its form, the types of its columns and the order of its dates.
const START_BYTES: usize = 8 * MIB;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub struct Source<'a> {
    pub start: Vec<u8>,
    rest: Box<dyn Read + 'a>,
    /// `--measurement`, or else the file's name without its extensions.
    pub measurement: Option<String>,
    extension: String,
}

impl<'a> Source<'a> {
    pub fn open(mut bytes: impl Read + 'a, path: Option<&Path>, options: &Options) -> Result<Source<'a>> {
        let mut magic = Vec::new();
        bytes.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut magic)?;
        let is_gzip = magic == GZIP_MAGIC;
        let bytes = Cursor::new(magic).chain(bytes);
        let bytes: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
        let mut decoding = DecodeReaderBytesBuilder::new();
        decoding.encoding(options.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let (mut start, mut rest) = (Vec::new(), Box::new(decoding.build(bytes)));
        rest.by_ref().take(START_BYTES as u64).read_to_end(&mut start)?;

        let name = path.and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let name = name.strip_suffix(".gz").unwrap_or(&name);
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let measurement = options.measurement.clone().or((!stem.is_empty()).then(|| stem.to_owned()));
        Ok(Source { start, rest, measurement, extension: extension.to_lowercase() })
    }

    pub fn form(&self) -> Result<Form> {
        if self.start.starts_with(b"PK\x03\x04") || self.start.starts_with(b"PAR1") {
            bail!("this is a workbook, an archive or Parquet; import takes CSV, JSON Lines and line protocol");
        }
        Ok(match &self.extension[..] {
            "csv" | "tsv" => Form::Csv,
            "json" | "jsonl" | "ndjson" => Form::Ndjson,
            "lp" => Form::Lp,
            _ if self.start.trim_ascii_start().starts_with(b"{") => Form::Ndjson,
            _ if lines::is_line_protocol(&self.start) => Form::Lp,
            _ => Form::Csv,
        })
    }

    /// The start, without a last line that may go on beyond it.
    pub fn whole_lines(&self) -> &[u8] {
        let last_end = memchr::memrchr2(b'\n', b'\r', &self.start).filter(|_| self.start.len() == START_BYTES);
        &self.start[..last_end.unwrap_or(self.start.len())]
    }

    /// All of the text, from its start.
    pub fn into_text(self) -> impl BufRead + 'a {
        Cursor::new(self.start).chain(BufReader::with_capacity(256 * KIB, self.rest))
    }
}

//! What a call is answered with, and its bytes.

use std::net::SocketAddr;

use super::inbox::{FRAME_BYTES, Head};
use super::wire::{BYTE, EXCEPTION, I32, I64, LIST, MAP, REPLY, STRING, STRUCT, Writer};
use crate::query::rows::{Page, Updated, attributes};
use crate::store::{Family, RegionStatus};

/// The kinds of Thrift's own exception.
const UNKNOWN_METHOD: i32 = 1;

/// What the protocol adds to a row of one cell is about what a page does. This is for the rest of a reply.
const SPARE_BYTES: usize = 128;

pub enum Reply {
    Nothing,
    Bool(bool),
    I32(i32),
    I64(i64),
    Names(Vec<String>),
    Families(Vec<Family>),
    Regions { table: String, regions: Vec<RegionStatus>, server: SocketAddr },
    Cells(Page),
    Appended(Vec<Updated<Vec<u8>>>),
    Rows { page: Page, sorted: bool },
    Thrown(Exception, String),
    UnknownMethod,
}

/// By their numbers in a method's result.
#[derive(Clone, Copy)]
pub enum Exception {
    Io = 1,
    IllegalArgument = 2,
    AlreadyExists = 3,
}

impl Reply {
    /// In the protocol and the framing of the call.
    pub fn encode(&self, call: &Head) -> Vec<u8> {
        let bytes = if let Reply::Rows { page, .. } | Reply::Cells(page) = self { page.bytes() } else { 0 };
        let out = &mut Writer { bytes: Vec::with_capacity(bytes + SPARE_BYTES), is_compact: call.is_compact };
        out.bytes.extend(call.framed_len.iter().flat_map(|_| [0; FRAME_BYTES]));
        out.message(if let Reply::UnknownMethod = self { EXCEPTION } else { REPLY }, &call.method, call.sequence);
        self.write(out, call);
        out.stop();
        if call.framed_len.is_some() {
            let len = (out.bytes.len() - FRAME_BYTES) as u32;
            out.bytes[..FRAME_BYTES].copy_from_slice(&len.to_be_bytes());
        }
        std::mem::take(&mut out.bytes)
    }

    fn write(&self, out: &mut Writer, call: &Head) {
        match self {
            Reply::Nothing => {}
            Reply::Bool(flag) => out.bool_field(0, *flag),
            Reply::I32(number) => out.field(0, I32).i32(*number),
            Reply::I64(number) => out.field(0, I64).i64(*number),
            Reply::Names(names) => {
                out.field(0, LIST).list(STRING, names.len());
                names.iter().for_each(|name| out.string(&[name.as_bytes()]));
            }
            Reply::Families(families) => {
                out.field(0, MAP).map(families.len());
                families.iter().for_each(|family| write_family(out, family));
            }
            Reply::Regions { table, regions, server } => {
                out.field(0, LIST).list(STRUCT, regions.len());
                regions.iter().for_each(|region| write_region(out, table, region, server));
            }
            Reply::Cells(page) => {
                out.field(0, LIST).list(STRUCT, page.rows().map(|row| row.cells().len()).sum());
                page.rows().flat_map(|row| row.cells()).for_each(|cell| write_cell(out, cell.value, cell.timestamp));
            }
            Reply::Appended(cells) => {
                out.field(0, LIST).list(STRUCT, cells.len());
                cells.iter().for_each(|cell| write_cell(out, &cell.value, cell.timestamp));
            }
            Reply::Rows { page, sorted } => write_rows(out, page, *sorted),
            Reply::Thrown(exception, message) => {
                out.field(*exception as u8, STRUCT).field(1, STRING).string(&[message.as_bytes()]);
                out.stop();
            }
            Reply::UnknownMethod => {
                let message = format!("Invalid method name: '{}'", call.method.escape_ascii());
                out.field(1, STRING).string(&[message.as_bytes()]);
                out.field(2, I32).i32(UNKNOWN_METHOD);
            }
        }
    }
}

fn write_rows(out: &mut Writer, page: &Page, sorted: bool) {
    out.field(0, LIST).list(STRUCT, page.len());
    for row in page.rows() {
        out.field(1, STRING).string(&[row.key]);
        if sorted {
            out.field(3, LIST).list(STRUCT, row.cells().len());
        } else {
            out.field(2, MAP).map(row.cells().len());
        }
        for cell in row.cells() {
            let name = [cell.family, b":", cell.qualifier];
            if sorted {
                out.field(1, STRING).string(&name);
                write_cell(out.field(2, STRUCT), cell.value, cell.timestamp);
                out.stop();
            } else {
                out.string(&name);
                write_cell(out, cell.value, cell.timestamp);
            }
        }
        out.stop();
    }
}

#[inline(always)]
fn write_cell(out: &mut Writer, value: &[u8], timestamp: i64) {
    out.field(1, STRING).string(&[value]);
    out.field(2, I64).i64(timestamp);
    out.stop();
}

fn write_family(out: &mut Writer, family: &Family) {
    let name = [family.name.as_bytes(), b":"];
    out.string(&name);
    out.field(1, STRING).string(&name);
    out.bool_field(4, false);
    for (option, value) in attributes(family) {
        match option {
            "VERSIONS" => out.field(2, I32).i32(value.parse().unwrap_or(i32::MAX)),
            "COMPRESSION" => out.field(3, STRING).string(&[value.as_bytes()]),
            "BLOOMFILTER" => out.field(5, STRING).string(&[value.as_bytes()]),
            "BLOCKCACHE" => out.bool_field(8, family.storage.block_cache),
            "TTL" => out.field(9, I32).i32(value.parse().unwrap_or(i32::MAX)),
            _ => {}
        }
    }
    out.stop();
}

fn write_region(out: &mut Writer, table: &str, region: &RegionStatus, server: &SocketAddr) {
    out.field(1, STRING).string(&[&region.keys.start]);
    out.field(2, STRING).string(&[region.keys.end.as_deref().unwrap_or_default()]);
    out.field(3, I64).i64(region.id as i64);
    out.field(4, STRING).string(&[table.as_bytes(), b",", &region.keys.start, format!(",{}", region.id).as_bytes()]);
    out.field(5, BYTE).bytes.push(1);
    out.field(6, STRING).string(&[server.ip().to_string().as_bytes()]);
    out.field(7, I32).i32(server.port().into());
    out.stop();
}

//! The workload on Saltern, over Thrift.

use std::net::SocketAddr;
use std::ops::Range;
use std::{io, thread};

use anyhow::{Result, anyhow};

use super::Store;
use super::operations::{BATCH_ROWS, KEY_BYTES, Operation, WANTED_BYTE, row};
use super::thrift::Value::{Bool, Bytes, I32, I64, List, Puts, Struct};
use super::thrift::{Client, Leaf, Value};
use crate::options::Options;
use crate::process::{Process, free_addresses};
use crate::systems::{Database, Saltern, count_at};

const TABLE: Value = Bytes(b"rows");
const COLUMN: &[u8] = b"f:q";
const WIDE_ROW: &[u8] = b"wide";
const SCAN_ROWS: i32 = 10_000;

pub struct OverThrift {
    saltern: Saltern,
    address: SocketAddr,
}

impl OverThrift {
    pub fn start(options: &Options) -> Result<OverThrift> {
        let [address] = free_addresses()?;
        let saltern = Saltern::start(options, &[&format!("--thrift={address}")])?;
        // Thrift's defaults for a family differ from those of HBase's own client, which these are.
        let family = Struct(&[(1, Bytes(b"f:")), (2, I32(1)), (5, Bytes(b"ROW")), (8, Bool(true))]);
        Client::connect(address)?.number("createTable", &[TABLE, List(&[family])])?;
        Ok(OverThrift { saltern, address })
    }
}

impl Store for OverThrift {
    fn process(&self) -> &Process {
        self.saltern.process()
    }

    fn run(&mut self, operation: Operation, numbers: Range<u64>) -> Result<u64> {
        let (address, numbers) = (self.address, &numbers);
        let counts = thread::scope(|scope| {
            let work = move |thread| run(&mut Client::connect(address)?, operation, operation.share(numbers, thread));
            let threads: Vec<_> = (0..operation.threads()).map(|thread| scope.spawn(move || work(thread))).collect();
            let joined =
                threads.into_iter().map(|thread| Ok(thread.join().map_err(|_| anyhow!("a client panicked"))??));
            joined.collect::<Result<Vec<u64>>>()
        })?;
        Ok(counts.into_iter().fold(0, if operation == Operation::Increment { u64::max } else { u64::wrapping_add }))
    }

    fn read_counters(&self) -> Result<Option<[u64; 3]>> {
        let status = self.saltern.api.get("/api/v1/status", &[])?;
        let count = |name| count_at(&status, &format!("/block_cache/{name}"));
        Ok(Some([count("misses")?, count("bloom_checks")?, count("bloom_skips")?]))
    }
}

fn run(client: &mut Client, operation: Operation, numbers: Range<u64>) -> io::Result<u64> {
    let filter = format!("ValueFilter(=, 'binaryprefix:{}')", char::from(WANTED_BYTE));
    let increment = [TABLE, Bytes(b"counter"), Bytes(COLUMN), I64(1)];
    match operation {
        Operation::Load | Operation::Widen => put(client, numbers, BATCH_ROWS, operation == Operation::Widen),
        Operation::Put => put(client, numbers, 1, false),
        Operation::Get | Operation::GetWide => numbers.map(|it| get(client, it, operation == Operation::GetWide)).sum(),
        Operation::Increment => {
            numbers.into_iter().try_fold(0, |_, _| Ok(client.number("atomicIncrement", &increment)? as u64))
        }
        Operation::Scan => scan(client, &[]),
        Operation::FilteredScan => scan(client, &[(6, Bytes(filter.as_bytes()))]),
        Operation::Flush => client.number("compact", &[TABLE]).map(|_| 0),
    }
}

/// In the wide row, what would be the key is the qualifier.
fn wide_column(row: &[u8]) -> Vec<u8> {
    [b"f:", &row[..KEY_BYTES]].concat()
}

fn put(client: &mut Client, numbers: Range<u64>, batch_rows: u64, is_wide: bool) -> io::Result<u64> {
    for first in numbers.clone().step_by(batch_rows as usize) {
        let rows: Vec<_> = (first..numbers.end.min(first + batch_rows)).map(row).collect();
        let columns: Vec<_> = rows.iter().filter(|_| is_wide).map(|row| wide_column(row)).collect();
        let put = |index: usize| match (rows[index].split_at(KEY_BYTES), columns.get(index)) {
            ((_, value), Some(column)) => [WIDE_ROW, column, value],
            ((key, value), None) => [key, COLUMN, value],
        };
        client.number("mutateRows", &[TABLE, Puts(&(0..rows.len()).map(put).collect::<Vec<_>>())])?;
    }
    Ok(numbers.end - numbers.start)
}

fn get(client: &mut Client, number: u64, is_wide: bool) -> io::Result<u64> {
    let (row, mut is_right) = (row(number), false);
    let check = |leaf: Leaf| is_right |= leaf.bytes() == Some(&row[KEY_BYTES..]);
    if is_wide {
        client.call("getRowWithColumns", &[TABLE, Bytes(WIDE_ROW), List(&[Bytes(&wide_column(&row))])], check)?;
    } else {
        client.call("getRowWithColumns", &[TABLE, Bytes(&row[..KEY_BYTES])], check)?;
    }
    Ok(is_right.into())
}

/// Each row has one cell, whose timestamp is the only number in it.
fn scan(client: &mut Client, settings: &[(u8, Value)]) -> io::Result<u64> {
    let scanner = I32(client.number("scannerOpenWithScan", &[TABLE, Struct(settings)])? as i32);
    let mut rows = 0;
    loop {
        let before = rows;
        client.call("scannerGetList", &[scanner, I32(SCAN_ROWS)], |leaf| rows += u64::from(leaf.bytes().is_none()))?;
        if rows == before {
            return client.number("scannerClose", &[scanner]).map(|_| rows);
        }
    }
}

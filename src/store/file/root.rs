//! The root of a store file: what the file covers, and where its pages are.

use std::ops::RangeInclusive;

use super::Extent;
use super::page::Place;
use crate::base::limits::SERIES_BYTES;
use crate::base::time::TimeRange;
use crate::store::codec::bytes::{Input, Put};
use crate::store::codec::packed;
use crate::store::error::Decoded;

const RANK_FOLLOWS: u8 = 1;
const COLUMN_FOLLOWS: u8 = 2;

pub struct Root {
    /// The WAL records whose writes it holds.
    pub sequences: RangeInclusive<u64>,
    pub cell_times: TimeRange,
    /// Empty if there are no tombstones.
    pub tombstone_times: TimeRange,
    pub first_key: Vec<u8>,
    pub(super) pages: Vec<PageLink>,
}

pub(super) struct PageLink {
    pub extent: Extent,
    /// The Bloom filter that covers this page and its neighbours.
    pub filter: Extent,
    pub last_key: Box<[u8]>,
    pub last_rank: Option<i64>,
    /// In a file of cells.
    pub last_column: Option<Box<[u8]>>,
}

impl PageLink {
    pub fn last_place(&self) -> Place<'_> {
        (&self.last_key, self.last_rank)
    }
}

impl Default for Root {
    fn default() -> Root {
        let (cell_times, tombstone_times) = (TimeRange::EMPTY, TimeRange::EMPTY);
        Root { sequences: 0..=0, cell_times, tombstone_times, first_key: Vec::new(), pages: Vec::new() }
    }
}

impl Root {
    /// Stands in for a root that cannot be read: one page, which may hold any key and is nowhere.
    pub(super) fn unknown(times: TimeRange) -> Root {
        let (nowhere, last_key) = (Extent::default(), vec![u8::MAX; 2 * SERIES_BYTES].into());
        let pages = vec![PageLink { extent: nowhere, filter: nowhere, last_key, last_rank: None, last_column: None }];
        Root { cell_times: times, tombstone_times: times, pages, ..Root::default() }
    }

    /// The times at which the file can affect an answer.
    pub fn times(&self) -> TimeRange {
        self.cell_times.hull(self.tombstone_times)
    }

    pub fn last_key(&self) -> &[u8] {
        self.pages.last().map_or(&[], |page| &page.last_key)
    }

    /// Some of the file's keys, each with the bytes between it and the one before.
    pub fn key_sample(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.pages.iter().scan(0, |previous_end, page| {
            let end = page.extent.offset + u64::from(page.extent.len);
            Some((&*page.last_key, end.saturating_sub(std::mem::replace(previous_end, end))))
        })
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let mut body = Vec::new();
        body.put_varint(*self.sequences.start());
        body.put_varint(*self.sequences.end());
        for times in [self.cell_times, self.tombstone_times] {
            body.put_signed(times.oldest);
            body.put_signed(times.newest);
        }
        body.put_string(&self.first_key);
        for page in &self.pages {
            for extent in [page.extent, page.filter] {
                body.put_varint(extent.offset);
                body.put_varint(extent.len.into());
            }
            body.put_string(&page.last_key);
            body.push(if page.last_column.is_some() { COLUMN_FOLLOWS } else { page.last_rank.is_some().into() });
            page.last_column.iter().for_each(|column| body.put_string(column));
            page.last_rank.into_iter().for_each(|rank| body.put_signed(rank));
        }
        packed::encode(&body, out);
    }

    pub(super) fn decode(bytes: &[u8]) -> Decoded<Root> {
        let body = packed::decode(&mut Input(bytes))?;
        let input = &mut Input(&body);
        let times = |input: &mut Input| Ok(TimeRange { oldest: input.signed()?, newest: input.signed()? });
        let extent = |input: &mut Input| Ok(Extent { offset: input.varint()?, len: input.varint()? as u32 });
        let mut root = Root {
            sequences: input.varint()?..=input.varint()?,
            cell_times: times(input)?,
            tombstone_times: times(input)?,
            first_key: input.string()?.to_vec(),
            pages: Vec::new(),
        };
        while !input.is_empty() {
            let (extent, filter) = (extent(input)?, extent(input)?);
            let (last_key, follows) = (input.string()?.into(), input.byte()?);
            let last_rank = (follows == RANK_FOLLOWS).then(|| input.signed()).transpose()?;
            let last_column = (follows == COLUMN_FOLLOWS).then(|| input.string()).transpose()?.map(Into::into);
            root.pages.push(PageLink { extent, filter, last_key, last_rank, last_column });
        }
        Ok(root)
    }
}

//! Some rows as a read gives them, in three allocations however many cells they have.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::limits::{KIB, MIB};
use crate::store::Schema;

/// Only a RAW scan gives any but puts. They are in the order in which HBase sorts cells of one column and time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CellKind {
    DeleteFamily,
    DeleteColumn,
    DeleteFamilyVersion,
    /// Of one version of one column.
    Delete,
    Put,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell<'a> {
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub timestamp: i64,
    pub value: &'a [u8],
    pub kind: CellKind,
}

/// Where a row's key is among the bytes, and its cells among the cells.
type Span = (Range<usize>, Range<usize>);

type Buffers = (Vec<u8>, Vec<Span>, Vec<Stored>);

/// The allocator would give a full page's memory back to the system, and the next would fault it all in again.
static SPARE: Mutex<Vec<Buffers>> = Mutex::new(Vec::new());
const SPARE_PAGES: usize = 2;
const SPARE_PAGE_BYTES: Range<usize> = 64 * KIB..4 * MIB;

pub struct Page {
    schema: Arc<Schema>,
    bytes: Vec<u8>,
    rows: Vec<Span>,
    cells: Vec<Stored>,
    /// Where the row that is being added starts, in `bytes` and in `cells`.
    open: (usize, usize),
    open_key_bytes: usize,
}

#[derive(Clone, Copy)]
struct Stored {
    /// Where its qualifier starts, where that ends and its value starts, and where that ends.
    bounds: [u32; 3],
    /// Its place in the schema.
    family: u16,
    kind: CellKind,
    timestamp: i64,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub key: &'a [u8],
    page: &'a Page,
    cells: &'a [Stored],
}

impl<'a> Row<'a> {
    /// By family, then qualifier, then newest first. There is at least one.
    #[inline]
    pub fn cells(self) -> impl ExactSizeIterator<Item = Cell<'a>> {
        self.cells.iter().map(move |stored| stored.cell(&self.page.schema, &self.page.bytes))
    }
}

impl Stored {
    #[inline(always)]
    fn cell<'a>(&self, schema: &'a Schema, bytes: &'a [u8]) -> Cell<'a> {
        let [start, middle, end] = self.bounds.map(|bound| bound as usize);
        let (qualifier, value) = (&bytes[start..middle], &bytes[middle..end]);
        let family = schema.families[usize::from(self.family)].name.as_bytes();
        Cell { family, qualifier, timestamp: self.timestamp, value, kind: self.kind }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let Page { bytes, rows, cells, .. } = self;
        let capacity = bytes.capacity() + rows.capacity() * size_of::<Span>() + cells.capacity() * size_of::<Stored>();
        if SPARE_PAGE_BYTES.contains(&capacity)
            && let spare = &mut *SPARE.lock()
            && spare.len() < SPARE_PAGES
        {
            bytes.clear();
            rows.clear();
            cells.clear();
            spare.push((take(bytes), take(rows), take(cells)));
        }
    }
}

impl Page {
    pub(super) fn new(schema: Arc<Schema>) -> Page {
        Page { schema, bytes: Vec::new(), rows: Vec::new(), cells: Vec::new(), open: (0, 0), open_key_bytes: 0 }
    }

    /// With the memory of an earlier page, if there is one to spare.
    pub(super) fn of_scan(schema: Arc<Schema>) -> Page {
        let (bytes, rows, cells) = SPARE.lock().pop().unwrap_or_default();
        Page { schema, bytes, rows, cells, open: (0, 0), open_key_bytes: 0 }
    }

    #[inline]
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.rows.iter().map(|(key, cells)| Row {
            key: &self.bytes[key.clone()],
            page: self,
            cells: &self.cells[cells.clone()],
        })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// About the memory that it takes.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.cells[..]) + size_of_val(&self.rows[..])
    }

    /// Adds a cell to the row that is being added, which is `key`'s.
    #[inline(always)]
    pub(super) fn push(&mut self, key: &[u8], family: usize, cell: Cell) {
        if self.open_cells() == 0 {
            self.bytes.extend_from_slice(key);
            self.open_key_bytes = key.len();
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(cell.qualifier);
        self.bytes.extend_from_slice(cell.value);
        let bounds = [start, start + cell.qualifier.len(), self.bytes.len()].map(|bound| bound as u32);
        self.cells.push(Stored { bounds, family: family as u16, kind: cell.kind, timestamp: cell.timestamp });
    }

    #[inline]
    pub(super) fn open_cells(&self) -> usize {
        self.cells.len() - self.open.1
    }

    pub(super) fn retain_open(&mut self, keep: impl Fn(Cell) -> bool) {
        self.cells.extract_if(self.open.1.., |stored| !keep(stored.cell(&self.schema, &self.bytes))).for_each(drop);
    }

    /// Puts tombstones among the versions, where the store has them in front.
    pub(super) fn sort_open(&mut self) {
        self.cells[self.open.1..].sort_by_key(|stored| {
            let cell = stored.cell(&self.schema, &self.bytes);
            (cell.family, cell.qualifier, !cell.timestamp, cell.kind)
        });
    }

    /// Ends the row that is being added, and says whether it had a cell.
    #[inline(always)]
    pub(super) fn close_row(&mut self) -> bool {
        let has_cells = self.open_cells() > 0;
        if has_cells {
            self.rows.push((self.open.0..self.open.0 + self.open_key_bytes, self.open.1..self.cells.len()));
            self.open = (self.bytes.len(), self.cells.len());
        } else {
            self.bytes.truncate(self.open.0);
        }
        has_cells
    }
}

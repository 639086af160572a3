//! A call's arguments, whichever method it is. Clients leave out those that are null, so every one is optional.

use super::methods::{Argument, INCREMENT};
use super::wire::{BOOL, I32, I64, LIST, MAP, Reader, STRING, STRUCT, Wire, WireError};
use crate::query::rows::{Action, Column, FamilySpec, Mutation};

#[derive(Default)]
pub struct Call<'a> {
    pub table: &'a [u8],
    pub rows: Vec<&'a [u8]>,
    pub columns: Vec<&'a [u8]>,
    pub values: Vec<&'a [u8]>,
    /// With no timestamp yet, and outside a batch no row.
    pub mutations: Vec<Mutation<'a>>,
    pub timestamp: Option<i64>,
    pub count: Option<i32>,
    pub amount: i64,
    pub start: &'a [u8],
    pub stop: &'a [u8],
    pub prefix: &'a [u8],
    pub filter: &'a [u8],
    pub batch_size: Option<i32>,
    pub sorted: bool,
    pub reversed: bool,
    pub scanner: i32,
    pub families: Vec<FamilySpec>,
    pub increments: Vec<Call<'a>>,
}

pub struct Decoder<'a> {
    reader: Reader<'a>,
    /// How much more memory the elements of lists may take. A byte on the wire can be many here.
    bytes_left: usize,
}

impl<'a> Decoder<'a> {
    pub fn decode(reader: Reader<'a>, arguments: &[Argument], most_bytes: usize) -> Wire<Call<'a>> {
        let mut call = Call::default();
        Decoder { reader, bytes_left: most_bytes }.arguments(arguments, &mut call).map(|()| call)
    }

    fn arguments(&mut self, arguments: &[Argument], call: &mut Call<'a>) -> Wire<()> {
        self.fields(|this, number, kind| {
            let (argument, reader) = (arguments.get((number as usize).wrapping_sub(1)), &mut this.reader);
            match (argument.unwrap_or(&Argument::Unused), kind) {
                (Argument::Table, STRING) => call.table = reader.string()?,
                (Argument::Start, STRING) => call.start = reader.string()?,
                (Argument::Stop, STRING) => call.stop = reader.string()?,
                (Argument::Prefix, STRING) => call.prefix = reader.string()?,
                (Argument::Filter, STRING) => call.filter = reader.string()?,
                (Argument::Timestamp, I64) => call.timestamp = Some(reader.i64()?),
                (Argument::Amount, I64) => call.amount = reader.i64()?,
                (Argument::Count, I32) => call.count = Some(reader.i32()?),
                (Argument::BatchSize, I32) => call.batch_size = Some(reader.i32()?),
                (Argument::Scanner, I32) => call.scanner = reader.i32()?,
                (Argument::Sorted, BOOL) => call.sorted = reader.bool()?,
                (Argument::Reversed, BOOL) => call.reversed = reader.bool()?,
                (Argument::Row, _) => this.each(kind, STRING, &mut call.rows, |it| it.reader.string())?,
                (Argument::Column, _) => this.each(kind, STRING, &mut call.columns, |it| it.reader.string())?,
                (Argument::Value, _) => this.each(kind, STRING, &mut call.values, |it| it.reader.string())?,
                (Argument::Mutation, _) => this.each(kind, STRUCT, &mut call.mutations, Decoder::mutation)?,
                (Argument::Batches, _) => {
                    this.each(kind, STRUCT, &mut Vec::new(), |it| it.batch(&mut call.mutations))?
                }
                (Argument::Descriptors, _) => this.each(kind, STRUCT, &mut call.families, Decoder::family)?,
                (Argument::Increments, _) => this.each(kind, STRUCT, &mut call.increments, |this| {
                    let mut increment = Call::default();
                    this.arguments(INCREMENT, &mut increment).map(|()| increment)
                })?,
                (Argument::Nested(fields), STRUCT) => this.arguments(fields, call)?,
                (Argument::Attributes, MAP) => this.attributes()?,
                (Argument::Unused, _) => reader.skip(kind)?,
                _ => return Err(WRONG_TYPE),
            }
            Ok(())
        })
    }

    /// Calls `read` with the number and the type of each field of a struct.
    #[inline(always)]
    fn fields(&mut self, mut read: impl FnMut(&mut Self, i16, u8) -> Wire<()>) -> Wire<()> {
        let mut previous = 0;
        while let Some((number, kind)) = self.reader.field(previous)? {
            previous = number;
            read(self, number, kind)?;
        }
        Ok(())
    }

    /// Reads a value of the `wanted` type, or a list of those.
    #[inline(always)]
    fn each<T>(
        &mut self,
        kind: u8,
        wanted: u8,
        out: &mut Vec<T>,
        mut read: impl FnMut(&mut Self) -> Wire<T>,
    ) -> Wire<()> {
        let (kind, count) = if kind == LIST { self.reader.list()? } else { (kind, 1) };
        let bytes_left = self.bytes_left.checked_sub(count.saturating_mul(size_of::<T>()));
        self.bytes_left = bytes_left.ok_or(WireError::Bad("the call has too many items; send smaller batches"))?;
        if kind != wanted && count > 0 {
            return Err(WRONG_TYPE);
        }
        out.reserve(count);
        (0..count).try_for_each(|_| read(self).map(|item| out.push(item)))
    }

    #[inline(always)]
    fn batch(&mut self, mutations: &mut Vec<Mutation<'a>>) -> Wire<()> {
        let (first, mut row) = (mutations.len(), &[][..]);
        self.fields(|this, number, kind| match (number, kind) {
            (1, STRING) => this.reader.string().map(|string| row = string),
            (2, LIST) => this.each(kind, STRUCT, mutations, Decoder::mutation),
            _ => this.reader.skip(kind),
        })?;
        mutations[first..].iter_mut().for_each(|mutation| mutation.row = row);
        Ok(())
    }

    /// `writeToWAL` is passed over: every write is logged.
    #[inline(always)]
    fn mutation(&mut self) -> Wire<Mutation<'a>> {
        let (mut is_delete, mut column, mut value) = (false, &[][..], &[][..]);
        self.fields(|this, number, kind| match (number, kind) {
            (1, BOOL) => this.reader.bool().map(|flag| is_delete = flag),
            (2, STRING) => this.reader.string().map(|string| column = string),
            (3, STRING) => this.reader.string().map(|string| value = string),
            (4, BOOL) => this.reader.bool().map(drop),
            _ => this.reader.skip(kind),
        })?;
        match Column::split(column) {
            _ if is_delete => Ok(deletion(column)),
            (family, Some(qualifier)) => {
                Ok(Mutation { row: &[], family, qualifier, timestamp: None, action: Action::Put(value) })
            }
            (_, None) => Err(WireError::Bad("a put needs a column, written family:qualifier")),
        }
    }

    /// The defaults are those of Thrift's ColumnDescriptor, and not the shell's.
    fn family(&mut self) -> Wire<FamilySpec> {
        let (mut name, mut versions, mut ttl, mut block_cache) = (&[][..], 3, -1, false);
        let (mut compression, mut bloom_filter) = (&b"NONE"[..], &b"NONE"[..]);
        self.fields(|this, number, kind| match (number, kind) {
            (1, STRING) => this.reader.string().map(|string| name = string),
            (2, I32) => this.reader.i32().map(|number| versions = number),
            (3, STRING) => this.reader.string().map(|string| compression = string),
            (5, STRING) => this.reader.string().map(|string| bloom_filter = string),
            (8, BOOL) => this.reader.bool().map(|flag| block_cache = flag),
            (9, I32) => this.reader.i32().map(|number| ttl = number),
            _ => this.reader.skip(kind),
        })?;
        let text = |bytes| str::from_utf8(bytes).map(String::from).map_err(|_| WireError::Bad("a name is not UTF-8"));
        let options = [
            ("VERSIONS", versions.to_string()),
            ("TTL", if ttl > 0 { ttl } else { i32::MAX }.to_string()),
            ("COMPRESSION", text(compression)?),
            ("BLOOMFILTER", text(bloom_filter)?),
            ("BLOCKCACHE", block_cache.to_string()),
        ];
        let name = text(name.strip_suffix(b":").unwrap_or(name))?;
        Ok(FamilySpec { name, options: options.map(|(option, value)| (option.into(), value)).into() })
    }

    /// A write that asks for what is not there must not seem to have got it.
    fn attributes(&mut self) -> Wire<()> {
        let (types, count) = self.reader.map()?;
        for _ in 0..count {
            match (types == [STRING; 2]).then(|| self.reader.string()).ok_or(WRONG_TYPE)?? {
                b"_ttl" => return Err(WireError::Bad("a per-cell TTL is not supported; give the family a TTL")),
                b"VISIBILITY" | b"acl" => return Err(WireError::Bad("per-cell visibility and ACLs are not supported")),
                _ => self.reader.string()?,
            };
        }
        Ok(())
    }
}

const WRONG_TYPE: WireError = WireError::Bad("an argument has the wrong type");

/// Of all versions of a column, or of a whole family.
pub fn deletion(column: &[u8]) -> Mutation<'_> {
    let (family, qualifier) = Column::split(column);
    let action = if qualifier.is_some() { Action::DeleteColumn } else { Action::DeleteFamily };
    Mutation { row: &[], family, qualifier: qualifier.unwrap_or_default(), timestamp: None, action }
}

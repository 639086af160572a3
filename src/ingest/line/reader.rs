//! Lines into a batch: the hot path.

use std::str::FromStr;

use super::guesses::{After, Guesses};
use super::lookahead::Lookahead;
use super::point::read_rest;
use super::syntax::{Cursor, Fault, Parsed, spell_series};
use crate::base::limits::LINE_BYTES;
use crate::base::time::{HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND, Time, from_epoch_number};
use crate::ingest::writers::AnyWriter;
use crate::store::{FieldId, Key, RowWriter};
use crate::table::series::Series;
use crate::table::template::{Fields, TemplatedWriter, When};
use crate::table::{Names, SeriesRef, Spelling, Writer};

/// The unit of a line's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Precision {
    /// Nanoseconds, unless another unit gives a date between 2001 and 2100.
    #[default]
    Auto,
    Nanoseconds(i64),
}

impl FromStr for Precision {
    type Err = String;

    fn from_str(text: &str) -> Result<Precision, String> {
        Ok(Precision::Nanoseconds(match text {
            "" | "auto" => return Ok(Precision::Auto),
            "n" | "ns" | "nanosecond" => 1,
            "u" | "us" | "µ" | "µs" | "microsecond" => MICROSECOND,
            "ms" | "millisecond" => MILLISECOND,
            "s" | "second" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            _ => return Err(format!("precision {text:?} is not one of ns, us, ms, s, m, h and auto")),
        }))
    }
}

impl Precision {
    #[inline]
    pub(super) fn to_time(self, number: i64) -> Parsed<Time> {
        let Precision::Nanoseconds(unit) = self else { return Ok(from_epoch_number(number)) };
        number.checked_mul(unit).ok_or_else(|| format!("time {number} is out of range; is the precision right?").into())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub precision: Precision,
    /// Whether a newline may be inside a string, and the last line may lack one. Neither holds on a bare socket, where
    /// one stray quote would swallow the stream and a last line may have been cut short.
    pub framed: bool,
}

pub struct BadLine<'a> {
    /// Counted from 1.
    pub number: u64,
    pub text: &'a [u8],
    pub reason: String,
}

/// Where the reader sends all but the good lines.
pub trait LineSink {
    /// The time for a line that has none, or `None` to leave the line out, or the reason to reject it.
    fn untimed(&mut self) -> Result<Option<Time>, String>;

    fn bad_line(&mut self, line: BadLine);
}

/// Reads `text`, which starts after `newlines` lines and adds its own to them. If `more_follows`, it stops before a
/// line that is cut short. Returns the bytes read.
pub(in crate::ingest) fn read_lines(
    text: &[u8],
    dialect: Dialect,
    more_follows: bool,
    newlines: &mut u64,
    writer: AnyWriter,
    sink: &mut dyn LineSink,
) -> usize {
    let (cursor, precision) =
        (Cursor { text, at: 0, newlines: *newlines, strings_span_lines: dialect.framed }, dialect.precision);
    let end = match writer {
        AnyWriter::Readings(writer) => {
            let (lookahead, guesses) = (Lookahead::default(), Guesses::for_text(text.len()));
            let mut reader = Reader { precision, lookahead, guesses, scratch: String::new() };
            each_line(
                cursor,
                more_follows,
                sink,
                #[inline(always)]
                |cursor, sink| reader.read_line(cursor, writer, sink),
            )
        }
        AnyWriter::Templated(writer) => each_line(cursor, more_follows, sink, |cursor, sink| {
            cursor.lend(|cursor| read_templated(cursor, precision, writer, sink))
        }),
    };
    *newlines = end.newlines;
    end.at
}

#[inline(always)]
fn each_line<'a>(
    mut cursor: Cursor<'a>,
    more_follows: bool,
    sink: &mut dyn LineSink,
    mut read: impl FnMut(&mut Cursor, &mut dyn LineSink) -> Parsed<()>,
) -> Cursor<'a> {
    while cursor.find_line() {
        let start = cursor;
        let Err(Fault(fault)) = read(&mut cursor, sink) else { continue };
        cursor = start;
        if fault.cut_short && more_follows && start.text.len() - start.at <= LINE_BYTES {
            break;
        }
        // Only the first line goes, even if a stray quote seemed to join others to it.
        let text = cursor.skip_line();
        sink.bad_line(BadLine { number: cursor.newlines, text, reason: fault.reason });
    }
    cursor
}

/// A table with a rowkey template has no catalog, so each line is spelled out.
#[inline(never)]
fn read_templated(
    cursor: &mut Cursor,
    precision: Precision,
    writer: &mut TemplatedWriter,
    sink: &mut dyn LineSink,
) -> Parsed<()> {
    let (start, mut series, mut fields) = (cursor.at, String::new(), Fields::default());
    spell_series(cursor.series()?, &mut series)?;
    let time = read_rest(cursor, precision, |name, value| fields.add(name, value))?;
    if cursor.at - start > LINE_BYTES {
        return Err(too_long().into());
    }
    let when = if time.is_some() { time.map(When::At) } else { sink.untimed()?.map(When::Arrival) };
    Ok(when.map_or(Ok(()), |when| writer.put(Series(&series), when, &fields))?)
}

pub fn too_long() -> String {
    format!("the line is more than {LINE_BYTES} bytes")
}

struct Reader {
    precision: Precision,
    lookahead: Lookahead,
    guesses: Guesses,
    scratch: String,
}

impl Reader {
    #[inline(always)]
    fn read_line(&mut self, cursor: &mut Cursor, writer: &mut Writer, sink: &mut dyn LineSink) -> Parsed<()> {
        let (Writer { names, batch }, start) = (writer, cursor.at);
        let series = match self.lookahead.series(cursor, names) {
            Some(series) => series,
            None => cursor.lend(|cursor| read_series(cursor, self.precision, names))?,
        };
        let mut row = batch.put(Key::Interned(series.key));
        let mut after = After::start_of(series);
        loop {
            let field_start = *cursor;
            let field = match self.read_guessed_field(cursor, after, &mut row)? {
                Some(field) => field,
                None => {
                    *cursor = field_start;
                    cursor.lend(|cursor| self.read_field(cursor, after, series, names, &mut row))?
                }
            };
            after = After::field(field);
            if !cursor.has_more_fields() {
                break;
            }
        }

        let number = cursor.time()?;
        if cursor.at - start > LINE_BYTES {
            return Err(too_long().into());
        }
        let time = match number {
            Some(number) => Some(self.precision.to_time(number)?),
            None => sink.untimed()?,
        };
        if let Some(time) = time {
            row.finish(time);
        }
        Ok(())
    }

    /// `None` if the field is not, by name and kind, the one that came here last time.
    #[inline(always)]
    fn read_guessed_field(
        &mut self,
        cursor: &mut Cursor,
        after: After,
        row: &mut RowWriter,
    ) -> Parsed<Option<FieldId>> {
        let Some(guess) = self.guesses.check(after, &cursor.text[cursor.at..]) else { return Ok(None) };
        cursor.at += guess.len as usize;
        let value = cursor.value(&mut self.scratch)?;
        if value.kind() != guess.kind {
            return Ok(None);
        }
        row.field(guess.field, value);
        Ok(Some(guess.field))
    }

    #[inline(never)]
    fn read_field(
        &mut self,
        cursor: &mut Cursor,
        after: After,
        series: SeriesRef,
        names: &mut Names,
        row: &mut RowWriter,
    ) -> Parsed<FieldId> {
        let start = cursor.at;
        let name = cursor.field_name()?;
        let name_len = cursor.at - start;
        let value = cursor.value(&mut self.scratch)?;
        let field = names.field(series, &name, value.kind())?;
        self.guesses.learn(after, &cursor.text[start..], name_len, field, value.kind());
        row.field(field, value);
        Ok(field)
    }
}

/// Reads a series that the lookahead did not know, and adds it to the catalog if it is new.
#[inline(never)]
fn read_series(cursor: &mut Cursor, precision: Precision, names: &mut Names) -> Parsed<SeriesRef> {
    let raw = cursor.series()?;
    names.series(raw, Spelling::LineProtocol, |canonical| {
        spell_series(raw, canonical)?;
        // Checked first, so that text which is no line protocol at all leaves nothing in the catalog.
        read_rest(&mut cursor.clone(), precision, |_, _| {}).map(drop)
    })
}

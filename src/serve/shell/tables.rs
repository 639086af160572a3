//! The commands that take a table as a whole.

use bytesize::ByteSize;
use regex_lite::Regex;

use super::arguments::Arguments;
use super::screen::{binary, readable};
use super::syntax::{Mistake, Node};
use super::{Outcome, Session};

/// A longer key makes only its own line wider.
const KEY_COLUMN_WIDTH: usize = 60;

pub async fn list(session: &mut Session, _: &str, mut arguments: Arguments) -> Outcome {
    let mut names = session.known_tables();
    if let Some(pattern) = arguments.optional() {
        let (at, pattern) = (pattern.at, pattern.text()?);
        let whole = Regex::new(&pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
        let whole = whole.map_err(|error| Mistake::new(at, format!("this is no regular expression: {error}")))?;
        names.retain(|name| whole.is_match(name));
    }
    arguments.finish()?;
    session.screen.line("TABLE");
    names.iter().for_each(|name| session.screen.line(readable(name.as_bytes())));
    session.screen.row_count(names.len());
    session.screen.result = Some(format!("{names:?}"));
    Ok(())
}

pub async fn exists(Session { rows, screen, .. }: &mut Session, table: &str, arguments: Arguments) -> Outcome {
    arguments.finish()?;
    let exists = rows.describe(table).is_ok();
    screen.line(format_args!("Table {} does {}exist", readable(table.as_bytes()), if exists { "" } else { "not " }));
    screen.result = Some(exists.to_string());
    Ok(())
}

pub async fn is_enabled<const ENABLED: bool>(session: &mut Session, table: &str, arguments: Arguments) -> Outcome {
    arguments.finish()?;
    let answer = session.rows.describe(table)?.enabled == ENABLED;
    session.screen.line(answer);
    session.screen.result = Some(answer.to_string());
    Ok(())
}

pub async fn set_enabled<const ENABLED: bool>(session: &mut Session, table: &str, arguments: Arguments) -> Outcome {
    arguments.finish()?;
    Ok(session.rows.set_enabled(table, ENABLED).await?)
}

pub async fn drop(session: &mut Session, table: &str, arguments: Arguments) -> Outcome {
    arguments.finish()?;
    Ok(session.rows.drop(table).await?)
}

pub async fn truncate<const KEEPS_SPLITS: bool>(session: &mut Session, table: &str, arguments: Arguments) -> Outcome {
    arguments.finish()?;
    session.screen.line(format_args!("Truncating '{}' table (it may take a while):", readable(table.as_bytes())));
    if session.rows.describe(table)?.enabled {
        session.screen.line("Disabling table...");
    }
    session.screen.line("Truncating table...");
    Ok(session.rows.truncate(table, KEEPS_SPLITS).await?)
}

pub async fn flush(session: &mut Session, table: &str, arguments: Arguments) -> Outcome {
    arguments.finish()?;
    Ok(session.rows.flush(table).await?)
}

pub async fn compact(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    let family = arguments.optional().map(Node::text).transpose()?;
    arguments.finish()?;
    Ok(session.rows.compact(table, family.as_deref()).await?)
}

pub async fn split(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    let key = arguments.optional().map(Node::bytes).transpose()?;
    arguments.finish()?;
    Ok(session.rows.split(table, key).await?)
}

pub async fn list_regions(session: &mut Session, table: &str, arguments: Arguments) -> Outcome {
    arguments.finish()?;
    let mut lines = vec![["START_KEY", "END_KEY", "SIZE", "FILES", "REQ"].map(String::from)];
    lines.extend(session.rows.regions(table)?.iter().map(|region| {
        let [start, end] = [&region.keys.start[..], region.keys.end.as_deref().unwrap_or_default()].map(binary);
        let size = ByteSize(region.file_bytes + region.memstore_bytes as u64);
        [start, end, size.to_string(), region.files.to_string(), region.writes.to_string()]
    }));
    let width = |column: usize| lines.iter().map(|line| line[column].len().min(KEY_COLUMN_WIDTH)).max().unwrap_or(0);
    let (widths, count) = (std::array::from_fn(width), lines.len() - 1);
    lines.insert(1, widths.map(|width| "-".repeat(width)));
    for line in lines {
        session
            .screen
            .line(String::from_iter(line.iter().zip(widths).map(|(cell, width)| format!(" {cell:>width$} |"))));
        session.send_if_full().await;
    }
    session.screen.line(format_args!(" {count} rows"));
    Ok(())
}

//! The commands about the shell and the server.

use bytesize::ByteSize;

use super::arguments::Arguments;
use super::commands::{COMMANDS, find};
use super::screen::{binary, readable};
use super::{Outcome, Session};
use crate::serve::access::Right;

const SYNTAX: &str = r#"
Names, rowkeys and values go in quotes, with commas between them. In double quotes, \xFF is a byte.
Options are written {NAME => value}. A command goes on over lines after a comma, or while a bracket or quote is open.
Type help 'scan' for a command's examples. Tab completes, and Ctrl-C stops a command."#;

pub async fn help(Session { screen, .. }: &mut Session, _: &str, mut arguments: Arguments) -> Outcome {
    let topic = arguments.optional();
    arguments.finish()?;
    let Some(topic) = topic else {
        for command in COMMANDS {
            screen.line(format_args!("  {:<19}{}", command.name, command.help.lines().next().unwrap_or_default()));
        }
        screen.line(SYNTAX);
        return Ok(());
    };
    let (at, name) = (topic.at, topic.word()?);
    let command = find(&name, at)?;
    let (summary, examples) = command.help.split_once('\n').unwrap_or_default();
    screen.line(format_args!("{summary}.\n"));
    examples.lines().for_each(|example| screen.line(format_args!("  {}", example.trim_start())));
    if !command.options.is_empty() {
        screen.line(format_args!("\nOptions: {}", command.options.join(", ")));
    }
    Ok(())
}

pub async fn status(Session { rows, screen, caller, .. }: &mut Session, _: &str, mut arguments: Arguments) -> Outcome {
    caller.require_on_all(Right::Read)?;
    let (at, form) = arguments.optional().map_or((0, Ok("summary".into())), |form| (form.at, form.word()));
    let form = form?;
    if !["summary", "simple", "detailed"].contains(&form.as_str()) {
        return Err(super::Mistake::new(at, "expected 'summary', 'simple' or 'detailed'").into());
    }
    arguments.finish()?;
    let tables: Vec<_> = rows.names().into_iter().filter_map(|name| Some((rows.regions(&name).ok()?, name))).collect();
    let load: usize = tables.iter().map(|(regions, _)| regions.len()).sum();
    screen.line(format_args!("1 active master, 0 backup masters, 1 servers, 0 dead, {load}.0000 average load"));
    for (regions, name) in tables.iter().filter(|_| form != "summary") {
        let writes: u64 = regions.iter().map(|region| region.writes).sum();
        screen.line(format_args!(
            "    {}: regions={}, writeRequestsCount={writes}",
            readable(name.as_bytes()),
            regions.len()
        ));
        for region in regions.iter().filter(|_| form == "detailed") {
            screen.line(format_args!(
                "        \"{}\": storefiles={}, storefileSize={}, memstoreSize={}, writeRequestsCount={}",
                binary(&region.keys.start),
                region.files,
                ByteSize(region.file_bytes),
                ByteSize(region.memstore_bytes as u64),
                region.writes,
            ));
        }
    }
    Ok(())
}

pub async fn version(session: &mut Session, _: &str, arguments: Arguments) -> Outcome {
    arguments.finish()?;
    session.screen.line(concat!("Saltern ", env!("CARGO_PKG_VERSION")));
    Ok(())
}

pub async fn whoami(session: &mut Session, _: &str, arguments: Arguments) -> Outcome {
    arguments.finish()?;
    session.screen.line(session.caller.name().map_or("anonymous", |name| name));
    Ok(())
}

/// Leaving is up to the client.
pub async fn exit(_: &mut Session, _: &str, _: Arguments) -> Outcome {
    Ok(())
}

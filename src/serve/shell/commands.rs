//! Every command: the rights that it needs, its options, and its help.

use futures_util::future::BoxFuture;

use super::arguments::{Arguments, closest};
use super::syntax::{Mistake, Parsed};
use super::{Outcome, Session, about, families, reads, tables, writes};
use crate::serve::access::Right::{self, Admin, Read, Write};

pub struct Command {
    pub name: &'static str,
    /// If it starts with a table's name, the rights that it needs there. With none listed, any will do.
    pub table_rights: Option<&'static [Right]>,
    pub options: &'static [&'static str],
    /// A line on what it does, and then examples.
    pub(super) help: &'static str,
    pub(super) run: for<'a> fn(&'a mut Session, &'a str, Arguments) -> BoxFuture<'a, Outcome>,
}

macro_rules! commands {
    ($($name:literal, $rights:expr, $options:expr, $run:path, $help:literal;)*) => {
        &[$(Command {
            name: $name,
            table_rights: $rights,
            options: $options,
            help: $help,
            run: |session, table, arguments| Box::pin($run(session, table, arguments)),
        }),*]
    };
}

pub static COMMANDS: &[Command] = commands! {
    "list", None, &[], tables::list, "List the tables, or those whose whole name matches a regular expression
        list
        list 'plant_.*'";
    "describe", Some(&[]), &[], families::describe, "Show a table's column families and their settings
        describe 't'";
    "desc", Some(&[]), &[], families::describe, "The same as describe
        desc 't'";
    "exists", Some(&[]), &[], tables::exists, "Say whether there is a table of this name
        exists 't'";
    "create", Some(&[Admin]), families::CREATE, families::create, "Create a table with its column families
        create 't', 'cf'
        create 't', {NAME => 'cf', VERSIONS => 3, TTL => 86400}, 'meta'
        create 't', 'cf', SPLITS => ['g', 'n', 't']
        create 't', 'cf', {NUMREGIONS => 16, SPLITALGO => 'HexStringSplit'}";
    "alter", Some(&[Admin]), families::ALTER, families::alter, "Add, change or delete column families
        alter 't', NAME => 'cf', VERSIONS => 5
        alter 't', 'extra'
        alter 't', 'delete' => 'extra'";
    "put", Some(&[Write]), &[], writes::put, "Write a cell, now or at a timestamp in milliseconds
        put 't', 'row', 'cf:q', 'value'
        put 't', 'row', 'cf:q', \"\\x00\\xFF\", 1765854000000";
    "get", Some(&[Read]), reads::GET, reads::get, "Show a row, or some of its columns
        get 't', 'row'
        get 't', 'row', 'cf:a', 'cf:hits:toLong'
        get 't', 'row', {COLUMN => 'cf:a', VERSIONS => 3, TIMERANGE => [0, 1765854000000]}";
    "scan", Some(&[Read]), reads::SCAN, reads::scan, "Show rows in the order of their keys
        scan 't', {LIMIT => 10}
        scan 't', {STARTROW => '20251216', STOPROW => '20251217', COLUMNS => ['cf:a', 'cf:b']}
        scan 't', {ROWPREFIXFILTER => 'redis01|', REVERSED => true, FORMATTER => 'toString'}
        scan 't', {FILTER => \"SingleColumnValueFilter('cf', 'a', >, 'binary:5')\"}
        scan 't', {RAW => true, VERSIONS => 10}";
    "count", Some(&[Read]), reads::COUNT, reads::count, "Count the rows that a scan would show
        count 't'
        count 't', INTERVAL => 100000, FILTER => \"PrefixFilter('2025')\"";
    "delete", Some(&[Write]), &[], writes::delete, "Delete a column's newest version, or the one at a timestamp
        delete 't', 'row', 'cf:q'
        delete 't', 'row', 'cf:q', 1765854000000";
    "deleteall", Some(&[Write]), writes::DELETE_ALL, writes::delete_all,
        "Delete all versions of a row, family or column, up to now or to a timestamp
        deleteall 't', 'row'
        deleteall 't', 'row', 'cf:q', 1765854000000
        deleteall 't', {ROWPREFIXFILTER => '2024'}";
    "incr", Some(&[Write, Read]), &[], writes::increment, "Add to a counter, which is 8 bytes and starts at 0
        incr 't', 'row', 'cf:hits'
        incr 't', 'row', 'cf:hits', -10";
    "get_counter", Some(&[Read]), &[], reads::counter, "Show a counter
        get_counter 't', 'row', 'cf:hits'";
    "append", Some(&[Write, Read]), &[], writes::append, "Add bytes to the end of a cell
        append 't', 'row', 'cf:log', ',more'";
    "truncate", Some(&[Admin]), &[], tables::truncate::<false>, "Empty a table, and make it one region
        truncate 't'";
    "truncate_preserve", Some(&[Admin]), &[], tables::truncate::<true>, "Empty a table, and keep its regions
        truncate_preserve 't'";
    "disable", Some(&[Admin]), &[], tables::set_enabled::<false>, "Refuse to read or write a table's rows
        disable 't'";
    "enable", Some(&[Admin]), &[], tables::set_enabled::<true>, "Undo disable
        enable 't'";
    "is_enabled", Some(&[]), &[], tables::is_enabled::<true>, "Say whether a table is enabled
        is_enabled 't'";
    "is_disabled", Some(&[]), &[], tables::is_enabled::<false>, "Say whether a table is disabled
        is_disabled 't'";
    "drop", Some(&[Admin]), &[], tables::drop, "Remove a table that has been disabled
        drop 't'";
    "flush", Some(&[Admin]), &[], tables::flush, "Move what is in memory into store files
        flush 't'";
    "major_compact", Some(&[Admin]), &[], tables::compact, "Rewrite a table or family without what was deleted
        major_compact 't'
        major_compact 't', 'cf'";
    "compact", Some(&[Admin]), &[], tables::compact, "The same as major_compact
        compact 't'";
    "split", Some(&[Admin]), &[], tables::split, "Halve each region, or start a new one at a key
        split 't'
        split 't', '20251216'";
    "list_regions", Some(&[Read]), &[], tables::list_regions, "Show each region's keys, size and writes since start-up
        list_regions 't'";
    "status", None, &[], about::status, "Show the server's load
        status
        status 'simple'
        status 'detailed'";
    "version", None, &[], about::version, "Show the server's version
        version";
    "whoami", None, &[], about::whoami, "Show the user that the token belongs to
        whoami";
    "help", None, &[], about::help, "List the commands, or show examples of one
        help
        help 'scan'";
    "exit", None, &[], about::exit, "Leave the shell, as Ctrl-D does
        exit";
    "quit", None, &[], about::exit, "The same as exit
        quit";
};

pub(super) fn find(name: &str, at: usize) -> Parsed<&'static Command> {
    COMMANDS.iter().find(|command| command.name == name).ok_or_else(|| {
        let advice = match closest(name, COMMANDS.iter().map(|command| command.name)) {
            _ if name == "hbase" => "you are in the shell already".into(),
            Some(meant) => format!("did you mean {meant}?"),
            None => "help lists those that there are".into(),
        };
        Mistake::new(at, format!("there is no command {name}; {advice}"))
    })
}

#[cfg(test)]
mod tests {
    use super::super::syntax::parse;
    use super::*;

    #[test]
    fn every_command_has_examples_of_itself() {
        for command in COMMANDS {
            let names = command.help.lines().skip(1).map(|example| parse(example).unwrap().unwrap().name);
            assert_eq!(names.reduce(|a, b| if a == b { a } else { String::new() }).unwrap(), command.name);
        }
    }
}

//! What Tab offers: commands, then a table's name, then the command's options.

use rustyline::completion::{Completer, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

use super::remote::Remote;
use crate::serve::shell::COMMANDS;
use crate::serve::shell::syntax::parse;

pub struct Completion {
    pub remote: Remote,
    /// Of the command that the line continues.
    pub earlier_lines: String,
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(&self, line: &str, at: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let tables = || {
            let lines = self.remote.lines("list").unwrap_or_default();
            // Between the heading, and the count and the time taken.
            lines.get(1..lines.len().saturating_sub(2)).unwrap_or_default().to_vec()
        };
        let (replaced, pairs) = offers(&format!("{}{}", self.earlier_lines, &line[..at]), tables);
        Ok((at.saturating_sub(replaced), pairs))
    }
}

impl Hinter for Completion {
    type Hint = String;
}
impl Highlighter for Completion {}
impl Validator for Completion {}
impl Helper for Completion {}

/// How many bytes at the end of `typed` are replaced, and what by.
fn offers(typed: &str, tables: impl FnOnce() -> Vec<String>) -> (usize, Vec<Pair>) {
    let names = || COMMANDS.iter().map(|command| command.name.to_owned()).collect();
    let offer = |begun: &str, words: Vec<String>, spell: &dyn Fn(&str) -> String| {
        let bare = begun.trim_start_matches(['\'', '"']).to_lowercase();
        let fitting = words.into_iter().filter(|word| word.to_lowercase().starts_with(&bare));
        (begun.len(), fitting.map(|word| Pair { replacement: spell(&word), display: word }).collect())
    };
    let Some((name, arguments)) = typed.trim_start().split_once([' ', '(']) else {
        return offer(typed.trim_start(), names(), &|name| format!("{name} "));
    };
    let Some(command) = COMMANDS.iter().find(|command| command.name == name) else { return (0, Vec::new()) };
    let quoted = |word: &str| format!("'{}'", word.replace('\\', "\\\\").replace('\'', "\\'"));
    let is_in_quotes = || parse(typed).is_err_and(|it| it.is_unfinished && typed[it.at..].starts_with(['\'', '"']));
    if arguments.contains(',') {
        let begun = typed.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap_or_default();
        let options = command.options.iter().filter(|_| !is_in_quotes()).map(|&option| option.to_owned());
        offer(begun, options.collect(), &|option| format!("{option} => "))
    } else if command.table_rights.is_some() {
        offer(arguments.trim_start(), tables(), &quoted)
    } else {
        offer(arguments.trim_start(), if name == "help" { names() } else { Vec::new() }, &quoted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_tables_and_options_are_offered_in_their_places() {
        let completed = |typed: &str| {
            let (replaced, pairs) = offers(typed, || vec!["metrics".into(), "지표".into()]);
            Vec::from_iter(pairs.iter().map(|pair| format!("{}{}", &typed[..typed.len() - replaced], pair.replacement)))
        };
        assert_eq!(completed("sc"), ["scan "]);
        assert_eq!(completed("scan '지"), ["scan '지표'"]);
        assert_eq!(completed("get m"), ["get 'metrics'"]);
        assert_eq!(completed("scan 'metrics', {\nlim"), ["scan 'metrics', {\nLIMIT => "]);
        assert_eq!(completed("help \"inc"), ["help 'incr'"]);
        assert!(completed("scan 'metrics', {STARTROW => 'LIM").is_empty());
    }
}

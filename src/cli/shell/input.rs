//! Lines from a terminal or a script, cut into commands.

use std::fs::{DirBuilder, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use regex_lite::Regex;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use super::completion::Completion;
use super::remote::Remote;
use crate::base::limits::{SHELL_COMMAND_BYTES, SHELL_COMMAND_LINES};
use crate::serve::shell::syntax::parse;

const PROMPT: &str = "saltern> ";
const FURTHER_PROMPT: &str = "       | ";
const HISTORY_ENTRIES: usize = 1_000;

/// What starts a line that was copied from a transcript: `hbase(main):001:0>`, `hbase:002:1*`, `hbase>`, or ours.
static COPIED_PROMPT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^\s*(hbase(\(main\))?:\d+:\d+[>*'"]|hbase>|saltern>|\|) ?"#).expect("it is valid"));

pub struct Command {
    pub text: String,
    /// Empty if the command cannot be read.
    pub name: String,
    /// Where it starts, after any comments.
    pub start: usize,
    first_line: usize,
}

impl Command {
    /// The number of the line of input that has one of its bytes.
    pub fn line_of(&self, at: usize) -> usize {
        self.first_line + self.text.bytes().take(at).filter(|&byte| byte == b'\n').count()
    }
}

pub struct Input {
    source: Source,
    /// Whole lines that have been read and are not yet part of a command.
    pending: String,
    /// The number of the first of them.
    line: usize,
    /// Whether that one had a prompt, so that those which continue it may have too.
    is_transcript: bool,
}

enum Source {
    Script(Box<dyn BufRead>),
    Terminal(Box<Terminal>),
}

struct Terminal {
    editor: Editor<Completion, FileHistory>,
    history: Option<PathBuf>,
    /// The further lines of something that was pasted or recalled.
    ahead: std::vec::IntoIter<String>,
}

impl Input {
    pub fn script(path: Option<&Path>) -> Result<Input> {
        let bytes: Box<dyn Read> = match path {
            Some(path) => Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?),
            None => Box::new(io::stdin()),
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Input::new(Source::Script(Box::new(BufReader::new(text)))))
    }

    pub fn terminal(remote: Remote) -> Result<Input> {
        let config = Config::builder().completion_type(CompletionType::List).history_ignore_space(true);
        let mut editor = Editor::with_config(config.max_history_size(HISTORY_ENTRIES)?.build())?;
        editor.set_helper(Some(Completion { remote, earlier_lines: String::new() }));
        // The shell works without a history. The library makes its file readable by its owner alone.
        let folder = dirs::state_dir().or_else(dirs::cache_dir).map(|folder| folder.join("saltern"));
        let folder = folder.filter(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok());
        let history = folder.map(|folder| folder.join("shell_history"));
        _ = history.as_ref().map(|path| editor.load_history(path));
        Ok(Input::new(Source::Terminal(Box::new(Terminal { editor, history, ahead: Default::default() }))))
    }

    fn new(source: Source) -> Input {
        Input { source, pending: String::new(), line: 1, is_transcript: false }
    }

    /// One with a mistake is returned too, as far as it has been read: the daemon says what is wrong with it.
    pub fn next_command(&mut self) -> Result<Option<Command>> {
        loop {
            match parse(&self.pending) {
                Ok(Some(call)) => return Ok(Some(self.take(call.name, call.at, call.end))),
                Ok(None) => _ = self.cut(self.pending.len()),
                Err(mistake) if mistake.is_unfinished && !self.is_too_long() => {}
                Err(_) => break,
            }
            if !self.read_line()? {
                break;
            }
        }
        Ok((!self.pending.is_empty()).then(|| self.take(String::new(), 0, self.pending.len())))
    }

    fn is_too_long(&self) -> bool {
        self.pending.len() > SHELL_COMMAND_BYTES || self.pending_lines() >= SHELL_COMMAND_LINES
    }

    fn pending_lines(&self) -> usize {
        memchr::memchr_iter(b'\n', self.pending.as_bytes()).count()
    }

    fn take(&mut self, name: String, start: usize, end: usize) -> Command {
        let (first_line, text) = (self.line, self.cut(end));
        if let Source::Terminal(terminal) = &mut self.source {
            terminal.remember(text.trim_start_matches(';').trim_end());
        }
        Command { text, name, start, first_line }
    }

    fn cut(&mut self, end: usize) -> String {
        let text: String = self.pending.drain(..end).collect();
        self.line += text.matches('\n').count();
        text
    }

    /// Returns false at the end of the input.
    fn read_line(&mut self) -> Result<bool> {
        let number = self.line + self.pending_lines();
        let line = match &mut self.source {
            Source::Script(text) => script_line(text).with_context(|| format!("line {number}"))?,
            Source::Terminal(terminal) => terminal.line(&mut self.pending)?,
        };
        let Some(line) = line else { return Ok(false) };
        let prompt = COPIED_PROMPT.find(&line).filter(|_| self.pending.is_empty() || self.is_transcript);
        self.is_transcript = prompt.is_some() || (self.is_transcript && !self.pending.is_empty());
        self.pending.extend([&line[prompt.map_or(0, |prompt| prompt.end())..], "\n"]);
        Ok(true)
    }
}

fn script_line(text: &mut dyn BufRead) -> Result<Option<String>> {
    let mut line = Vec::new();
    if text.take(SHELL_COMMAND_BYTES as u64 + 1).read_until(b'\n', &mut line)? > SHELL_COMMAND_BYTES {
        bail!("it is more than {SHELL_COMMAND_BYTES} bytes");
    }
    let line = String::from_utf8(line).ok().context("it is not UTF-8; save the script in that encoding")?;
    let text = line.trim_end_matches(['\n', '\r']);
    // Otherwise a comment at the top would hide the whole script.
    if text.contains('\r') {
        bail!(
            "it holds a carriage return; save the script with LF or CRLF line endings, and write \\r in double quotes"
        );
    }
    Ok((!line.is_empty()).then(|| text.to_owned()))
}

impl Terminal {
    /// Ctrl-C gives up the command that `pending` has begun.
    fn line(&mut self, pending: &mut String) -> Result<Option<String>> {
        loop {
            if let Some(line) = self.ahead.next() {
                return Ok(Some(line));
            }
            self.editor.helper_mut().into_iter().for_each(|helper| helper.earlier_lines.clone_from(pending));
            match self.editor.readline(if pending.is_empty() { PROMPT } else { FURTHER_PROMPT }) {
                Ok(text) => self.ahead = Vec::from_iter((text + "\n").lines().map(String::from)).into_iter(),
                Err(ReadlineError::Interrupted) => pending.clear(),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn remember(&mut self, command: &str) {
        _ = self.editor.add_history_entry(command);
        _ = self.history.as_ref().map(|path| self.editor.append_history(path));
    }
}

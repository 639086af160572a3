//! In a script, `> text` is a line of the shell's input, and a block of them is run as one script. `table: > line` is
//! line protocol, which is written first. The daemon has `schemas/examples/rowkeys.toml`, and times are Seoul's.

use std::error::Error;

use goldenscript::{Command, Context};
use regex_lite::Regex;

use super::common::Daemon;
use super::{EXAMPLES, shell, start_with_schemas, write};

struct Script {
    daemon: Daemon,
    input: String,
}

impl goldenscript::Runner for Script {
    type Command = Command;

    fn run(&mut self, command: &Command, context: &Context) -> Result<String, Box<dyn Error>> {
        let Some(table) = &context.prefix else {
            self.input.extend([&command.name, "\n"]);
            return Ok(String::new());
        };
        let reply: serde_json::Value =
            serde_json::from_str(&write(&self.daemon, table, &command.name).1).unwrap_or_default();
        Ok(reply["data"][0]["error_message"].as_str().or(reply["error"].as_str()).unwrap_or_default().into())
    }

    fn end_block(&mut self, _: &goldenscript::Block) -> Result<String, Box<dyn Error>> {
        let (_, output) = shell(&self.daemon, &["--keep-going"], std::mem::take(&mut self.input));
        let output =
            Regex::new(r"timestamp=20(2[6-9]|[3-9]\d)-[^,]*")?.replace_all(&output, "timestamp=NOW").into_owned();
        Ok(output.lines().filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect())
    }
}

fn play(name: &str) {
    let mut script = Script { daemon: start_with_schemas(EXAMPLES, &[]), input: String::new() };
    goldenscript::run(&mut script, format!("tests/shell/scripts/{name}")).unwrap();
}

#[test]
fn tutorial() {
    play("tutorial");
}

#[test]
fn cells() {
    play("cells");
}

#[test]
fn tables() {
    play("tables");
}

#[test]
fn mistakes() {
    play("mistakes");
}

#[test]
fn rowkeys() {
    play("rowkeys");
}

//! The commands of the scripts.

use std::error::Error;
use std::fmt::Write as _;

use saltern::query::time_text::parse_time;
use serde_json::Value;

use crate::common::Daemon;

#[derive(goldenscript::Command)]
pub enum Command {
    /// A line of line protocol without its time, and that time in UTC.
    Write(String, String),
    /// A path under `/api/v1/`.
    Get(String),
    Post(String),
}

pub struct Client(pub Daemon);

impl goldenscript::Runner for Client {
    type Command = Command;

    fn run(&mut self, command: &Command, _: &goldenscript::Context) -> Result<String, Box<dyn Error>> {
        let (method, path) = match command {
            Command::Write(line, time) => {
                self.0.write(&format!("{line} {}", parse_time(time, chrono_tz::UTC, 0)?));
                return Ok(String::new());
            }
            Command::Get(path) => ("GET", path),
            Command::Post(path) => ("POST", path),
        };
        let path = path.replace('>', "%3E").replace('<', "%3C").replace(' ', "%20").replace('"', "%22");
        let (status, body) = self.0.request(method, &format!("/api/v1/{path}"), &[], b"");
        let answer: Value = serde_json::from_str(&body)?;
        let Some(all_series) = answer["series"].as_array() else { return Ok(format!("{status} {body}")) };
        let mut text = String::new();
        for series in all_series {
            let columns = series.get("columns").map_or(String::new(), |columns| format!(" {columns}"));
            writeln!(text, "{} {}{columns}", series["measurement"].as_str().unwrap(), series["tags"])?;
            series["rows"].as_array().into_iter().flatten().try_for_each(|row| writeln!(text, "  {row}"))?;
        }
        Ok(if text.is_empty() { "no series".into() } else { text })
    }
}

//! `status`, `rejects`, `flush` and `compact`.

use std::io::Write;

use anyhow::Result;
use bytesize::ByteSize;
use serde_json::Value;

use super::client::Client;
use super::table::{self, cell};

/// How much of a rejected input a table shows.
const INPUT_CHARACTERS: usize = 60;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

#[derive(clap::Args)]
pub struct Status {
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    client: Client,
}

fn heading(names: &[&str]) -> Vec<Vec<String>> {
    vec![names.iter().map(|&name| name.to_owned()).collect()]
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn size(bytes: &Value) -> ByteSize {
    ByteSize(bytes.as_u64().unwrap_or(0))
}

fn duration(seconds: &Value) -> Option<String> {
    Some(humantime::format_duration(std::time::Duration::from_secs(seconds.as_u64()?)).to_string())
}

impl Status {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        let status = self.client.get_json("/api/v1/status", &Vec::new())?;
        if self.format == Format::Json {
            return Ok(writeln!(out, "{status:#}")?);
        }
        let (version, uptime) = (cell(&status["version"]), duration(&status["uptime_seconds"]).unwrap_or_default());
        let (stored, series, disk) = (&status["readings_stored"], &status["series"], size(&status["disk_bytes"]));
        writeln!(out, "saltern {version}, up {uptime}: {stored} readings stored, {series} series, {disk} on disk")?;
        for problem in items(&status["problems"]).chain(Some(&status["schema_error"]).filter(|error| !error.is_null()))
        {
            writeln!(out, "problem: {}", cell(problem))?;
        }

        for warning in items(&status["rowkey_warnings"]) {
            writeln!(out, "warning: {}", cell(warning))?;
        }
        for damage in items(&status["damage"]) {
            writeln!(out, "damage: {}", cell(&damage["description"]))?;
        }

        let mut sources = heading(&["source", "received", "stored", "ignored", "rejected"]);
        for (name, tally) in members(&status["sources"]) {
            let counts = ["received", "stored", "ignored", "rejected"].map(|count| cell(&tally[count]));
            sources.push([table::printable(name)].into_iter().chain(counts).collect());
        }
        let mut tables = heading(&["table", "series", "ttl", "regions", "files", "in files", "in memory"]);
        for (name, status) in members(&status["tables"]) {
            let total = |name: &str| items(&status["regions"]).filter_map(|region| region[name].as_u64()).sum::<u64>();
            tables.push(vec![
                table::printable(name),
                cell(&status["series"]),
                duration(&status["ttl_seconds"]).unwrap_or("forever".into()),
                items(&status["regions"]).count().to_string(),
                total("files").to_string(),
                ByteSize(total("file_bytes")).to_string(),
                ByteSize(total("memstore_bytes")).to_string(),
            ]);
        }
        for rows in [sources, tables] {
            writeln!(out)?;
            table::print(out, "", &rows)?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Rejects {
    /// Try saved rejects again under today's rules: those with these ids, or all
    #[arg(long, value_name = "ID", num_args = 0..)]
    replay: Option<Vec<u64>>,
    /// The most rejects to list, and the most topics that were ignored
    #[arg(long, default_value_t = 100)]
    limit: usize,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    client: Client,
}

impl Rejects {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        let reply = match &self.replay {
            Some(ids) => {
                self.client.post("/api/v1/rejects/replay", &ids.iter().map(|id| ("id", id.to_string())).collect())?
            }
            None => self.client.get_json("/api/v1/rejects", &vec![("limit", self.limit.to_string())])?,
        };
        if self.format == Format::Json {
            return Ok(writeln!(out, "{reply:#}")?);
        } else if self.replay.is_some() {
            return Ok(writeln!(out, "{} mended, {} still rejected", reply["mended"], reply["still_rejected"])?);
        } else if items(&reply["rejects"]).next().is_none() {
            return Ok(writeln!(out, "nothing has been rejected or ignored")?);
        }
        let mut rows = heading(&["id", "time", "source", "kind", "where", "reason", "input"]);
        for entry in items(&reply["rejects"]) {
            let count = entry["count"].as_u64().filter(|&count| count > 1);
            let line = entry["line"].as_u64().map(|line| format!("line {line}"));
            rows.push(vec![
                cell(&entry["id"]),
                cell(&entry["time"]).chars().take(19).chain(['Z']).collect(),
                cell(&entry["source"]),
                cell(&entry["kind"]) + &count.map_or(String::new(), |count| format!(" x{count}")),
                line.unwrap_or_else(|| cell(&entry["topic"])),
                cell(&entry["reason"]),
                cell(&entry["input"]).chars().take(INPUT_CHARACTERS).collect(),
            ]);
        }
        Ok(table::print(out, "", &rows)?)
    }
}

/// Asks for a flush or a compaction, and waits for it.
pub fn maintain(client: &Client, path: &str, out: &mut impl Write) -> Result<()> {
    Ok(writeln!(out, "done: {} on disk", size(&client.post(path, &Vec::new())?["disk_bytes"]))?)
}

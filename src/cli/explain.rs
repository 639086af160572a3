//! `explain`: what an MQTT message would become, with no daemon.

use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::table::{self, printable};
use crate::base::clock::{Clock, SystemClock};
use crate::base::time::to_rfc3339;
use crate::daemon::schemas::{SchemaFiles, Schemas};
use crate::ingest::explanation::{Explained, ExplainedField, Explanation};
use crate::ingest::message::Message;
use crate::ingest::rules::Rules;
use crate::store::TableKind;
use crate::table::rowkey::rowkey;
use crate::table::series::Series;
use crate::table::settings::{TableSettings, schema_for};
use crate::table::template::Template;

#[derive(clap::Args)]
pub struct Explain {
    topic: String,
    /// The payload, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    payload: std::ffi::OsString,
    /// The directory of your schema files
    #[arg(long, env = "SALTERN_SCHEMAS", value_name = "DIR")]
    schemas: Option<PathBuf>,
    /// The publisher's user name
    #[arg(long)]
    user: Option<String>,
    /// The publisher's client id
    #[arg(long)]
    client_id: Option<String>,
    /// As if a broker were replaying it as a retained message
    #[arg(long)]
    retained: bool,
}

impl Explain {
    pub fn run(self, out: &mut impl Write) -> Result<()> {
        let Schemas { tables, rules } = SchemaFiles::read(self.schemas.as_deref())?.parse()?;
        let mut payload = self.payload.into_vec();
        if payload == b"-" {
            payload.clear();
            io::stdin().read_to_end(&mut payload)?;
        }
        let (user, client_id, arrival) =
            (self.user.as_deref(), self.client_id.as_deref(), SystemClock::default().wall());
        let message = Message {
            topic: &self.topic,
            payload: &payload,
            user,
            client_id,
            permit: None,
            retained: self.retained,
            arrival,
        };
        let Explanation { rule, outcomes } = Explanation::of(&message, &Rules::new(rules));
        let mut rows = vec![row("rule", &rule)];
        outcomes.iter().for_each(|outcome| add_rows(&mut rows, outcome, &tables));
        table::print(out, "", &rows)?;
        if rows.iter().any(|row| row.first().is_some_and(|label| label == "rejected")) {
            out.flush()?;
            bail!("the message, or a part of it, would be rejected");
        }
        Ok(())
    }
}

fn row(label: &str, text: &str) -> Vec<String> {
    vec![label.to_owned(), printable(text)]
}

fn add_rows(rows: &mut Vec<Vec<String>>, outcome: &Explained, tables: &[TableSettings]) {
    match outcome {
        Explained::Reading { table, series, time, time_source, fields } => {
            rows.extend([Vec::new(), row("table", table), row("series", series)]);
            let schema = schema_for(table, tables);
            if let TableKind::Readings { salt_buckets } = schema.kind {
                rows.push(row("rowkey", &rowkey(Series(series), salt_buckets, *time)));
            } else if let Some(template) = Template::of(&schema) {
                let mut keys = Vec::from_iter(fields.iter().map(|it| template.rowkey(Series(series), &it.name, *time)));
                keys.dedup();
                rows.extend(
                    keys.iter()
                        .map(|key| key.as_ref().map_or_else(|why| row("rejected", why), |key| row("rowkey", key))),
                );
            }
            rows.push(row("time", &format!("{} ({time_source})", to_rfc3339(*time))));
            for (index, ExplainedField { name, value, kind }) in fields.iter().enumerate() {
                rows.push(row(if index == 0 { "fields" } else { "" }, &format!("{name} = {value} ({kind})")));
            }
        }
        Explained::Ignored { reason } => rows.push(row("ignored", reason)),
        Explained::Rejected { reason } => rows.push(row("rejected", reason)),
        Explained::Publishes { topic } => rows.push(row("publishes", topic)),
    }
}

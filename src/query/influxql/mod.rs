//! InfluxQL, with the meaning that InfluxDB 1.x gives it. `docs/influxdb.md` lists what is supported and what differs.
//!
//! A [`Query`] is parsed whole and then answered one statement after another, a chunk of the reply at a time.

mod bounds;
mod change;
mod datum;
mod effects;
mod filter;
mod formula;
mod json;
mod measurement;
mod scope;
mod select;
mod show;
mod sink;
mod syntax;
mod transform;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

pub use effects::Effect;
pub use json::Style;
pub use scope::{Scope, table_name};
pub use syntax::Bindings;

use super::results::CHUNK_TIME;
use super::{Chunks, Meter, QueryError, Result};
use json::Json;
use select::Selecting;
use show::Showing;
use sink::{Sink, Steps};
use syntax::Statement;

/// A short regular expression can be slow to compile, so a short query has few.
const SHORT_SLASHES: usize = 16;

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(QueryError::Invalid(why.into()))
}

pub struct Query {
    scope: Scope,
    /// Those that have not been started.
    statements: VecDeque<Statement>,
    running: Option<Box<dyn Steps>>,
    /// Once a statement has failed, the rest are not carried out.
    has_failed: bool,
    json: Json,
    is_short: bool,
}

impl Query {
    /// Whether parsing and planning it is too quick to be worth a hand-over to another thread.
    pub fn is_short(text: &str, bindings: &Bindings) -> bool {
        text.len() <= 1_024 && bindings.is_empty() && text.matches('/').count() <= SHORT_SLASHES
    }

    pub fn parse(text: &str, bindings: &Bindings, scope: Scope, style: Style) -> Result<Query> {
        let statements = syntax::parse(text, bindings).or_else(|why| refuse(format!("error parsing query: {why}")))?;
        if statements.is_empty() {
            return refuse("missing required parameter \"q\"");
        }
        let (json, is_short) = (Json::new(style), Query::is_short(text, bindings));
        Ok(Query { scope, statements: statements.into(), running: None, has_failed: false, json, is_short })
    }

    /// What each statement does, and to which tables.
    pub fn effects(&self) -> impl Iterator<Item = (Effect, Vec<String>)> {
        self.statements.iter().map(|statement| effects::of(statement, &self.scope))
    }

    /// Goes on with the running statement or starts the next, and says whether there is more of it.
    fn step(&mut self) -> Result<bool> {
        if let Some(running) = &mut self.running {
            self.scope.meter.check()?;
            return running.step(&mut self.json);
        }
        let Some(statement) = self.statements.pop_front() else { return Ok(false) };
        self.json.start_statement();
        if self.has_failed {
            return refuse("not executed");
        }
        self.scope.meter.check()?;
        self.running = match statement {
            Statement::Select(select) => Some(Box::new(Selecting::start(&select, &self.scope)?)),
            Statement::Show(show) => Some(Box::new(Showing::start(show, &self.scope)?)),
            Statement::Change(change) => change::apply(change, &self.scope).map(|()| None)?,
        };
        Ok(self.running.is_some())
    }
}

impl Chunks for Query {
    fn content_type(&self) -> &'static str {
        "application/json"
    }

    fn meter(&self) -> &Arc<Meter> {
        &self.scope.meter
    }

    fn is_finished(&self) -> bool {
        self.statements.is_empty() && self.running.is_none()
    }

    fn is_at_hand(&mut self) -> bool {
        let is_at_hand =
            |statement: &_| matches!(statement, Statement::Select(it) if select::is_at_hand(it, &self.scope));
        self.is_short && self.statements.len() == 1 && is_at_hand(&self.statements[0])
    }

    /// A statement's failure is part of the reply.
    fn next_chunk(&mut self) -> Result<Vec<u8>> {
        let started = Instant::now();
        while !self.is_finished() && !self.json.is_full() && started.elapsed() < CHUNK_TIME {
            let error = match self.step() {
                Ok(true) => continue,
                outcome => outcome.err().map(|error| error.to_string()),
            };
            self.running = None;
            self.has_failed |= error.is_some();
            self.json.end_statement(error.as_deref(), self.statements.is_empty());
        }
        Ok(self.json.take())
    }
}

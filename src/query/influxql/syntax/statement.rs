//! The grammar of statements.

use chrono_tz::Tz;

use super::lexer::Token;
use super::tokens::Tokens;
use super::{Change, Expr, Field, Fill, Measurements, Page, Parsed, Pattern, Policy, Select, Show, Source};
use super::{Statement, Subject};
use crate::base::time::Order;
use crate::query::influxql::datum::Datum;
use crate::query::time_text::parse_zone;

/// How the statements start that InfluxDB has and Saltern does not.
#[rustfmt::skip]
const UNSUPPORTED: [&str; 33] = [
    "EXPLAIN", "GRANT", "REVOKE", "KILL QUERY", "SET PASSWORD",
    "CREATE CONTINUOUS QUERY", "CREATE SUBSCRIPTION", "CREATE USER",
    "DROP CONTINUOUS QUERY", "DROP SUBSCRIPTION", "DROP USER", "DROP SHARD",
    "SHOW CONTINUOUS QUERIES", "SHOW SUBSCRIPTIONS", "SHOW USERS", "SHOW GRANTS", "SHOW SHARDS", "SHOW SHARD GROUPS",
    "SHOW QUERIES", "SHOW STATS", "SHOW DIAGNOSTICS",
    "SHOW SERIES CARDINALITY", "SHOW SERIES EXACT CARDINALITY",
    "SHOW MEASUREMENT CARDINALITY", "SHOW MEASUREMENT EXACT CARDINALITY",
    "SHOW FIELD KEY CARDINALITY", "SHOW FIELD KEY EXACT CARDINALITY",
    "SHOW TAG KEY CARDINALITY", "SHOW TAG KEY EXACT CARDINALITY",
    "SHOW TAG VALUES CARDINALITY", "SHOW TAG VALUES EXACT CARDINALITY",
    "SHOW SERVERS", "SHOW DATA NODES",
];

impl Tokens<'_> {
    pub fn statement(&mut self) -> Parsed<Statement> {
        if self.sees("SELECT") {
            self.select().map(Statement::Select)
        } else if let Some(start) = UNSUPPORTED.into_iter().find(|start| self.sees(start)) {
            Err(format!("{start} is not supported"))
        } else if self.accept("SHOW") {
            self.show().map(Statement::Show)
        } else {
            self.change().map(Statement::Change)
        }
    }

    fn select(&mut self) -> Parsed<Select> {
        self.expect("SELECT")?;
        let fields = self.list(",", |it| Ok(Field { expr: it.expression()?, alias: it.clause("AS", Self::name)? }))?;
        if self.sees("INTO") {
            return Err("SELECT INTO is not supported".into());
        }
        self.expect("FROM")?;
        Ok(Select {
            fields,
            sources: self.list(",", Self::source)?,
            condition: self.clause("WHERE", Self::expression)?,
            dimensions: self.clause("GROUP BY", |it| it.list(",", Self::expression))?.unwrap_or_default(),
            fill: self.clause("fill (", |it| it.enclosed(Self::fill))?,
            order: self.clause("ORDER BY", Self::order)?,
            rows: self.page("LIMIT", "OFFSET")?,
            series: self.page("SLIMIT", "SOFFSET")?,
            zone: self.clause("tz (", |it| it.enclosed(Self::zone))?,
        })
    }

    fn source(&mut self) -> Parsed<Source> {
        match self.clause("(", |it| it.enclosed(Self::select))? {
            Some(select) => Ok(Source::Subquery(select.into())),
            None => self.measurements().map(Source::Measurements),
        }
    }

    /// `name`, `policy.name`, `database.policy.name` or `database..name`, where the name may be a regular expression.
    fn measurements(&mut self) -> Parsed<Measurements> {
        let mut qualifiers = Vec::new();
        let names = loop {
            if let Some(pattern) = self.take_regex() {
                break pattern;
            }
            let name = if qualifiers.len() == 1 && self.sees(".") { String::new() } else { self.name()? };
            if qualifiers.len() == 2 || !self.accept(".") {
                break Pattern::one_of([name]);
            }
            qualifiers.push(Some(name).filter(|name| !name.is_empty()));
        };
        Ok(Measurements { policy: qualifiers.pop().flatten(), database: qualifiers.pop().flatten(), names })
    }

    fn fill(&mut self) -> Parsed<Fill> {
        let words =
            [("null", Fill::Null), ("none", Fill::None), ("previous", Fill::Previous), ("linear", Fill::Linear)];
        match self.choose(&words).ok_or(()).map_err(|()| self.expression()) {
            Ok(fill) => Ok(fill),
            Err(Ok(Expr::Literal(number))) if number.as_float().is_some() => Ok(Fill::Number(number)),
            Err(_) => Err("fill takes null, none, previous, linear or a number".into()),
        }
    }

    fn order(&mut self) -> Parsed<Order> {
        let directions = [("ASC", Order::OldestFirst), ("DESC", Order::NewestFirst)];
        if let Some(order) = self.choose(&directions) {
            Ok(order)
        } else if self.name()?.eq_ignore_ascii_case("time") {
            Ok(self.choose(&directions).unwrap_or(Order::OldestFirst))
        } else {
            Err("only ORDER BY time is supported".into())
        }
    }

    /// A limit of 0 is no limit.
    fn page(&mut self, limit: &str, offset: &str) -> Parsed<Page> {
        let limit = self.clause(limit, Self::count)?.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        Ok(Page { limit, offset: self.clause(offset, Self::count)?.unwrap_or(0) })
    }

    fn zone(&mut self) -> Parsed<Tz> {
        match self.expression()? {
            Expr::Literal(Datum::Text(name)) => parse_zone(&name).map_err(|why| format!("tz('{name}'): {why}")),
            _ => Err("tz takes a name in single quotes, such as 'Europe/Lisbon'".into()),
        }
    }

    fn show(&mut self) -> Parsed<Show> {
        let subjects = [
            ("DATABASES", Subject::Databases),
            ("RETENTION POLICIES", Subject::Policies),
            ("MEASUREMENTS", Subject::Measurements),
            ("SERIES", Subject::Series),
            ("FIELD KEYS", Subject::FieldKeys),
            ("TAG KEYS", Subject::TagKeys(Pattern::Anything)),
            ("TAG VALUES", Subject::TagValues(Pattern::Anything)),
        ];
        let subject = self.choose(&subjects).ok_or_else(|| self.expected(&subjects.map(|it| it.0).join(", ")))?;
        let (database, sources) = (self.clause("ON", Self::name)?, Vec::new());
        let mut show = Show { subject, database, sources, condition: None, rows: Page::ALL };
        if matches!(show.subject, Subject::Databases | Subject::Policies) {
            return Ok(show);
        }
        show.sources = self.sources()?;
        match &mut show.subject {
            Subject::Measurements if self.accept("WITH MEASUREMENT =") || self.accept("WITH MEASUREMENT =~") => {
                show.sources = vec![self.measurements()?];
            }
            Subject::TagKeys(keys) if self.accept("WITH KEY") => *keys = self.keys()?,
            Subject::TagValues(keys) => *keys = self.expect("WITH KEY").and_then(|()| self.keys())?,
            _ => {}
        }
        Ok(Show { condition: self.clause("WHERE", Self::expression)?, rows: self.page("LIMIT", "OFFSET")?, ..show })
    }

    fn sources(&mut self) -> Parsed<Vec<Measurements>> {
        Ok(self.clause("FROM", |it| it.list(",", Self::measurements))?.unwrap_or_default())
    }

    fn keys(&mut self) -> Parsed<Pattern> {
        if self.accept("IN (") {
            return self.enclosed(|it| it.list(",", Self::name)).map(Pattern::one_of);
        }
        let is_negated = self.sees("!=") || self.sees("<>") || self.sees("!~");
        let keys = match self.choose(&[("=", false), ("!=", false), ("<>", false), ("=~", true), ("!~", true)]) {
            Some(true) => self.regex()?,
            Some(false) => Pattern::one_of([self.name()?]),
            None => return Err(self.expected("IN, =, =~")),
        };
        Ok(if is_negated { Pattern::Not(keys.into()) } else { keys })
    }

    fn change(&mut self) -> Parsed<Change> {
        if self.accept("CREATE DATABASE") {
            let (database, default) = (self.name()?, Policy { is_default: true, ..Policy::default() });
            let policy = if self.accept("WITH") { self.policy_options(default)? } else { default };
            Ok(Change::Create { database, policy })
        } else if self.accept("CREATE RETENTION POLICY") {
            let (name, database) = self.policy_on_database()?;
            Ok(Change::Create {
                database,
                policy: self.policy_options(Policy { name: Some(name), ..Policy::default() })?,
            })
        } else if self.accept("ALTER RETENTION POLICY") {
            let (name, database) = self.policy_on_database()?;
            let policy = self.policy_options(Policy { name: Some(name), ..Policy::default() })?;
            Ok(Change::AlterPolicy { database, policy })
        } else if self.accept("DROP RETENTION POLICY") {
            self.policy_on_database().map(|(name, database)| Change::DropPolicy { database, name })
        } else if self.accept("DROP DATABASE") {
            self.name().map(Change::DropDatabase)
        } else if self.accept("DROP MEASUREMENT") {
            let source = Measurements { names: Pattern::one_of([self.name()?]), ..Measurements::default() };
            Ok(Change::Delete { sources: vec![source], condition: None })
        } else if let Some(takes_time) = self.choose(&[("DELETE", true), ("DROP SERIES", false)]) {
            match (self.sources()?, self.clause("WHERE", Self::expression)?) {
                (sources, None) if sources.is_empty() => Err(self.expected("FROM, WHERE")),
                (_, Some(condition)) if !takes_time && condition.contains(&Expr::is_time) => {
                    Err("DROP SERIES takes no condition on time; DELETE does".into())
                }
                (sources, condition) => Ok(Change::Delete { sources, condition }),
            }
        } else {
            Err(self.expected("SELECT, SHOW, CREATE, ALTER, DROP, DELETE"))
        }
    }

    fn policy_on_database(&mut self) -> Parsed<(String, String)> {
        Ok((self.name()?, self.expect("ON").and_then(|()| self.name())?))
    }

    fn policy_options(&mut self, mut policy: Policy) -> Parsed<Policy> {
        loop {
            if self.accept("DURATION") {
                policy.duration = Some(self.policy_duration()?);
            } else if self.accept("SHARD DURATION") {
                // It says how InfluxDB lays out its files, and changes no answer.
                self.policy_duration()?;
            } else if self.accept("REPLICATION") {
                if self.count()? != 1 {
                    return Err("a REPLICATION other than 1 is not supported".into());
                }
            } else if self.accept("NAME") {
                policy.name = Some(self.name()?);
            } else if self.accept("DEFAULT") {
                policy.is_default = true;
            } else {
                return Ok(policy);
            }
        }
    }

    fn policy_duration(&mut self) -> Parsed<i64> {
        let duration = self.take(|token| if let Token::Duration(duration) = token { Some(*duration) } else { None });
        duration.or_else(|| self.accept("INF").then_some(0)).ok_or_else(|| self.expected("duration"))
    }
}

//! Statements as they were written.

use chrono_tz::Tz;

use super::Pattern;
use crate::base::time::Order;
use crate::query::influxql::datum::{Datum, Operator};

#[derive(Clone, Debug)]
pub enum Statement {
    Select(Select),
    Show(Show),
    Change(Change),
}

#[derive(Clone, Debug)]
pub struct Select {
    pub fields: Vec<Field>,
    pub sources: Vec<Source>,
    pub condition: Option<Expr>,
    pub dimensions: Vec<Expr>,
    pub fill: Option<Fill>,
    pub order: Option<Order>,
    /// Of the rows of each series.
    pub rows: Page,
    pub series: Page,
    pub zone: Option<Tz>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub expr: Expr,
    pub alias: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Source {
    Measurements(Measurements),
    Subquery(Box<Select>),
}

#[derive(Clone, Debug, Default)]
pub struct Measurements {
    pub database: Option<String>,
    pub policy: Option<String>,
    pub names: Pattern,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Fill {
    #[default]
    Null,
    None,
    Previous,
    Linear,
    Number(Datum),
}

/// A `LIMIT` and its `OFFSET`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Page {
    pub offset: usize,
    pub limit: usize,
}

impl Page {
    pub const ALL: Page = Page { offset: 0, limit: usize::MAX };

    pub fn of<T>(self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        items.into_iter().skip(self.offset).take(self.limit)
    }

    /// How many items it takes to fill it.
    pub fn end(self) -> usize {
        self.offset.saturating_add(self.limit)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Literal(Datum),
    Duration(i64),
    Regex(Pattern),
    Name(Name),
    Wildcard(Option<Cast>),
    /// The function's name is in lower case.
    Call(String, Vec<Expr>),
    Binary(Box<Expr>, Operator, Box<Expr>),
    /// `=~`, or if not `true`, `!~`.
    Matches(Box<Expr>, Pattern, bool),
    /// `AND` and `OR` are lists, so that a chain of thousands is no deeper than one of two.
    All(Vec<Expr>),
    Any(Vec<Expr>),
}

/// Of a field or a tag.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub text: String,
    pub cast: Option<Cast>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cast {
    Tag,
    Field,
    Float,
    Integer,
    Unsigned,
    String,
    Boolean,
}

impl Expr {
    pub fn name(text: &str, cast: Option<Cast>) -> Expr {
        Expr::Name(Name { text: text.into(), cast })
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Expr::Name(name) if name.cast.is_none() && name.text.eq_ignore_ascii_case("time"))
    }

    pub fn children(&self) -> impl Iterator<Item = &Expr> {
        let (pair, list): ([Option<&Expr>; 2], &[Expr]) = match self {
            Expr::Binary(left, _, right) => ([Some(left), Some(right)], &[]),
            Expr::Matches(text, ..) => ([Some(text), None], &[]),
            Expr::Call(_, list) | Expr::All(list) | Expr::Any(list) => ([None, None], list),
            _ => ([None, None], &[]),
        };
        pair.into_iter().flatten().chain(list)
    }

    /// Whether it, or anything in it, passes `test`.
    pub fn contains(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.children().any(|child| child.contains(test))
    }

    /// How many expressions it is made of.
    pub fn size(&self) -> usize {
        1 + self.children().map(Expr::size).sum::<usize>()
    }

    pub(super) fn height(&self) -> usize {
        1 + self.children().map(Expr::height).max().unwrap_or(0)
    }
}

#[derive(Clone, Debug)]
pub struct Show {
    pub subject: Subject,
    pub database: Option<String>,
    /// None stands for all of them.
    pub sources: Vec<Measurements>,
    pub condition: Option<Expr>,
    pub rows: Page,
}

#[derive(Clone, Debug)]
pub enum Subject {
    Databases,
    Policies,
    Measurements,
    Series,
    FieldKeys,
    TagKeys(Pattern),
    TagValues(Pattern),
}

#[derive(Clone, Debug)]
pub enum Change {
    /// A database, or one of its retention policies.
    Create {
        database: String,
        policy: Policy,
    },
    AlterPolicy {
        database: String,
        policy: Policy,
    },
    DropDatabase(String),
    DropPolicy {
        database: String,
        name: String,
    },
    /// `DELETE`, `DROP SERIES` and `DROP MEASUREMENT`. No sources stands for all of them.
    Delete {
        sources: Vec<Measurements>,
        condition: Option<Expr>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub name: Option<String>,
    /// 0 is for ever.
    pub duration: Option<i64>,
    pub is_default: bool,
}

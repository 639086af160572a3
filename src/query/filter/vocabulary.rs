//! The filters that a string can name, and their arguments.

use super::parse::{Parser, Result};
use super::{Column, Rule};

type Read = fn(&mut Parser) -> Result<Rule>;

pub struct Entry {
    name: &'static str,
    /// As a person would be told them.
    pub arguments: &'static str,
    pub read: Read,
}

const fn entry(name: &'static str, arguments: &'static str, read: Read) -> Entry {
    Entry { name, arguments, read }
}

const COMPARISON: &str = "operator, 'type:operand'";
const SINGLE_COLUMN: &str = "'family', 'qualifier', operator, 'type:operand'[, filterIfMissing, latestVersionOnly]";

static ENTRIES: [Entry; 19] = [
    entry("RowFilter", COMPARISON, |given| given.comparison().map(Rule::Row)),
    entry("FamilyFilter", COMPARISON, |given| given.comparison().map(Rule::Family)),
    entry("QualifierFilter", COMPARISON, |given| given.comparison().map(Rule::Qualifier)),
    entry("ValueFilter", COMPARISON, |given| given.comparison().map(Rule::Value)),
    entry("PrefixFilter", "'prefix'", |given| given.string().map(Rule::Prefix)),
    entry("InclusiveStopFilter", "'row'", |given| given.string().map(Rule::InclusiveStop)),
    entry("PageFilter", "rows", |given| given.count().map(Rule::Page)),
    entry("KeyOnlyFilter", "[lengthAsValue]", |given| {
        Ok(Rule::KeyOnly { length_as_value: given.has_argument() && given.boolean()? })
    }),
    entry("FirstKeyOnlyFilter", "", |_| Ok(Rule::FirstKeyOnly)),
    entry("ColumnPrefixFilter", "'prefix'", |given| Ok(Rule::column_prefixes(vec![given.string()?]))),
    entry("MultipleColumnPrefixFilter", "'prefix', ...", |given| {
        list(given, Parser::string).map(Rule::column_prefixes)
    }),
    entry("ColumnRangeFilter", "'min', minIncluded, 'max', maxIncluded", |given| {
        let mut end = || Ok(Some((given.string()?, given.boolean()?)).filter(|(qualifier, _)| !qualifier.is_empty()));
        Ok(Rule::ColumnRange { min: end()?.map(|(qualifier, included)| (qualifier.into(), included)), max: end()? })
    }),
    entry("ColumnPaginationFilter", "limit, offset", |given| {
        Ok(Rule::ColumnPagination { limit: given.count()?, offset: given.count()? })
    }),
    entry("ColumnCountGetFilter", "limit", |given| given.count().map(Rule::ColumnCountGet)),
    entry("TimestampsFilter", "timestamp, ...", |given| list(given, Parser::number).map(Rule::timestamps)),
    entry("DependentColumnFilter", "'family', 'qualifier'[, drop[, operator, 'type:operand']]", |given| {
        Ok(Rule::DependentColumn {
            column: column(given)?,
            drop: given.has_argument() && given.boolean()?,
            comparison: given.has_argument().then(|| given.comparison()).transpose()?,
        })
    }),
    entry("ColumnValueFilter", "'family', 'qualifier', operator, 'type:operand'", |given| {
        Ok(Rule::ColumnValue(column(given)?, given.comparison()?))
    }),
    entry("SingleColumnValueFilter", SINGLE_COLUMN, |given| single_column_value(given, false)),
    entry("SingleColumnValueExcludeFilter", SINGLE_COLUMN, |given| single_column_value(given, true)),
];

pub fn find(name: &str) -> std::result::Result<&'static Entry, String> {
    match ENTRIES.iter().find(|entry| entry.name.eq_ignore_ascii_case(name)) {
        Some(entry) if entry.name == name => Ok(entry),
        Some(entry) => Err(format!("`{name}` is spelled {}", entry.name)),
        None => {
            let names = Vec::from_iter(ENTRIES.iter().map(|entry| entry.name)).join(", ");
            Err(format!("there is no filter `{name:.40}`: use one of {names}"))
        }
    }
}

fn list<'a, T>(given: &mut Parser<'a>, read: fn(&mut Parser<'a>) -> Result<T>) -> Result<Vec<T>> {
    std::iter::from_fn(|| given.has_argument().then(|| read(given))).collect()
}

fn column(given: &mut Parser) -> Result<Column> {
    Ok(Column { family: given.string()?, qualifier: given.string()? })
}

fn single_column_value(given: &mut Parser, exclude: bool) -> Result<Rule> {
    let (column, comparison) = (column(given)?, given.comparison()?);
    let (if_missing, latest_only) =
        if given.has_argument() { (given.boolean()?, given.boolean()?) } else { (false, true) };
    Ok(Rule::SingleColumnValue { column, comparison, if_missing, latest_only, exclude })
}

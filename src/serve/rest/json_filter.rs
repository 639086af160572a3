//! A scanner's filter, which is JSON rather than the filter language.

use serde::Deserialize;

use super::cell_set::Base64;
use crate::base::limits::{FILTER_BYTES, FILTER_DEPTH, FILTER_REGEXES, FILTER_TERMS, KIB};
use crate::query::filter::{Column, Comparator, Comparison, Filter, Operator, Rule};

type Result<T> = std::result::Result<T, String>;

/// The properties of every type of filter together.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Model {
    r#type: String,
    op: String,
    comparator: Option<ComparatorModel>,
    value: Option<serde_json::Value>,
    filters: Vec<Model>,
    limit: Option<u64>,
    offset: u64,
    family: Option<Base64>,
    qualifier: Base64,
    if_missing: bool,
    latest_version: Option<bool>,
    min_column: Base64,
    min_column_inclusive: bool,
    max_column: Base64,
    max_column_inclusive: bool,
    drop_dependent_column: bool,
    prefixes: Vec<Base64>,
    timestamps: Vec<i64>,
    ranges: Vec<RowRange>,
    /// Of filters that are refused by their names.
    #[serde(rename = "chance", alias = "fuzzyKeys")]
    _unused: serde::de::IgnoredAny,
}

#[derive(Deserialize)]
struct ComparatorModel {
    r#type: String,
    #[serde(default)]
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct RowRange {
    start_row: Base64,
    start_row_inclusive: Option<bool>,
    stop_row: Base64,
    stop_row_inclusive: bool,
}

pub fn parse(json: &str) -> Result<Filter> {
    if json.len() > FILTER_BYTES {
        return Err(format!("a filter may be at most {} KiB long", FILTER_BYTES / KIB));
    }
    let model: Model = serde_json::from_str(json).map_err(|error| format!("a scanner's filter is JSON: {error}"))?;
    Builder::default().filter(model, 0)
}

#[derive(Default)]
struct Builder {
    terms: usize,
    regexes: usize,
}

impl Builder {
    fn filter(&mut self, mut it: Model, depth: usize) -> Result<Filter> {
        self.terms += 1 + it.ranges.len();
        if depth > FILTER_DEPTH || self.terms > FILTER_TERMS {
            return Err(format!("a filter may have {FILTER_TERMS} terms, nested {FILTER_DEPTH} deep"));
        }
        let mut terms = it.filters.drain(..).map(|term| self.filter(term, depth + 1)).collect::<Result<Vec<_>>>()?;
        match (&*it.r#type, &*it.op, terms.len()) {
            ("FilterList", "MUST_PASS_ALL", _) => Ok(Filter::All(terms)),
            ("FilterList", "MUST_PASS_ONE", _) => Ok(Filter::Any(terms)),
            ("FilterList", ..) => Err("a FilterList's `op` is MUST_PASS_ALL or MUST_PASS_ONE".into()),
            ("SkipFilter", _, 1) => Ok(Filter::Skip(terms.remove(0).into())),
            ("WhileMatchFilter", _, 1) => Ok(Filter::While(terms.remove(0).into())),
            (name @ ("SkipFilter" | "WhileMatchFilter"), ..) => Err(format!("a {name} needs one filter in `filters`")),
            ("MultiRowRangeFilter", ..) if it.ranges.is_empty() => Err("a MultiRowRangeFilter needs `ranges`".into()),
            ("MultiRowRangeFilter", ..) => {
                it.ranges.into_iter().map(RowRange::filter).collect::<Result<_>>().map(Filter::Any)
            }
            (name, ..) => {
                let name = format!("{name:.40}");
                self.rule(it).map(Filter::Rule).map_err(|why| format!("filter {name:?}: {why}"))
            }
        }
    }

    fn rule(&mut self, it: Model) -> Result<Rule> {
        let value = it.value.as_ref().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let value = value.ok_or_else(|| "`value` is missing".to_owned());
        let bytes = || Base64::decode(&value.clone()?);
        let limit = it.limit.ok_or("`limit` is missing");
        let column = it.family.map(|family| Column { family: family.0, qualifier: it.qualifier.0 });
        let column = column.ok_or("`family` is missing");
        let comparison = it.comparator.map(|comparator| self.comparison(&it.op, &comparator)).transpose()?;
        let comparison = comparison.ok_or("`comparator` is missing");
        let end = |qualifier: Base64, included| (!qualifier.0.is_empty()).then_some((qualifier.0, included));
        Ok(match &*it.r#type {
            "RowFilter" => Rule::Row(comparison?),
            "FamilyFilter" => Rule::Family(comparison?),
            "QualifierFilter" => Rule::Qualifier(comparison?),
            "ValueFilter" => Rule::Value(comparison?),
            "PrefixFilter" => Rule::Prefix(bytes()?),
            "InclusiveStopFilter" => Rule::InclusiveStop(bytes()?),
            "PageFilter" => Rule::Page(value?.parse().map_err(|_| "`value` is not a number of rows")?),
            "KeyOnlyFilter" => Rule::KeyOnly { length_as_value: false },
            "FirstKeyOnlyFilter" => Rule::FirstKeyOnly,
            "ColumnPrefixFilter" => Rule::column_prefixes(vec![bytes()?]),
            "MultipleColumnPrefixFilter" => Rule::column_prefixes(it.prefixes.into_iter().map(|it| it.0).collect()),
            "ColumnRangeFilter" => Rule::ColumnRange {
                min: end(it.min_column, it.min_column_inclusive).map(|(min, included)| (min.into(), included)),
                max: end(it.max_column, it.max_column_inclusive),
            },
            "ColumnPaginationFilter" => Rule::ColumnPagination { limit: limit?, offset: it.offset },
            "ColumnCountGetFilter" => Rule::ColumnCountGet(limit?),
            "TimestampsFilter" => Rule::timestamps(it.timestamps),
            "DependentColumnFilter" => {
                Rule::DependentColumn { column: column?, drop: it.drop_dependent_column, comparison: comparison.ok() }
            }
            "ColumnValueFilter" => Rule::ColumnValue(column?, comparison?),
            name @ ("SingleColumnValueFilter" | "SingleColumnValueExcludeFilter") => Rule::SingleColumnValue {
                column: column?,
                comparison: comparison?,
                if_missing: it.if_missing,
                latest_only: it.latest_version.unwrap_or(true),
                exclude: name != "SingleColumnValueFilter",
            },
            _ => return Err("there is no such `type` here".into()),
        })
    }

    fn comparison(
        &mut self,
        operator: &str,
        ComparatorModel { r#type, value }: &ComparatorModel,
    ) -> Result<Comparison> {
        let operator = match operator {
            "LESS" => Operator::Less,
            "LESS_OR_EQUAL" => Operator::LessOrEqual,
            "EQUAL" => Operator::Equal,
            "NOT_EQUAL" => Operator::NotEqual,
            "GREATER_OR_EQUAL" => Operator::GreaterOrEqual,
            "GREATER" => Operator::Greater,
            _ => return Err("`op` is LESS, LESS_OR_EQUAL, EQUAL, NOT_EQUAL, GREATER_OR_EQUAL or GREATER".into()),
        };
        let comparator = match r#type.as_str() {
            "BinaryComparator" => Comparator::Binary(Base64::decode(value)?),
            "BinaryPrefixComparator" => Comparator::BinaryPrefix(Base64::decode(value)?),
            "SubstringComparator" => Comparator::substring(value.as_bytes()),
            "RegexStringComparator" if self.regexes == FILTER_REGEXES => {
                return Err(format!("a filter may have {FILTER_REGEXES} regular expressions"));
            }
            "RegexStringComparator" => {
                self.regexes += 1;
                Comparator::regex(value)?
            }
            other => return Err(format!("there is no comparator `{other:.40}` here")),
        };
        Comparison::new(operator, comparator)
    }
}

impl RowRange {
    fn filter(self) -> Result<Filter> {
        let from = if self.start_row_inclusive.unwrap_or(true) { Operator::GreaterOrEqual } else { Operator::Greater };
        let to = if self.stop_row_inclusive { Operator::LessOrEqual } else { Operator::Less };
        let ends = [(from, self.start_row.0), (to, self.stop_row.0)].into_iter().filter(|(_, key)| !key.is_empty());
        let tests = ends.map(|(operator, key)| Comparison::new(operator, Comparator::Binary(key)));
        tests.map(|test| Ok(Filter::Rule(Rule::Row(test?)))).collect::<Result<_>>().map(Filter::All)
    }
}

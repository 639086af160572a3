//! What each column is for, and the type of its values, from the options and the cells at the start of the file.

use anyhow::{Result, anyhow};

use super::header::Header;
use super::number::{Decimal, boolean, is_identifier, is_missing_number};
use super::rows::Row;
use crate::base::value::Value;
use crate::ingest::import::{Options, Question, Sink};
use crate::ingest::payload::scalar::names_identifier;
use crate::query::format::{spelling, unguard};

/// After this many values and a sign of their decimal mark, only an identifier can still change what a column is taken for.
const ENOUGH_VALUES: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Time,
    Measurement,
    Tag,
    Skipped,
    Number(Decimal),
    Boolean,
    Text,
    /// Each cell is taken for what it looks like. So are those of a column that is empty at the start of the file.
    Mixed(Decimal),
    /// A field of Saltern's own export, where the spelling of each cell gives its type.
    Exported,
}

impl Role {
    pub fn describe(self) -> &'static str {
        match self {
            Role::Time => "time",
            Role::Measurement => "measurement",
            Role::Tag => "tags",
            Role::Skipped => "left out",
            Role::Number(Decimal::Point) => "numbers",
            Role::Number(Decimal::Comma) => "numbers (1,5)",
            Role::Boolean => "booleans",
            Role::Text => "text",
            Role::Mixed(_) => "any type",
            Role::Exported => "fields",
        }
    }
}

pub struct Column {
    pub name: String,
    /// As the name of a field in line protocol.
    pub spelled: Vec<u8>,
    pub role: Role,
}

/// What one column's cells look like. The pairs are by [`Decimal::BOTH`].
#[derive(Clone, Default)]
pub struct Census {
    values: usize,
    booleans: usize,
    numbers: [usize; 2],
    /// The numbers that only this decimal mark explains.
    evidence: [usize; 2],
    has_identifier: bool,
    /// The line and the text of the first number that each mark reads differently.
    unclear: Option<(u64, String)>,
}

impl Census {
    pub fn add(&mut self, row: &Row, column: usize, options: &Options, scratch: &mut String) {
        let cell = row.cell(column);
        if self.values >= ENOUGH_VALUES && self.decimal().is_some() {
            self.has_identifier |= is_identifier(cell);
            return;
        }
        let ends_in_digit = cell.ends_with(|last: char| last.is_ascii_digit());
        if (!ends_in_digit && is_missing_number(cell)) || options.missing.iter().any(|mark| mark == cell) {
            return;
        }
        let read = Decimal::BOTH.map(|decimal| decimal.read(cell, scratch));
        self.values += 1;
        self.booleans += usize::from(boolean(cell).is_some());
        self.has_identifier |= is_identifier(cell);
        for (index, decimal) in Decimal::BOTH.into_iter().enumerate().filter(|(index, _)| read[*index].is_some()) {
            self.numbers[index] += 1;
            self.evidence[index] += usize::from(read[1 - index].is_none() && cell.contains(decimal.mark()));
        }
        if self.unclear.is_none() && matches!(read, [Some(one), Some(other)] if one != other) {
            self.unclear = Some((row.line, cell.to_owned()));
        }
    }

    /// A few cells of another kind are mistakes in a column of numbers, not a reason to make it text.
    fn is_numeric(&self) -> bool {
        !self.has_identifier && self.numbers.iter().any(|&count| count > 0 && 2 * count >= self.values)
    }

    fn decimal(&self) -> Option<Decimal> {
        let [point, comma] = self.evidence;
        (point != comma).then_some(if point > comma { Decimal::Point } else { Decimal::Comma })
    }
}

pub struct Survey<'a> {
    pub header: &'a Header,
    pub censuses: Vec<Census>,
    pub separator: u8,
    pub is_export: bool,
    pub options: &'a Options,
}

impl Survey<'_> {
    pub fn columns(&self, sink: &mut impl Sink) -> Result<Vec<Column>> {
        let mut roles = self.given_roles()?;
        let fields = || self.censuses.iter().zip(&roles).filter(|(it, role)| role.is_none() && it.is_numeric());
        let shown = Decimal::BOTH.map(|decimal| fields().any(|(census, _)| census.decimal() == Some(decimal)));
        let mut file_decimal = self.options.decimal.or(match shown {
            [true, false] => Some(Decimal::Point),
            [false, true] => Some(Decimal::Comma),
            _ => None,
        });
        let (numbers, mixed) =
            (self.header.positions(&self.options.number)?, self.header.positions(&self.options.mixed)?);
        let mut columns: Vec<Column> = Vec::new();
        for (index, census) in self.censuses.iter().enumerate() {
            let name = self.name(index, &columns);
            let role = match roles[index].take() {
                Some(role) => role,
                None if numbers.contains(&index) => Role::Number(self.decimal(census, &mut file_decimal, sink)?),
                None if mixed.contains(&index) || census.values == 0 => {
                    Role::Mixed(self.decimal(census, &mut file_decimal, sink)?)
                }
                None if names_identifier(&name) => Role::Text,
                None if census.is_numeric() => Role::Number(self.decimal(census, &mut file_decimal, sink)?),
                None if 2 * census.booleans > census.values => Role::Boolean,
                None => Role::Text,
            };
            let mut spelled = Vec::new();
            if !matches!(role, Role::Skipped | Role::Time) {
                spelling::field_name(&mut spelled, &name).map_err(|why| anyhow!("{why}; rename the column"))?;
            }
            columns.push(Column { name, spelled, role });
        }
        Ok(columns)
    }

    /// The roles that do not depend on the cells.
    fn given_roles(&self) -> Result<Vec<Option<Role>>> {
        let Survey { header, options, .. } = self;
        let mut roles = vec![None; header.names.len()];
        if let (true, Some(&time)) = (self.is_export, header.time.first()) {
            roles.fill(Some(Role::Exported));
            roles[..time].fill(Some(Role::Tag));
            roles[0] = Some(if options.measurement.is_some() { Role::Skipped } else { Role::Measurement });
        } else if header.names[0].is_empty() && self.censuses[0].is_numeric() {
            roles[0] = Some(Role::Skipped);
        }
        let text = options.text.iter().map(|name| (name, Role::Text));
        let tags = options.tag_columns().map(|name| (name, Role::Tag));
        for (name, role) in text.chain(tags).chain(options.skip.iter().map(|name| (name, Role::Skipped))) {
            roles[header.position(name)?] = Some(role);
        }
        header.time.iter().for_each(|&column| roles[column] = Some(Role::Time));
        Ok(roles)
    }

    /// A column with no name, or with that of an earlier one, is told apart by its number.
    fn name(&self, index: usize, earlier: &[Column]) -> String {
        match (&self.header.names[index][..], &self.header.row) {
            (_, Some(row)) if self.is_export => unguard(row.raw(index).trim_end_matches('\r')).to_owned(),
            ("", _) => format!("column_{}", index + 1),
            (name, _) if earlier.iter().any(|column| column.name == name) => format!("{name}_{}", index + 1),
            (name, _) => name.to_owned(),
        }
    }

    fn decimal(&self, census: &Census, of_file: &mut Option<Decimal>, sink: &mut impl Sink) -> Result<Decimal> {
        if let Some(decimal) = self.options.decimal.or(census.decimal()).or(*of_file) {
            return Ok(decimal);
        }
        // Where commas part the cells, 1.234 is what it seems.
        let is_open = |(_, cell): &&(u64, String)| self.separator != b',' || cell.contains(',');
        let Some((line, cell)) = census.unclear.as_ref().filter(is_open) else { return Ok(Decimal::Point) };
        let meaning = |decimal: Decimal| match decimal.read(cell, &mut String::new()) {
            Some(Value::Float(float)) => float.to_string(),
            _ => cell.clone(),
        };
        let answers = [("point", meaning(Decimal::Point)), ("comma", meaning(Decimal::Comma))];
        let answer = sink.ask(Question { line: *line, value: cell, option: "--decimal", answers })?;
        Ok(*of_file.insert(Decimal::BOTH[answer]))
    }
}

//! The methods of HBase's Thrift 1 service: what each does, and what its arguments are.

use Argument::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    ListTables,
    IsEnabled,
    IsAvailable,
    Families,
    Regions,
    Create,
    SetEnabled(bool),
    Drop,
    Compact {
        major: bool,
    },
    GetCells,
    GetRows,
    Mutate,
    DeleteAll {
        whole_row: bool,
    },
    /// `answers` with the sum, or with nothing.
    Increment {
        answers: bool,
    },
    Append,
    CheckAndPut,
    OpenScanner,
    NextRows,
    CloseScanner,
}

#[derive(Clone, Copy)]
pub enum Argument {
    Table,
    /// One, or a list. So are `Column`, `Value` and `Mutation`.
    Row,
    Column,
    Value,
    Mutation,
    Batches,
    Timestamp,
    /// Of versions or of rows.
    Count,
    Amount,
    Start,
    Stop,
    Prefix,
    Filter,
    BatchSize,
    Sorted,
    Reversed,
    Scanner,
    Descriptors,
    Increments,
    Attributes,
    /// A struct with these fields.
    Nested(&'static [Argument]),
    Unused,
}

const SCAN: Argument = Nested(&[Start, Stop, Timestamp, Column, Unused, Filter, BatchSize, Sorted, Reversed]);
pub const INCREMENT: &[Argument] = &[Table, Row, Column, Amount];

/// The arguments are numbered from 1.
pub fn method(name: &[u8]) -> Option<(Work, &'static [Argument])> {
    Some(match name {
        b"getTableNames" => (Work::ListTables, &[]),
        b"isTableEnabled" => (Work::IsEnabled, &[Table]),
        b"isTableAvailable" => (Work::IsAvailable, &[Table]),
        b"getColumnDescriptors" => (Work::Families, &[Table]),
        b"getTableRegions" => (Work::Regions, &[Table]),
        b"createTable" => (Work::Create, &[Table, Descriptors]),
        b"enableTable" => (Work::SetEnabled(true), &[Table]),
        b"disableTable" => (Work::SetEnabled(false), &[Table]),
        b"deleteTable" => (Work::Drop, &[Table]),
        b"compact" => (Work::Compact { major: false }, &[Table]),
        b"majorCompact" => (Work::Compact { major: true }, &[Table]),
        b"get" => (Work::GetCells, &[Table, Row, Column]),
        b"getVer" => (Work::GetCells, &[Table, Row, Column, Count]),
        b"getVerTs" => (Work::GetCells, &[Table, Row, Column, Timestamp, Count]),
        b"getRow" | b"getRows" => (Work::GetRows, &[Table, Row]),
        b"getRowTs" | b"getRowsTs" => (Work::GetRows, &[Table, Row, Timestamp]),
        b"getRowWithColumns" | b"getRowsWithColumns" => (Work::GetRows, &[Table, Row, Column]),
        b"getRowWithColumnsTs" | b"getRowsWithColumnsTs" => (Work::GetRows, &[Table, Row, Column, Timestamp]),
        b"mutateRow" => (Work::Mutate, &[Table, Row, Mutation, Attributes]),
        b"mutateRowTs" => (Work::Mutate, &[Table, Row, Mutation, Timestamp, Attributes]),
        b"mutateRows" => (Work::Mutate, &[Table, Batches, Attributes]),
        b"mutateRowsTs" => (Work::Mutate, &[Table, Batches, Timestamp, Attributes]),
        b"deleteAll" => (Work::DeleteAll { whole_row: false }, &[Table, Row, Column]),
        b"deleteAllTs" => (Work::DeleteAll { whole_row: false }, &[Table, Row, Column, Timestamp]),
        b"deleteAllRow" => (Work::DeleteAll { whole_row: true }, &[Table, Row]),
        b"deleteAllRowTs" => (Work::DeleteAll { whole_row: true }, &[Table, Row, Timestamp]),
        b"atomicIncrement" => (Work::Increment { answers: true }, INCREMENT),
        b"increment" | b"incrementRows" => (Work::Increment { answers: false }, &[Increments]),
        b"append" => (Work::Append, &[Nested(&[Table, Row, Column, Value])]),
        b"checkAndPut" => (Work::CheckAndPut, &[Table, Row, Column, Unused, Value, Mutation, Attributes]),
        b"scannerOpenWithScan" => (Work::OpenScanner, &[Table, SCAN]),
        b"scannerOpen" => (Work::OpenScanner, &[Table, Start, Column]),
        b"scannerOpenTs" => (Work::OpenScanner, &[Table, Start, Column, Timestamp]),
        b"scannerOpenWithStop" => (Work::OpenScanner, &[Table, Start, Stop, Column]),
        b"scannerOpenWithStopTs" => (Work::OpenScanner, &[Table, Start, Stop, Column, Timestamp]),
        b"scannerOpenWithPrefix" => (Work::OpenScanner, &[Table, Prefix, Column]),
        b"scannerGet" => (Work::NextRows, &[Scanner]),
        b"scannerGetList" => (Work::NextRows, &[Scanner, Count]),
        b"scannerClose" => (Work::CloseScanner, &[Scanner]),
        _ => return None,
    })
}

impl Work {
    /// Whether its methods can throw IllegalArgument, beside IOError.
    pub fn throws_illegal_argument(self) -> bool {
        use Work::*;
        matches!(self, Create | Mutate | Increment { answers: true } | CheckAndPut | NextRows | CloseScanner)
    }
}

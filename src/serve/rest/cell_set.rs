//! Cells in JSON: `{"Row":[{"key":B64,"Cell":[{"column":B64,"timestamp":1,"$":B64}]}]}`.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use serde::Deserialize;

use crate::query::rows::Cell;

#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Base64(pub Vec<u8>);

impl Base64 {
    /// The `base64` command breaks its lines, so white space is passed over.
    pub fn decode(text: &str) -> Result<Vec<u8>, String> {
        let digits = String::from_iter(text.split_ascii_whitespace());
        BASE64_STANDARD_NO_PAD.decode(digits.trim_end_matches('=')).map_err(|_| format!("`{text:.40}` is not base64"))
    }
}

impl TryFrom<String> for Base64 {
    type Error = String;

    fn try_from(text: String) -> Result<Base64, String> {
        Base64::decode(&text).map(Base64)
    }
}

#[derive(Deserialize)]
pub struct CellSet {
    #[serde(rename = "Row")]
    pub rows: Vec<GivenRow>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GivenRow {
    pub key: Option<Base64>,
    #[serde(rename = "Cell")]
    pub cells: Vec<GivenCell>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GivenCell {
    pub column: Option<Base64>,
    pub timestamp: Option<i64>,
    #[serde(rename = "$", default)]
    pub value: Base64,
}

/// Writes a cell set a piece at a time.
pub struct CellSetWriter {
    out: String,
    /// Of the last cell. Empty before the first.
    key: Vec<u8>,
    column: Vec<u8>,
}

impl CellSetWriter {
    pub fn new() -> CellSetWriter {
        CellSetWriter { out: r#"{"Row":["#.into(), key: Vec::new(), column: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.key.is_empty()
    }

    pub fn is_in_row(&self, key: &[u8]) -> bool {
        self.key == key
    }

    pub fn cell(&mut self, key: &[u8], cell: Cell) {
        if self.is_in_row(key) {
            self.out.push(',');
        } else {
            self.out.push_str(if self.is_empty() { r#"{"key":""# } else { r#"]},{"key":""# });
            BASE64_STANDARD.encode_string(key, &mut self.out);
            self.out.push_str(r#"","Cell":["#);
            key.clone_into(&mut self.key);
        }
        self.column.clear();
        [cell.family, b":", cell.qualifier].iter().for_each(|part| self.column.extend_from_slice(part));
        self.out.push_str(r#"{"column":""#);
        BASE64_STANDARD.encode_string(&self.column, &mut self.out);
        self.out.extend([r#"","timestamp":"#, itoa::Buffer::new().format(cell.timestamp), r#","$":""#]);
        BASE64_STANDARD.encode_string(cell.value, &mut self.out);
        self.out.push_str(r#""}"#);
    }

    /// What has been written since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.out).into()
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.out.push_str(if self.is_empty() { "]}" } else { "]}]}" });
        self.take()
    }
}

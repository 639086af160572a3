//! A stretch of a file, known by its content. It is the unit in which backups are sent and kept.

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::limits::MIB;

pub const PIECE_BYTES: usize = 4 * MIB;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub file: String,
    pub offset: u64,
    pub bytes: u64,
    pub sha256: String,
}

impl Piece {
    pub fn is(&self, content: &[u8]) -> bool {
        content.len() as u64 == self.bytes && sha256(content) == self.sha256
    }
}

/// In lower-case hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

//! How numbers, strings and columns of them become bytes. `docs/formats/store-file.md` specifies each encoding.

pub mod bytes;
pub mod chunk;
mod floats;
pub mod integers;
pub mod packed;
mod rice;
mod strings;

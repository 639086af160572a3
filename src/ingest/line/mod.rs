//! InfluxDB's line protocol. `docs/line-protocol.md` describes the dialect.

mod guesses;
mod lookahead;
mod number;
mod point;
mod raw;
mod reader;
mod stream;
mod syntax;

pub use point::Point;
pub(super) use raw::{RawLine, check_series};
pub use reader::{BadLine, Dialect, Precision};
pub(super) use reader::{LineSink, read_lines};
pub use stream::LineStream;

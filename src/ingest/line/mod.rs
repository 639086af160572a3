//! InfluxDB's line protocol. `docs/line-protocol.md` describes the dialect.

mod guesses;
mod lookahead;
mod number;
mod point;
mod reader;
mod stream;
mod syntax;

pub use point::Point;
pub use reader::{BadLine, Dialect, Precision};
pub(super) use reader::{LineSink, read_lines};
pub use stream::LineStream;

//! What every layer shares: values, time, the disk and limits.

pub mod clock;
pub mod disk;
pub mod key;
pub mod limits;
pub mod piece;
pub mod time;
pub mod tls;
pub mod topic;
pub mod value;
pub mod word;

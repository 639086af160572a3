//! What every layer shares: values, time, the disk and limits.

pub mod time;
pub mod value;

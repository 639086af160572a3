//! What the web console relies on, and what is shipped around the daemon. The browser's part is in `tests/peers`.

#[path = "../common/mod.rs"]
mod common;
mod files;
mod finding;
mod shipping;
mod watching;

//! The forms that an MQTT payload takes. Nothing here knows a rule or a series.
//!
//! Every form is parsed into a [`Document`] and then handed to a [`Sink`] one reading at a time, as the document's
//! current fields.

pub mod clock;
pub mod document;
pub mod form;
pub mod json;
pub mod layout;
pub mod scalar;
mod senml;
mod sensors;
pub mod sparkplug;
mod zoned;

use clock::Stamp;
use document::{Document, Span};

/// The bytes of one document, and separately of the names made from it.
pub const MAX_DOCUMENT_BYTES: usize = 16 << 20;
/// The values, objects and arrays in one document.
pub const MAX_NODES: usize = 250_000;
pub const MAX_DEPTH: usize = 32;
pub const MAX_NAME_BYTES: usize = 512;
pub const MAX_TEXT_BYTES: usize = 64 << 10;
pub const MAX_FIELDS: usize = 10_000;
/// The readings in one message, good or bad.
pub const MAX_READINGS: usize = 50_000;

/// Takes what a payload holds. A reason never quotes a value, which could be a secret.
pub trait Sink {
    /// Takes the document's current fields as one reading, and leaves it with none. `key` is the name of the object
    /// member that held the reading, or empty.
    fn reading(&mut self, document: &mut Document, stamp: Stamp, key: Span);

    /// Gives the name and value of the member that sets the next readings apart from their neighbours, if any does.
    fn set_sensor(&mut self, sensor: Option<(&'static str, Span)>);

    fn ignore(&mut self, reason: &str);

    fn reject(&mut self, reason: &str);
}

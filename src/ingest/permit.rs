//! What the MQTT messages of a user who may not write everything are allowed to become.

use serde::{Deserialize, Serialize};

use super::rules::Glob;

/// It is saved with a reject, so that a replay is held to it too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Permit {
    pub tables: Vec<Glob>,
    /// The user's name, if it is held to topics, and so to series that its payloads do not choose.
    pub owner: Option<String>,
}

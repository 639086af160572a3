//! Notices that the elements of a list of timed readings come from several sensors, which must not overwrite each other.

use super::document::{Document, Item};

/// Members that always name a sensor.
const ID_KEYS: [&str; 7] = ["sensor_id", "sensorId", "device_id", "deviceId", "node_id", "nodeId", "mac"];

/// Members that name a sensor if they hold text. A number there may be what was measured.
const NAME_KEYS: [&str; 4] = ["sensor", "device", "node", "probe"];

/// Members that may as well number or describe the readings of one sensor, unless the whole list has one time.
const SNAPSHOT_KEYS: [&str; 6] = ["id", "name", "serial", "channel", "address", "type"];

/// The member that tells the sensors in `list` apart, if there are several.
pub fn telling_key(document: &Document, list: usize, is_snapshot: impl FnOnce() -> bool) -> Option<&'static str> {
    // A member that has only the time beside it is the value.
    let first = document.children(list).next().filter(|&first| document.children(first).nth(2).is_some())?;
    let member = |element, key| document.child(element, key).map(|member| &document.nodes[member]);
    let text = |element, key| member(element, key).map(|node| document.str(node.text));
    let differs = |&key: &&'static str| {
        let Some(own) = text(first, key) else { return false };
        document.children(list).skip(1).any(|element| text(element, key).is_some_and(|other| other != own))
    };
    let item = |key| member(first, key).map(|node| node.item);
    let names = NAME_KEYS.into_iter().filter(|&key| item(key) == Some(Item::Text));
    ID_KEYS.into_iter().chain(names).find(differs).or_else(|| {
        let is_label = |&key: &&'static str| !matches!(item(key), Some(Item::Float(float)) if float.fract() != 0.0);
        NAME_KEYS.into_iter().chain(SNAPSHOT_KEYS).filter(is_label).find(differs).filter(|_| is_snapshot())
    })
}

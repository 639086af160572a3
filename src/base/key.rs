//! Keys are byte strings, in the order of their bytes.

/// The first key after this one.
pub fn successor(key: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut key = key.into();
    key.push(0);
    key
}

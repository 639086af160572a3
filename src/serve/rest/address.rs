//! What a URL names: `/table/rows/columns/time`. It is split before it is decoded, and is decoded to bytes.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::percent_decode_str;

use super::Result;
use crate::query::Parameters;
use crate::query::rows::Column;
use crate::serve::http::reply::Failure;

/// How a URL spells keys and columns.
#[derive(Clone, Copy)]
pub enum Encoding {
    Percent,
    Base64,
}

impl Encoding {
    pub fn take(parameters: &mut Parameters, header: Option<&str>) -> Result<Encoding> {
        let default = if header == Some("b64") { Encoding::Base64 } else { Encoding::Percent };
        Ok(parameters.take_choice("e", &[("b64", Encoding::Base64)])?.unwrap_or(default))
    }

    pub fn decode(self, text: &str) -> std::result::Result<Vec<u8>, String> {
        let bytes: Vec<u8> = percent_decode_str(&text.replace('+', " ")).collect();
        match self {
            Encoding::Percent => Ok(bytes),
            Encoding::Base64 => {
                let unpadded = bytes.split(|&byte| byte == b'=').next().unwrap_or_default();
                BASE64_URL_SAFE_NO_PAD.decode(unpadded).map_err(|error| format!("not URL-safe base64: {error}"))
            }
        }
    }

    /// A list with commas.
    pub fn columns(self, text: &str) -> std::result::Result<Vec<Column>, String> {
        text.split(',').filter(|name| !name.is_empty()).map(|name| Ok(Column::parse(&self.decode(name)?))).collect()
    }
}

/// Their values keep their percent signs, since they need not be text.
pub fn parameters(query: &str) -> Result<Parameters> {
    let mut parameters = Parameters::default();
    parameters.add_encoded(query.replace('%', "%25").as_bytes());
    // Credentials, which have been read, and hints about HBase's cache.
    for name in ["u", "p", "cacheblocks", "nocache"] {
        parameters.take_text(name)?;
    }
    Ok(parameters)
}

pub fn table(segment: &str) -> Result<String> {
    let name = percent_decode_str(segment).decode_utf8();
    Ok(name.map_err(|_| Failure::bad_request("a table's name is UTF-8"))?.into())
}

pub enum Keys {
    One(Vec<u8>),
    Prefix(Vec<u8>),
    Between(Vec<u8>, Vec<u8>),
}

pub struct Address {
    pub keys: Keys,
    pub columns: Vec<Column>,
    /// The `a` of `a,b`.
    pub since: Option<i64>,
    /// The `b` of `a,b`, or a time by itself.
    pub time: Option<i64>,
}

impl Address {
    pub fn parse(rows: &str, rest: &[&str], encoding: Encoding) -> Result<Address> {
        let parse = || {
            let keys = match (rows.split_once(','), rows.strip_suffix('*')) {
                (Some((start, end)), _) => Keys::Between(encoding.decode(start)?, encoding.decode(end)?),
                (None, Some(prefix)) => Keys::Prefix(encoding.decode(prefix)?),
                (None, None) => Keys::One(encoding.decode(rows)?),
            };
            let (since, time) = match rest {
                [] | [_] => (None, None),
                [_, times] => match times.split_once(',') {
                    Some((since, time)) => (Some(timestamp(since)?), Some(timestamp(time)?)),
                    None => (None, Some(timestamp(times)?)),
                },
                _ => return Err("a path is /table/row/columns/time; write a / within a name as %2F".into()),
            };
            Ok(Address { keys, columns: encoding.columns(rest.first().unwrap_or(&""))?, since, time })
        };
        parse().map_err(|why: String| Failure::bad_request(why))
    }

    /// For a request that changes one row.
    pub fn row(&self) -> Result<&[u8]> {
        match (&self.keys, self.since) {
            (Keys::One(key), None) => Ok(key),
            (Keys::One(_), Some(_)) => Err(Failure::bad_request("a change takes one time, not a range")),
            _ => Err(Failure::bad_request("a change takes one row; write , and * within a key as %2C and %2A")),
        }
    }
}

pub fn timestamp(text: &str) -> std::result::Result<i64, String> {
    text.parse().map_err(|_| format!("a time is a whole number of milliseconds, not {text:.40}"))
}

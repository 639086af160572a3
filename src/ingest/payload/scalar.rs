//! What a piece of text means as a value. When in doubt it stays text, which loses nothing.

use super::document::Item;

/// From here on, a float cannot hold every integer.
const FIRST_GAP: f64 = (1_u64 << 53) as f64;

/// What C, Python, JavaScript and Arduino print for a float that is not a number.
const FAILED_FLOATS: [&str; 4] = ["nan", "inf", "infinity", "ovf"];

/// What publishers send in place of a value. Lower-case `none` is left out: it is a real mode of many devices.
const ABSENCES: [&str; 7] = ["", "None", "null", "NULL", "undefined", "unavailable", "unknown"];

/// Units that may follow a number. A list, because `3rd`, `4G` and `2 PM` are not measurements.
const UNITS: &str = "\
    % %RH %rH ° °C °F ºC ºF ℃ ℉ C F K V mV kV A mA Ah mAh W mW kW MW Wh kWh MWh VA kVA var kvar Hz kHz \
    MHz Pa hPa kPa MPa bar mbar psi inHg mmHg ppm ppb lx lux dB dBm dBA mm cm m km in ft mi m/s km/h mph \
    kn mm/h g kg lb l L ml mL l/h L/h l/min L/min m³ m3 m³/h m3/h µg/m³ μg/m³ ug/m3 mg/L g/m³ W/m² W/m2 \
    µS/cm uS/cm rpm Ω ms s sec seconds min h B kB KB MB GB";

/// Last words of the names of fields whose digits identify something, where `2.10` is not `2.1`.
const IDENTIFIERS: [&str; 12] =
    ["id", "serial", "sn", "version", "ver", "fw", "firmware", "mac", "eui", "imei", "iccid", "uid"];

/// The value of a number that parsed as `float`: that float, unless it would round an integer.
#[inline]
pub fn exact<'a>(float: f64, written: impl FnOnce() -> &'a str) -> Item {
    if float.abs() < FIRST_GAP {
        return Item::Float(float);
    }
    let written = written();
    match written.parse::<i128>() {
        Ok(integer) if float as i128 == integer => Item::Float(float),
        Ok(integer) => {
            i64::try_from(integer).map(Item::Int).or(u64::try_from(integer).map(Item::Uint)).unwrap_or(Item::Text)
        }
        Err(_) if is_digits(unsigned(written)) => Item::Text,
        Err(_) if float.is_finite() => Item::Float(float),
        Err(_) => Item::Missing,
    }
}

/// The value of a JSON string: a number if it is a plain decimal and its field does not name an identifier.
#[inline]
pub fn quoted<'a>(text: &str, name: impl FnOnce() -> &'a str) -> Item {
    let text = text.trim_ascii();
    if is_plain_decimal(text) && !names_identifier(name()) {
        number(text).unwrap_or(Item::Text)
    } else if text.eq_ignore_ascii_case("nan") {
        Item::Missing
    } else {
        Item::Text
    }
}

/// The value of a payload that is nothing else.
#[inline]
pub fn bare(text: &str) -> Item {
    if let Some(item) = measurement(text) {
        item
    } else if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
        Item::Bool(text.eq_ignore_ascii_case("true"))
    } else if is_failed_float(text) || ABSENCES.contains(&text) {
        Item::Missing
    } else {
        Item::Text
    }
}

pub fn is_failed_float(text: &str) -> bool {
    FAILED_FLOATS.iter().any(|word| word.eq_ignore_ascii_case(unsigned(text)))
}

/// A number as people write it: perhaps with an exponent, a decimal comma or a unit.
#[inline]
pub fn measurement(text: &str) -> Option<Item> {
    if is_plain_decimal(text) {
        return number(text);
    }
    let digits_len = text.find(|c| !matches!(c, '0'..='9' | '+' | '-' | '.' | ',')).unwrap_or(text.len());
    let (digits, suffix) = text.split_at(digits_len);
    if let Some(exponent) = suffix.strip_prefix(['e', 'E']) {
        // `12E45` is more likely a hexadecimal identifier than a float.
        let could_be_hex = is_digits(digits) && is_digits(exponent) && exponent.len() > 1;
        return if is_plain_decimal(digits) && !could_be_hex { number(text) } else { None };
    }
    let could_be_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if digits.is_empty()
        || could_be_hex
        || !(suffix.is_empty() || is_unit(suffix.trim_start_matches(|c: char| c == '*' || c.is_whitespace())))
    {
        return None;
    }
    match digits.split_once(',') {
        None if is_plain_decimal(digits) => number(digits),
        Some((whole, fraction)) if is_digits(unsigned(whole)) && is_digits(fraction) => {
            // Three digits after a comma may as well be thousands, and more, with no unit, a second value.
            let is_decimal = fraction.len() < 3 || (fraction.len() > 3 && !suffix.is_empty());
            is_decimal.then(|| number(&format!("{whole}.{fraction}")))?
        }
        _ => None,
    }
}

#[inline]
pub fn number(text: &str) -> Option<Item> {
    fast_float2::parse(text).ok().map(|float| exact(float, || text))
}

fn is_unit(text: &str) -> bool {
    UNITS.split(' ').any(|unit| unit == text)
}

/// A whole number with leading zeros is an identifier. With a fraction it is a meter's display.
#[inline]
fn is_plain_decimal(text: &str) -> bool {
    let text = unsigned(text);
    let whole_len = text.bytes().take_while(u8::is_ascii_digit).count();
    match text[whole_len..].strip_prefix('.') {
        Some(fraction) => is_digits(fraction),
        None => whole_len == text.len() && (whole_len == 1 || text.starts_with(|first| first != '0')),
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

/// Whether the last word of `name`, in snake or camel case, is one of [`IDENTIFIERS`].
pub fn names_identifier(name: &str) -> bool {
    IDENTIFIERS.iter().any(|word| {
        let Some((before, last)) = name.split_at_checked(name.len().saturating_sub(word.len())) else { return false };
        let starts_word = !before.ends_with(char::is_alphabetic)
            || (before.ends_with(char::is_lowercase) && last.starts_with(char::is_uppercase));
        last.eq_ignore_ascii_case(word) && starts_word
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_people_write_them() {
        let numbers = [("-4", -4.0), ("+.5", 0.5), ("1.2e3", 1200.0), ("1e-05", 1e-5), ("-21,5 °C", -21.5)];
        for (text, float) in
            numbers.into_iter().chain([("48%", 48.0), ("3.3V", 3.3), ("230.1*V", 230.1), ("00123.45", 123.45)])
        {
            assert_eq!(bare(text), Item::Float(float), "{text}");
        }
    }

    #[test]
    fn what_only_resembles_a_number_stays_text() {
        for text in [
            "1,234",
            "512,1023",
            "255,128,0",
            "007",
            "1A",
            "12E45",
            "2.10.1",
            "3rd",
            "2 PM",
            "10:26",
            "-",
            "1e",
            "none",
        ] {
            assert_eq!(bare(text), Item::Text, "{text}");
        }
    }

    #[test]
    fn an_integer_is_a_float_unless_that_would_round_it() {
        assert_eq!(bare("9007199254740992"), Item::Float(9007199254740992.0));
        assert_eq!(bare("-9007199254740993"), Item::Int(-9007199254740993));
        assert_eq!(bare("18446744073709551615"), Item::Uint(u64::MAX));
        assert_eq!(bare("89014103211118510721"), Item::Text);
    }

    #[test]
    fn quoted_identifiers_stay_text() {
        for name in ["id", "probe.Id", "device_id", "devEUI", "swVersion"] {
            assert_eq!(quoted("2.10", || name), Item::Text, "{name}");
        }
        for name in ["grid", "HUMID", "cover", "é"] {
            assert_eq!(quoted("2.10", || name), Item::Float(2.1), "{name}");
        }
    }
}

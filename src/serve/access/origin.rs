//! Keeps web pages from elsewhere out.

use std::net::IpAddr;

pub fn check_origin(origin: Option<&str>, host: &str) -> Result<(), String> {
    match origin.filter(|origin| origin.split_once("://").is_none_or(|(_, origin)| origin != host)) {
        Some(origin) => Err(format!("requests from a web page at another origin ({origin}) are refused")),
        None => Ok(()),
    }
}

/// A page can point a name of its own at 127.0.0.1, and so pass for the same origin. It cannot do that with an address.
pub fn check_host(host: &str, own_names: &[String]) -> Result<(), String> {
    let name = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(name, _)| name);
    let is_own = name == "localhost" || own_names.iter().any(|own| own.eq_ignore_ascii_case(name));
    if is_own || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() {
        return Ok(());
    }
    Err(format!("a browser must call this listener localhost or 127.0.0.1, not {name}; see --host-name"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_daemons_own_pages_may_call_it_from_a_browser() {
        let allowed = |origin, host| check_origin(origin, host).and(check_host(host, &["pi.lan".into()])).is_ok();
        assert!(allowed(Some("http://localhost:8086"), "localhost:8086"));
        assert!(allowed(Some("https://pi.lan"), "pi.lan"));
        assert!(allowed(None, "[::1]:8086"));
        assert!(!allowed(Some("https://example.com"), "127.0.0.1:8086"));
        assert!(!allowed(Some("http://localhost:3000"), "localhost:8086"));
        assert!(!allowed(Some("null"), "127.0.0.1:8086"));
        assert!(!allowed(None, "example.com:8086"));
    }
}

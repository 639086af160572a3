//! How to reach one broker, from a URL: `mqtts://user@host:8883?password-file=/etc/saltern/secret&topic=plant/#`.
//!
//! No message here quotes the URL or a part that could be a mistyped password.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;

use super::tls::Tls;
use crate::serve::mqtt::filter;
use crate::serve::mqtt::wire::Version;

const OPTIONS: &str = "topic, client-id, version, password-file, password-env, ca-file, cert-file and key-file";

#[derive(Default)]
pub struct Settings {
    pub filters: BTreeSet<String>,
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) tls: Option<Tls>,
    pub(super) user: Option<String>,
    password: Option<Password>,
    pub(super) client_id: Option<String>,
    /// `None` is 5, or 3.1.1 if the broker will not have that.
    pub(super) version: Option<Version>,
}

enum Password {
    Given(String),
    File(PathBuf),
}

impl Settings {
    /// `topics` are for the brokers whose URLs name none. The files that the URLs name must be readable now.
    pub fn parse_all<'a>(urls: impl IntoIterator<Item = &'a str>, topics: &[String]) -> Result<Vec<Settings>> {
        let mut all: Vec<Settings> = Vec::new();
        for url in urls {
            let settings = Settings::parse(url, topics).context("--subscribe")?;
            let name = settings.name();
            settings.check().with_context(|| format!("--subscribe {name}"))?;
            let is_twice = all.iter().any(|other| other.name() == name && other.client_id == settings.client_id);
            ensure!(!is_twice, "--subscribe names {name} twice: give each its own ?client-id=");
            all.push(settings);
        }
        Ok(all)
    }

    /// The URL without credentials or options.
    pub fn name(&self) -> String {
        let (Settings { host, port, .. }, scheme) = (self, if self.tls.is_some() { "mqtts" } else { "mqtt" });
        if host.contains(':') { format!("{scheme}://[{host}]:{port}") } else { format!("{scheme}://{host}:{port}") }
    }

    /// A file is read anew for each connection, so that a changed password needs no restart.
    pub(super) fn password(&self) -> Result<Option<String>> {
        Ok(match &self.password {
            None => None,
            Some(Password::Given(password)) => Some(password.clone()),
            Some(Password::File(path)) => {
                let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
                Some(text.trim_end_matches(['\r', '\n']).into())
            }
        })
    }

    /// A general URL parser would take a filter's `#` for a fragment, and its `+` for a space.
    fn parse(url: &str, topics: &[String]) -> Result<Settings> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("mqtt", url));
        let mut settings = match scheme {
            "mqtt" | "tcp" => Settings { port: 1883, ..Settings::default() },
            "mqtts" | "ssl" => Settings { port: 8883, tls: Some(Tls::default()), ..Settings::default() },
            _ => bail!("a broker's URL starts with mqtt:// or mqtts://"),
        };
        let (authority, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (credentials, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = credentials.split_once(':').map_or((credentials, None), |(user, it)| (user, Some(it)));
        settings.user = Some(decode(user)?).filter(|user| !user.is_empty());
        settings.password = password.map(decode).transpose()?.map(Password::Given);
        settings.set_address(address.trim_end_matches('/'))?;
        for option in options.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            settings.set_option(name, decode(value)?)?;
        }
        if settings.filters.is_empty() {
            settings.filters = if topics.is_empty() { ["#".into()].into() } else { topics.iter().cloned().collect() };
        }
        Ok(settings)
    }

    fn set_address(&mut self, address: &str) -> Result<()> {
        let mut host = address;
        if let Some((name, port)) = address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
            (host, self.port) = (name, port.parse().map_err(|_| anyhow!("the broker's port is not a number"))?);
        }
        self.host = host.trim_matches(['[', ']']).into();
        ensure!(!self.host.is_empty() && !host.contains('/'), "a broker's URL has a host and no path; use --topic");
        Ok(())
    }

    fn set_option(&mut self, name: &str, value: String) -> Result<()> {
        let tls = self.tls.as_mut().with_context(|| format!("{name} needs mqtts://"));
        match (name, &*value) {
            ("topic", _) => _ = self.filters.insert(value),
            ("client-id", "") => bail!("client-id is empty"),
            ("client-id", _) => self.client_id = Some(value),
            ("version", "5") => self.version = Some(Version::V5),
            ("version", "3.1.1") => self.version = Some(Version::V3),
            ("version", _) => bail!("version is 5 or 3.1.1"),
            ("password-file", _) => self.password = Some(Password::File(value.into())),
            ("password-env", _) => {
                let password = std::env::var(&value).ok().context("the variable that password-env names is not set")?;
                self.password = Some(Password::Given(password));
            }
            ("ca-file", _) => tls?.ca_file = Some(value.into()),
            ("cert-file", _) => tls?.cert_file = Some(value.into()),
            ("key-file", _) => tls?.key_file = Some(value.into()),
            _ => bail!("the options of a broker's URL are {OPTIONS}"),
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        for topic in &self.filters {
            filter::check(topic).map_err(|reason| anyhow!("topic {topic:?}: {reason}"))?;
        }
        ensure!(self.password()?.is_none() || self.user.is_some(), "a password needs a user, as in mqtt://USER@HOST");
        self.tls.as_ref().map_or(Ok(()), |tls| tls.connector().map(drop))
    }
}

fn decode(text: &str) -> Result<String> {
    Ok(percent_decode_str(text).decode_utf8().context("a broker's URL must be UTF-8")?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(urls: &[&str]) -> Result<Vec<Settings>> {
        Settings::parse_all(urls.iter().copied(), &["given/#".into()])
    }

    #[test]
    fn a_url_gives_the_address_credentials_and_filters() {
        let all = parse(&["app@tenant:p%3Fss@[::1]:1884?topic=a/+/#&topic=b&version=3.1.1", "mqtt://pi.lan/"]).unwrap();
        assert_eq!([all[0].name(), all[1].name()], ["mqtt://[::1]:1884", "mqtt://pi.lan:1883"]);
        assert_eq!((all[0].user.as_deref(), all[0].password().unwrap().as_deref()), (Some("app@tenant"), Some("p?ss")));
        assert_eq!(Vec::from_iter(&all[0].filters), ["a/+/#", "b"]);
        assert_eq!(Vec::from_iter(&all[1].filters), ["given/#"]);
    }

    #[test]
    fn mistakes_are_explained_without_the_password() {
        for (urls, expected) in [
            (&["http://u:secret@h"][..], "starts with mqtt://"),
            (&["mqtt://u:secret?x@h"], "not a number"),
            (&["mqtt://u:secret@h/topic"], "no path"),
            (&["mqtt://u@h?password=secret"], "password-file"),
            (&["mqtt://:secret@h"], "needs a user"),
            (&["mqtt://u:secret@h?ca-file=ca.pem"], "needs mqtts://"),
            (&["mqtt://u:secret@h?topic=a#"], "whole last level"),
            (&["mqtt://u:secret@h", "mqtt://h:1883"], "twice"),
        ] {
            let message = format!("{:#}", parse(urls).err().unwrap());
            assert!(message.contains(expected) && !message.contains("secret"), "{message}");
        }
    }
}

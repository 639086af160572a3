//! A fuzz target for every parser and file reader. Each must answer or refuse any bytes, quickly and without a panic.

pub mod daemon;
mod files;
mod hbase;
mod input;
mod queries;
mod sample;
mod sockets;

pub struct Target {
    pub name: &'static str,
    /// Says whether the input was accepted, which shows that the seeds get past the first checks.
    pub run: fn(&[u8]) -> bool,
    pub seeds: fn() -> Vec<Vec<u8>>,
}

const fn target(name: &'static str, run: fn(&[u8]) -> bool, seeds: fn() -> Vec<Vec<u8>>) -> Target {
    Target { name, run, seeds }
}

pub const TARGETS: &[Target] = &[
    target("lines", input::lines, input::line_seeds),
    target("payload", input::payload, input::payload_seeds),
    target("sparkplug", input::sparkplug, input::sparkplug_seeds),
    target("schema", input::schema, input::schema_seeds),
    target("import", input::import, input::import_seeds),
    target("time", queries::time, queries::time_seeds),
    target("influxql", queries::influxql, queries::influxql_seeds),
    target("filter", queries::filter, queries::filter_seeds),
    target("parameters", sockets::parameters, sockets::parameter_seeds),
    target("mqtt", sockets::mqtt, sockets::mqtt_seeds),
    target("websocket", sockets::websocket, sockets::websocket_seeds),
    target("rest", hbase::rest, hbase::rest_seeds),
    target("thrift", hbase::thrift, hbase::thrift_seeds),
    target("shell", hbase::shell, hbase::shell_seeds),
    target("template", hbase::template, hbase::template_seeds),
    target("store-file", files::replace_one, || files::seeds(&["store"])),
    target("log", files::replace_one, || files::seeds(&["wal", "dictionary"])),
    target("manifest", files::replace_one, || files::seeds(&["manifest", "region"])),
];

/// The text before the first `separator`, and the bytes after it.
fn split(input: &[u8], separator: u8) -> (String, &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == separator);
    (String::from_utf8_lossy(parts.next().unwrap_or_default()).into(), parts.next().unwrap_or_default())
}

fn seeds<T: AsRef<[u8]>>(texts: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    texts.into_iter().map(|text| text.as_ref().to_vec()).collect()
}

/// The argument of each line of a golden script that has this command.
fn arguments_of<'a>(command: &'a str, script: &'a str) -> impl Iterator<Item = String> + 'a {
    let arguments = script.lines().filter_map(move |line| line.strip_prefix(command)?.strip_prefix(' '));
    arguments.map(|text| unquoted(text).replace("\\\"", "\""))
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

//! HBase's REST API against a real daemon, on plain tables and on readings.

#[path = "../common/mod.rs"]
mod common;
mod readings;
mod rows;
mod scanners;

use base64::prelude::{BASE64_STANDARD, Engine};
use common::Daemon;
use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::http::{Request, Response};

const JSON: (&str, &str) = ("Content-Type", "application/json");
const RAW: (&str, &str) = ("Content-Type", "application/octet-stream");

struct Rest {
    daemon: Daemon,
    /// Sent with each request unless it is empty.
    token: String,
}

fn b64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// Each cell is `row column value`, and then a timestamp if it has one.
fn cell_set(cells: &[&str]) -> Value {
    let cells = Vec::from_iter(cells.iter().map(|cell| Vec::from_iter(cell.split(' '))));
    let cell = |parts: &Vec<&str>| {
        let timestamp = parts.get(3).map(|time| time.parse::<i64>().unwrap());
        json!({ "column": b64(parts[1]), "$": b64(parts[2]), "timestamp": timestamp })
    };
    let rows = cells.chunk_by(|one, next| one[0] == next[0]);
    let row =
        |cells: &[Vec<&str>]| json!({ "key": b64(cells[0][0]), "Cell": Value::from_iter(cells.iter().map(cell)) });
    json!({ "Row": Value::from_iter(rows.map(row)) })
}

/// Each as `row column value`.
fn cells_of(reply: &Response<Vec<u8>>) -> Vec<String> {
    assert_eq!(reply.status(), 200, "{}", reply.body().escape_ascii());
    let text = |value: &Value| BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap().escape_ascii().to_string();
    let set: Value = serde_json::from_slice(reply.body()).unwrap();
    let rows = set["Row"].as_array().unwrap().iter();
    let cells = rows.flat_map(|row| row["Cell"].as_array().unwrap().iter().map(move |cell| (row, cell)));
    cells.map(|(row, cell)| [&row["key"], &cell["column"], &cell["$"]].map(text).join(" ")).collect()
}

#[track_caller]
fn assert_refused(reply: Response<Vec<u8>>, status: u16, words: &str) {
    let text = String::from_utf8_lossy(reply.body());
    assert!(reply.status() == status && text.contains(words), "{}: {text}", reply.status());
}

impl Rest {
    fn start_in(directory: TempDir, token: &str) -> Rest {
        Rest { daemon: Daemon::start_in(directory, &["--rest", "127.0.0.1:0"]), token: token.into() }
    }

    fn start() -> Rest {
        Rest::start_in(TempDir::new().unwrap(), "")
    }

    /// Creates table `t`, whose family `f` keeps three versions and `g` one.
    fn with_table(self, cells: &[&str]) -> Rest {
        let schema = json!({ "name": "t", "ColumnSchema": [{ "name": "f", "VERSIONS": "3" }, { "name": "g" }] });
        assert_eq!(self.put("/t/schema", &schema).status(), 201);
        assert_eq!(self.put("/t/any", &cell_set(cells)).status(), 200);
        self
    }

    fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Response<Vec<u8>> {
        let agent: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let mut request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.daemon.address("rest")));
        if !self.token.is_empty() {
            request = request.header("Authorization", format!("Bearer {}", self.token));
        }
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let reply = agent.run(request.body(body).unwrap()).unwrap();
        reply.map(|body| body.into_with_config().limit(u64::MAX).read_to_vec().unwrap())
    }

    fn get(&self, path: &str) -> Response<Vec<u8>> {
        self.send("GET", path, &[], b"")
    }

    fn put(&self, path: &str, body: &Value) -> Response<Vec<u8>> {
        self.send("PUT", path, &[JSON], body.to_string().as_bytes())
    }

    fn delete(&self, path: &str) -> Response<Vec<u8>> {
        self.send("DELETE", path, &[], b"")
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_slice(self.get(path).body()).unwrap()
    }

    fn cells(&self, path: &str) -> Vec<String> {
        cells_of(&self.get(path))
    }

    /// Returns the scanner's path.
    fn open(&self, table: &str, options: Value) -> String {
        let reply = self.put(&format!("/{table}/scanner"), &options);
        assert_eq!(reply.status(), 201, "{}", reply.body().escape_ascii());
        let location = reply.headers()["location"].to_str().unwrap();
        location.strip_prefix(&format!("http://{}", self.daemon.address("rest"))).unwrap().into()
    }

    /// The cells of each reply, to the scanner's end.
    fn replies(&self, path: &str) -> Vec<Vec<String>> {
        std::iter::repeat_with(|| self.get(path)).take_while(|it| it.status() != 204).map(|it| cells_of(&it)).collect()
    }
}

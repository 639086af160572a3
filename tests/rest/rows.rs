use serde_json::json;

use super::{JSON, RAW, Rest, assert_refused, cell_set, cells_of};

#[test]
fn tables_are_created_changed_and_dropped() {
    let rest = Rest::start().with_table(&["a f:q 1", "a g:q 2"]);
    assert_eq!(rest.json("/"), json!({ "table": [{ "name": "readings" }, { "name": "t" }] }));
    assert_eq!(rest.json("/t/regions")["Region"][0]["endKey"], "");
    assert_eq!(rest.json("/status/cluster")["DeadNodes"], json!([]));
    assert!(rest.json("/version")["Server"].as_str().unwrap().starts_with("saltern/"));

    let added = json!({ "ColumnSchema": [{ "name": "h", "TTL": 86400 }] }).to_string();
    assert_eq!(rest.send("POST", "/t/schema", &[JSON], added.as_bytes()).status(), 200);
    let mut schema = rest.json("/t/schema");
    assert_eq!([&schema["ColumnSchema"][0]["VERSIONS"], &schema["ColumnSchema"][2]["TTL"]], ["3", "86400"]);
    schema["ColumnSchema"].as_array_mut().unwrap().remove(1);
    assert_eq!(rest.put("/t/schema", &schema).status(), 201);
    assert_eq!((rest.json("/t/schema"), rest.cells("/t/a")), (schema, vec!["a f:q 1".into()]));

    let lacking = json!({ "ColumnSchema": [{ "name": "f", "MIN_VERSIONS": "1" }] });
    assert_refused(rest.put("/u/schema", &lacking), 400, "MIN_VERSIONS is not supported");
    assert_refused(rest.delete("/readings/schema"), 400, "not dropped");
    assert_eq!(
        [rest.get("/t/exists"), rest.delete("/t/schema"), rest.get("/t/exists")].map(|it| it.status()),
        [200, 200, 404]
    );
}

#[test]
fn paths_select_rows_columns_and_times() {
    let rest = Rest::start().with_table(&["a f:q 1 10", "a f:q 2 20", "a g:q 3 30", "ab f:r 4 10", "b f: 5 10"]);
    for (path, expected) in [
        ("/t/a", "a f:q 2, a g:q 3"),
        ("/t/a/f?v=3", "a f:q 2, a f:q 1"),
        ("/t/a/f:q,g/20", "a f:q 1"),
        ("/t/a//20,31", "a f:q 2, a g:q 3"),
        ("/t/ab,c", "ab f:r 4, b f: 5"),
        ("/t/a*/f", "a f:q 2, ab f:r 4"),
        ("/t/c*", ""),
        ("/t/multiget?row=b&row=c&row=ab", "b f: 5, ab f:r 4"),
        ("/t/*?startrow=ab&reversed=true&limit=2&column=f:q&column=f:r&endtime=20", "ab f:r 4, a f:q 1"),
        ("/t/*?filter=ValueFilter(%3C,+'binary:2')", "a f:q 1"),
    ] {
        assert_eq!(rest.cells(path).join(", "), expected, "{path}");
    }
    assert_eq!(rest.delete("/t/a/f:q,g/10").status(), 200);
    assert_eq!(rest.delete("/t/ab").status(), 200);
    assert_eq!(rest.cells("/t/a*?maxversions=9"), ["a f:q 2", "a g:q 3"]);
}

#[test]
fn keys_and_values_are_bytes() {
    let (mut rest, path) = (Rest::start().with_table(&["a f:q 1"]), "/t/%FF%2F%2C+%00%2A/f:%80");
    assert_eq!(rest.send("PUT", path, &[RAW, ("X-Timestamp", "7")], b"\0\xfe").status(), 200);
    rest.daemon.restart();
    let reply = rest.send("GET", path, &[("Accept", RAW.1)], b"");
    assert_eq!((&reply.body()[..], reply.headers()["x-timestamp"].as_bytes()), (&b"\0\xfe"[..], &b"7"[..]));
    for path in ["/t/*?startrow=%FF", "/t/_y8sIAAq?e=b64", "/t/*?filter=PrefixFilter('%FF')"] {
        assert_eq!(rest.cells(path), [r"\xff/, \x00* f:\x80 \x00\xfe"]);
    }
}

#[test]
fn a_change_can_depend_on_the_row() {
    let rest = Rest::start().with_table(&["a f:q 1"]);
    let change = |check: &str, cells: &[&str]| rest.put(&format!("/t/a?check={check}"), &cell_set(cells));
    assert_eq!(change("put", &["a f:q 2", "a f:q 9"]).status(), 304);
    assert_eq!(change("put", &["a f:q 2", "a f:q 1"]).status(), 200);
    assert_eq!(cells_of(&change("append", &["a f:q x"])), ["a f:q 2x"]);
    assert_refused(change("increment", &["a f:q 1"]), 400, "not a long");
    assert_eq!(cells_of(&change("increment", &["a g:n 65"])), [r"a g:n \x00\x00\x00\x00\x00\x00\x00A"]);
    assert_eq!([change("delete", &["a f:q 2"]), change("delete", &["a f:q 2x"])].map(|it| it.status()), [304, 200]);
    assert_refused(rest.get("/t/a/f"), 404, "Not found\r\n");
}

#[test]
fn a_refusal_names_its_cause_and_changes_nothing() {
    let rest = Rest::start().with_table(&["a f:q 1"]);
    assert_refused(rest.send("GET", "/t/a", &[("Accept", "text/xml")], b""), 406, "XML is not supported");
    let protobuf = ("Content-Type", "application/x-protobuf");
    assert_refused(rest.send("PUT", "/t/a", &[protobuf], b"x"), 415, "protobuf is not supported");
    assert_refused(rest.send("GET", "/t/a", &[("Accept", RAW.1)], b""), 400, "exactly one column");
    assert_refused(rest.put("/t/a", &cell_set(&["b f:q 1", "c f 1"])), 400, "no colon");
    assert_refused(rest.put("/t/a", &cell_set(&["b f:q 1", "c x:q 1"])), 404, "no column family x");
    assert_refused(rest.put("/t/a", &json!({ "Row": [{ "key": "?", "Cell": [] }] })), 400, "not base64");
    assert_refused(rest.get("/t/*?filter=PageFilter(x)"), 400, "at byte 12");
    assert_refused(rest.get("/t/*?stoprow=b"), 400, "endrow");
    assert_refused(rest.get("/u/a"), 404, "table u does not exist");
    assert_refused(rest.delete("/t/*"), 400, "one row");
    assert_eq!(rest.send("DELETE", "/t/a", &[("Origin", "http://elsewhere.example")], b"").status(), 403);
    assert_eq!(rest.cells("/t/*"), ["a f:q 1"]);
}

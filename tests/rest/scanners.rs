use serde_json::{Value, json};
use tempfile::TempDir;

use super::common::saltern;
use super::{RAW, Rest, assert_refused, b64, cell_set};

const CELLS: [&str; 6] = ["a f:x 1 1", "a f:x 2 2", "a f:y 3 1", "b f:x 4 1", "c f:x 5 1", "c g:y 6 1"];

fn values(replies: Vec<Vec<String>>) -> Vec<String> {
    replies.iter().map(|cells| cells.iter().filter_map(|cell| cell.chars().last()).collect()).collect()
}

#[test]
fn a_reply_ends_after_so_many_cells_or_rows() {
    let rest = Rest::start().with_table(&CELLS);
    assert_eq!(values(rest.replies(&rest.open("t", json!({})))), ["213456"]);
    assert_eq!(values(rest.replies(&rest.open("t", json!({ "batch": 2 })))), ["21", "34", "56"]);
    assert_eq!(values(rest.replies(&(rest.open("t", json!({ "maxVersions": 1 })) + "?n=2"))), ["234", "56"]);

    let path = rest.open("t", json!({ "startRow": b64("b"), "column": [b64("g")] }));
    let reply = rest.send("GET", &path, &[("Accept", RAW.1)], b"");
    assert_eq!((&reply.body()[..], reply.headers()["x-row"].to_str().unwrap()), (&b"6"[..], &*b64("c")));
    let statuses = [rest.get(&path), rest.delete(&path), rest.get(&path), rest.delete(&path)].map(|it| it.status());
    assert_eq!(statuses, [204, 200, 404, 200]);
}

#[test]
fn a_wide_row_is_one_row() {
    let cells = Vec::from_iter((0..25_000).map(|number| format!("a f:{number:05} 1")).chain(["b f:q 2".into()]));
    let rest = Rest::start().with_table(&Vec::from_iter(cells.iter().map(String::as_str)));
    assert_eq!(rest.json("/t/*")["Row"].as_array().unwrap().len(), 2);
    assert!(rest.replies(&(rest.open("t", json!({})) + "?n=1")) == [&cells[..25_000], &cells[25_000..]]);
}

#[test]
fn filters_are_json() {
    let rest = Rest::start().with_table(&CELLS);
    let options = |filter: Value| json!({ "filter": filter.to_string(), "batch": 1 });
    let compare = |kind: &str, op: &str, comparator: &str, value: &str| json!({ "type": kind, "op": op, "comparator": { "type": comparator, "value": value } });
    let mut single = compare("SingleColumnValueFilter", "LESS", "BinaryComparator", &b64("5"));
    (single["family"], single["qualifier"]) = (b64("f").into(), b64("x").into());
    let either = [
        json!({ "type": "PrefixFilter", "value": b64("b") }),
        compare("ValueFilter", "EQUAL", "RegexStringComparator", "[16]"),
    ];
    let not_three = compare("ValueFilter", "NOT_EQUAL", "SubstringComparator", "3");
    for (filter, expected) in [
        (single, "2134"),
        (json!({ "type": "FilterList", "op": "MUST_PASS_ONE", "filters": either }), "146"),
        (json!({ "type": "SkipFilter", "filters": [not_three] }), "456"),
        (json!({ "type": "PageFilter", "value": "1" }), "213"),
        (
            json!({ "type": "MultiRowRangeFilter", "ranges": [{ "stopRow": b64("b") }, { "startRow": b64("c") }] }),
            "21356",
        ),
    ] {
        assert_eq!(values(rest.replies(&rest.open("t", options(filter)))).concat(), expected);
    }
    assert_refused(
        rest.put("/t/scanner", &options(json!({ "type": "RandomRowFilter", "chance": 0.5 }))),
        400,
        "RandomRowFilter",
    );
    assert_refused(rest.put("/t/scanner", &json!({ "filter": "PrefixFilter('a')" })), 400, "is JSON");
}

#[test]
fn rights_are_by_table_and_a_scanner_is_its_owners() {
    let directory = TempDir::new().unwrap();
    let [root, reader, device] = ["root --admin *", "reader --read t", "device --write readings"].map(|user| {
        let mut command = saltern();
        command.current_dir(directory.path()).args(["user", "add", "--data-dir", "data"]).args(user.split(' '));
        String::from_utf8(command.output().unwrap().stdout).unwrap().trim().to_owned()
    });
    let mut rest = Rest::start_in(directory, &root).with_table(&CELLS);
    let scanner = rest.open("t", json!({}));

    rest.token = reader;
    assert_eq!((rest.json("/"), rest.cells("/t/b").len()), (json!({ "table": [{ "name": "t" }] }), 1));
    assert_eq!([rest.get(&scanner), rest.delete(&scanner)].map(|it| it.status()), [404, 200]);
    let put = rest.put("/t/a", &cell_set(&["a f:x 9"]));
    for reply in
        [put, rest.delete("/t/a"), rest.delete("/t/schema"), rest.get("/readings/*"), rest.get("/absent/exists")]
    {
        assert_eq!(reply.status(), 403);
    }
    rest.token = device;
    assert_eq!([rest.get("/t/*"), rest.delete("/readings/any")].map(|it| it.status()), [403, 403]);
    rest.token.clear();
    assert_eq!([rest.get("/"), rest.get(&scanner)].map(|it| it.status()), [401, 401]);
    rest.token = root;
    assert_eq!(values(rest.replies(&scanner)), ["213456"]);
}

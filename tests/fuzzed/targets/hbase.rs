//! HBase's interfaces, on a daemon that starts with the table `t`.

use saltern::base::time::Time;
use saltern::query::time_text::parse_zone;
use saltern::table::series::Series;
use saltern::table::template::Template;

use super::{arguments_of, daemon, seeds, split};

/// A method and a path, a newline, and the body, which is taken for JSON if it starts like an object.
pub fn rest(input: &[u8]) -> bool {
    let (line, body) = split(input, b'\n');
    let is_json = body.is_empty() || body.starts_with(b"{");
    daemon::call("rest", &line, if is_json { "application/json" } else { "application/octet-stream" }, body)
}

pub fn rest_seeds() -> Vec<Vec<u8>> {
    let cells = r#"{"Row":[{"key":"YQ==","Cell":[{"column":"Zjpx","timestamp":20,"$":"AAAAAAAAAAE="}]}]}"#;
    let filter = r#"{"type":"FilterList","op":"MUST_PASS_ONE","filters":[{"type":"PageFilter","value":"1"},
        {"type":"MultiRowRangeFilter","ranges":[{"stopRow":"Yg=="}]},{"type":"SkipFilter","filters":[
        {"type":"ValueFilter","op":"EQUAL","comparator":{"type":"RegexStringComparator","value":"a+"}}]}]}"#;
    let scanner = serde_json::json!({ "startRow": "YQ==", "column": ["Zg=="], "batch": 2, "filter": filter });
    let writes = ["", "?check=put", "?check=increment", "?check=append"].map(|it| format!("PUT /t/a{it}\n{cells}"));
    let others = [
        "PUT /t/%FF%2F/f:%80/5\nraw",
        "POST /u/schema\n{\"ColumnSchema\":[{\"name\":\"h\",\"TTL\":86400,\"VERSIONS\":\"2\"}]}",
        "GET /t/a/f:q,g/20,31?v=3",
        "GET /t/a*/f",
        "GET /t/multiget?row=a&row=c",
        "GET /t/*?startrow=b&reversed=true&limit=2&column=f:q&endtime=99&filter=ValueFilter(%3C,+'binary:2')",
        "GET /readings/*?limit=3&startrow=0",
        "GET /t/YQ?e=b64",
        "GET /t/regions",
        "DELETE /t/b/f:q,g/10",
    ];
    seeds(writes.into_iter().chain(others.map(String::from)).chain([format!("PUT /t/scanner\n{scanner}")]))
}

/// All that a client sends.
pub fn thrift(input: &[u8]) -> bool {
    matches!(
        daemon::send("thrift", input)[..],
        [0x80, 1, 0, 2, ..] | [0, _, _, _, 0x80, 1, 0, 2, ..] | [0x82, 0x41, ..]
    )
}

pub fn thrift_seeds() -> Vec<Vec<u8>> {
    let string = |text: &str| (11, [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat());
    let (long, int) = ((10, 7_i64.to_be_bytes().to_vec()), (8, 1_i32.to_be_bytes().to_vec()));
    let list = |(kind, item): (u8, Vec<u8>)| (15, [&[kind, 0, 0, 0, 1], &item[..]].concat());
    let record = |fields: &[&(u8, Vec<u8>)]| {
        let fields = (1..).zip(fields).flat_map(|(number, (kind, value))| [&[*kind, 0, number], &value[..]].concat());
        (12, fields.chain([0]).collect::<Vec<u8>>())
    };
    let (table, row, column) = (&string("t"), &string("r"), &string("f:n"));
    let (mutation, columns) = (&record(&[&(2, vec![0]), &string("f:q"), row]), &list(string("f")));
    let scan = &record(&[row, &string("z"), &long, columns, &int, &string("PageFilter(1)"), &int]);
    let calls = [
        ("getTableRegions", record(&[table])),
        ("createTable", record(&[&string("v"), &list(record(&[&string("f:"), &int, &string("NONE")]))])),
        ("mutateRowsTs", record(&[table, &list(record(&[row, &list(mutation.clone())])), &long])),
        ("getRowsWithColumnsTs", record(&[table, &list(row.clone()), columns, &long])),
        ("getVerTs", record(&[table, row, column, &long, &int])),
        ("incrementRows", record(&[&list(record(&[table, row, column, &long]))])),
        ("append", record(&[&record(&[table, row, &list(string("g:a")), &list(string("x"))])])),
        ("deleteAllTs", record(&[table, row, column, &long])),
        ("scannerOpenWithScan", record(&[table, scan])),
        ("scannerGetList", record(&[&int, &int])),
    ];
    let mut all =
        calls.map(|(name, call)| [b"\x80\x01\0\x01", &string(name).1[..], b"\0\0\0\x01", &call.1].concat()).to_vec();
    all.push([&(all[2].len() as u32).to_be_bytes(), &all[2][..]].concat());
    all.push(b"\x82\x21\x01\x0bmutateRowTs\x18\x01t\x18\x01r\x19\x1c\x12\x18\x03f:q\x18\x01v\0\x16\x0e\x1b\0\0".into());
    all
}

/// One command.
pub fn shell(input: &[u8]) -> bool {
    daemon::call("http", "POST /api/v1/shell?width=40", "text/plain", input)
}

pub fn shell_seeds() -> Vec<Vec<u8>> {
    let mut all = seeds(arguments_of(">", include_str!("../../shell/scripts/cells")));
    let others = [
        "create 'w', {NAME => 'cf', TTL => 60, COMPRESSION => 'GZ'}, SPLITS => ['a', \"b\\x00\"]",
        "alter 'w', NAME => 'cf', VERSIONS => 2",
        "describe 'w'",
        "scan 'readings', {LIMIT => 2, REVERSED => true, FILTER => \"PrefixFilter('0')\"}",
    ];
    all.extend(seeds(others));
    all
}

/// A rowkey template.
pub fn template(input: &[u8]) -> bool {
    let Ok(pattern) = String::from_utf8_lossy(input).parse() else { return false };
    let template = Template::new(pattern, 16, parse_zone("Asia/Seoul").unwrap());
    for time in [Time::MIN, -1, 0, Time::MAX] {
        let _ = template.rowkey(Series("redis,instance=a|é%2C"), "used", time);
    }
    let _ = (template.split_keys(), template.risks(1));
    true
}

pub fn template_seeds() -> Vec<Vec<u8>> {
    seeds(arguments_of("rowkey =", include_str!("../../../schemas/examples/rowkeys.toml")))
}

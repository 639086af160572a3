use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use saltern::table::rowkey::rowkey;
use saltern::table::series::Series;
use serde_json::json;

use super::{RAW, Rest, assert_refused};

const START: i64 = 1_700_000_000_000_000_000;

fn key(series: &str, time: i64) -> String {
    rowkey(Series(series), 16, time)
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

#[test]
fn scans_give_readings_in_the_order_of_their_rowkeys() {
    let (rest, mut random, mut expected) = (Rest::start(), fastrand::Rng::with_seed(1), Vec::new());
    for round in 0..2 {
        let mut lines = String::new();
        for number in (round..3_000).step_by(2) {
            let series = if number % 3 == 0 { format!("m,id={}", number % 100) } else { "long".into() };
            let time = START + number * 400_000;
            lines += &format!("{series} z={number}i,a=0.5 {time}\n");
            let key = key(&series, time);
            expected.extend([(key.clone(), time, "f:a 0.5".into()), (key, time, format!("f:z {number}"))]);
        }
        rest.daemon.write(&lines);
        (round == 0).then(|| rest.daemon.post("/api/v1/flush"));
    }
    expected.sort();
    for _ in 0..40 {
        let mut bound = || expected[random.usize(..expected.len())].0.chars().take(random.usize(1..40)).collect();
        let (mut bounds, reversed): ([String; 2], _) = ([bound(), bound()], random.bool());
        bounds.sort();
        let ([low, high], since) = (&bounds, START / 1_000_000 + random.i64(-500..1_000));
        let is_between = |key: &String| match reversed {
            _ if low == high => key == low,
            true => low < key && key <= high,
            false => low <= key && key < high,
        };
        let mut cells = Vec::from_iter(expected.iter().filter(|it| is_between(&it.0) && it.1 / 1_000_000 >= since));
        cells.sort_by(|one, other| if reversed { other.0.cmp(&one.0) } else { one.0.cmp(&other.0) });
        let (start, end) = if reversed { (escaped(high), escaped(low)) } else { (escaped(low), escaped(high)) };
        let path = format!("/readings/*?startrow={start}&endrow={end}&reversed={reversed}&starttime={since}");
        assert!(rest.cells(&path) == Vec::from_iter(cells.iter().map(|it| format!("{} {}", it.0, it.2))), "{path}");
    }
    let all = Vec::from_iter(expected.iter().map(|it| format!("{} {}", it.0, it.2)));
    assert!(rest.replies(&rest.open("readings", json!({ "batch": 333 }))).concat() == all);
    let filter = escaped("SingleColumnValueFilter('f', 'z', =, 'binary:7') AND QualifierFilter(=, 'binary:a')");
    assert_eq!(rest.cells(&format!("/readings/*?filter={filter}")), [key("long", START + 2_800_000) + " f:a 0.5"]);
}

#[test]
fn a_scan_goes_on_past_any_number_of_series_with_nothing_to_show() {
    let rest = Rest::start();
    let line = |id| format!("m,id={id} {}=1 {START}\n", if id % 5_000 == 0 { "rare" } else { "v" });
    rest.daemon.write(&String::from_iter((0..20_000).map(line)));
    for reversed in [false, true] {
        assert_eq!(rest.cells(&format!("/readings/*/f:rare?reversed={reversed}")).len(), 4);
        assert_eq!(rest.cells(&format!("/readings/*?reversed={reversed}")).len(), 20_000);
    }
}

#[test]
fn what_a_scan_shows_can_be_put_back_unchanged() {
    let rest = Rest::start();
    rest.daemon
        .write(&format!("m a=1,b=1i,c=1u,d=true,e=\"1\",mixed=\"7\" {START}\nm mixed=7i -5\nm mixed=7u 9000000000\n"));
    let export = || rest.daemon.request("GET", "/api/v1/range?format=lp", &[], b"").1;
    let (before, shown) = (export(), rest.json("/readings/*"));
    assert_eq!(rest.put("/readings/any", &shown).status(), 200);
    assert_eq!(export(), before);
    assert_eq!(rest.delete(&format!("/readings/{}/f:a,f:b,f:c,f:d,f:e", escaped(&key("m", START)))).status(), 200);
    assert_eq!(export().matches('=').count(), 3);
    assert_eq!(rest.put("/readings/any", &shown).status(), 200);
    assert_eq!(export(), before);
}

#[test]
fn a_put_or_delete_is_a_readings() {
    let (rest, right) = (Rest::start(), key("weather,a=1,site=roof", START));
    let put = |key: &str, column: &str, value: &str| {
        rest.send("PUT", &format!("/readings/{}/{column}", escaped(key)), &[RAW], value.as_bytes())
    };
    let latest = || rest.daemon.get("/api/v1/latest?epoch=ns")["series"].take();
    for (column, value) in [("f:temp", "21.5"), ("f:temp", "22"), ("f:sky", "clear")] {
        assert_eq!(put(&right, column, value).status(), 200);
    }
    assert_eq!(latest()[0]["rows"], json!([[START, "clear", 22.0]]));
    let row = format!("/readings/{}", escaped(&right));
    assert_eq!(rest.json(&row)["Row"][0]["Cell"][0]["timestamp"], START / 1_000_000);

    assert_refused(put(&format!("zz{}", &right[2..]), "f:temp", "1"), 400, &right);
    assert_refused(put(&right.replace("a=1,site=roof", "site=roof,a=1"), "f:temp", "1"), 400, &right);
    assert_refused(put("weather,site=roof,a=1", "f:temp", "1"), 400, &right[..25]);
    assert_refused(put(&right, "f:temp/5", "1"), 400, "time is in its rowkey");
    assert_refused(put(&right, "g:temp", "1"), 404, "no column family g");

    assert_eq!(rest.delete(&format!("{row}/f/5")).status(), 200);
    assert_eq!(rest.cells(&row).len(), 2);
    assert_eq!(rest.delete(&row).status(), 200);
    assert_eq!(latest(), json!([]));
}

//! Searches, the tree, and naming one series exactly.

use serde_json::{Value, json};

use crate::common::Daemon;

fn fleet() -> Daemon {
    let daemon = Daemon::start();
    daemon.write(
        "cpu v=1\ncpu,host=a v=2\ncpu,host=a,site=Roof\\,\\ East v=3\ncpu,host=b v=9 1000000000\n\
         mqtt,topic=barn v=1\nmqtt,topic=barn/loft v=1\nmqtt,topic=barn/loft/door v=1\nmqtt,topic=barnyard/gate v=1",
    );
    daemon
}

fn names(list: &Value, key: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_search_narrows_by_words_path_and_silence_and_is_paged() {
    let daemon = fleet();
    let search = |query: &str| {
        let found = daemon.get(&format!("/api/v1/search?{query}"));
        (found["total"].as_u64().unwrap(), names(&found["items"], "series").join(" + "))
    };
    assert_eq!(search("offset=1&limit=2"), (8, "cpu,host=a + cpu,host=a,site=Roof%2C East".into()));
    assert_eq!(search("text=east+ROOF,"), (1, "cpu,host=a,site=Roof%2C East".into()));
    assert_eq!(search("text=2c"), (0, String::new()));
    assert_eq!(search("path=mqtt&path=topic&path=barn&limit=1"), (3, "mqtt,topic=barn".into()));
    assert_eq!(search("path=cpu&path=site&path=Roof,+East").0, 1);
    assert_eq!(search("silent=1h"), (1, "cpu,host=b".into()));
    assert_eq!(search("offset=99"), (8, String::new()));
    assert_eq!(daemon.get("/api/v1/search?text=east")["items"][0]["tags"], json!({"host": "a", "site": "Roof, East"}));
    for query in ["limit=1001", "offset=-1", "from=-1h", "colour=red"] {
        assert_eq!(daemon.request("GET", &format!("/api/v1/search?{query}"), &[], b"").0, 400, "{query}");
    }
}

#[test]
fn the_tree_goes_from_measurements_through_tags_to_the_levels_of_a_value() {
    let daemon = fleet();
    let tree = |query: &str| daemon.get(&format!("/api/v1/tree?{query}"))["items"].clone();
    let branch = |name, series, has_branches| json!({"name": name, "series": series, "has_branches": has_branches});
    assert_eq!(tree(""), json!([branch("cpu", 4, true), branch("mqtt", 4, true)]));
    assert_eq!(tree("path=cpu"), json!([branch("host", 3, true), branch("site", 1, true)]));
    assert_eq!(tree("path=cpu&path=site"), json!([branch("Roof, East", 1, false)]));
    assert_eq!(tree("path=mqtt&path=topic"), json!([branch("barn", 3, true), branch("barnyard", 1, true)]));
    assert_eq!(tree("path=mqtt&path=topic&path=barn&path=loft"), json!([branch("door", 1, false)]));
    assert_eq!(tree("text=gate"), json!([branch("mqtt", 1, true)]));
}

#[test]
fn series_names_one_series_and_not_those_with_more_tags() {
    let daemon = fleet();
    let values = |query: &str| -> Vec<Value> {
        let latest = daemon.get(&format!("/api/v1/latest?{query}"));
        latest["series"].as_array().unwrap().iter().map(|series| series["rows"][0][1].clone()).collect()
    };
    assert_eq!(values("series=cpu"), [1.0]);
    assert_eq!(values("series=cpu,host=a&series=cpu,host=b"), [2.0, 9.0]);
    assert_eq!(values("series=cpu,host=a,site=Roof%252C+East"), [3.0]);
    assert!(values("series=cpu,host=*").is_empty());
    assert_eq!(daemon.request("GET", "/api/v1/latest?series=cpu,host", &[], b"").0, 400);
    assert_eq!(daemon.post("/api/v1/delete?series=cpu")["series"], 1);
    let listed = daemon.run(&["series", "--series", "cpu,host=a", "--format", "ndjson"]);
    assert_eq!(String::from_utf8(listed.stdout).unwrap().lines().count(), 1);
}

//! Answers that come in many pieces: large results, and the live tail.

use std::io::{BufRead, BufReader};

use crate::common::Daemon;

#[test]
fn a_large_answer_written_on_many_cores_is_whole_and_in_order() {
    let daemon = Daemon::start();
    let readings_of = |host: usize| if host % 250 == 7 { 30_000 } else { 2 };
    let lines = (0..600)
        .rev()
        .flat_map(|host| (0..readings_of(host)).map(move |at| format!("m,host={host:03} v={at}i {at}\n")));
    daemon.write(&lines.collect::<String>());
    daemon.write("m v=1i 1\nm\\ 2,host=000 v=1i 1\nm2,host=000 v=1i 1");
    assert_eq!(daemon.get("/api/v1/series?match=m")["series"].as_array().unwrap().len(), 601);

    for query in ["range?order=asc", "range?order=asc&where=v!=-1", "range?order=asc&every=1ns&agg=max"] {
        let answer = daemon.get(&format!("/api/v1/{query}&match=m,host=*&epoch=ns"));
        assert_eq!(answer["series"].as_array().unwrap().len(), 600);
        for (host, series) in answer["series"].as_array().unwrap().iter().enumerate() {
            assert_eq!(series["tags"]["host"], format!("{host:03}"));
            let expected: Vec<_> = (0..readings_of(host)).map(|at| [at, at]).collect();
            assert!(series["rows"] == serde_json::json!(expected), "{query}, host {host}");
        }
    }
}

#[test]
fn tail_sends_the_chosen_readings_and_ends_when_the_daemon_stops() {
    let mut daemon = Daemon::start();
    daemon.write("room,site=a temp=30 1");
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let reply = agent.get(daemon.url() + "/api/v1/tail?match=room&fields=hum&where=temp%3E8&epoch=ns").call().unwrap();
    assert_eq!(reply.headers()["content-type"], "text/event-stream");
    let lines = BufReader::new(reply.into_body().into_reader()).lines().map(Result::unwrap);
    let mut events = lines.filter(|line| !line.is_empty() && !line.starts_with(':'));

    daemon.write("room,site=a temp=5,hum=1i 2\nhall temp=9,hum=2i 3\nroom,site=b temp=9,hum=3i 4\nroom temp=9 5");
    assert_eq!(
        events.next().unwrap(),
        r#"data: {"measurement":"room","tags":{"site":"b"},"time":4,"fields":{"hum":3}}"#
    );

    daemon.write(&(0..20_000).map(|at| format!("room temp=9,hum={at}i {at}\n")).collect::<String>());
    for at in 0..20_000 {
        assert!(events.next().unwrap().ends_with(&format!(r#""time":{at},"fields":{{"hum":{at}}}}}"#)));
    }
    assert!(daemon.terminate().success());
    assert_eq!(events.next(), None);
}

//! Too many connections, slow senders, stalled readers and bodies that unpack too far.

use flate2::Compression;
use flate2::write::GzEncoder;

use super::peer::{publish, v3, v5};
use super::*;

fn small_daemon() -> Daemon {
    Daemon::start_in(TempDir::new().unwrap(), &["--memory", "32MiB", "--thrift", "127.0.0.1:0"])
}

#[test]
fn a_full_listener_says_so_and_leaves_the_others_alone() {
    let (daemon, ping) = (small_daemon(), b"GET /ping HTTP/1.1\r\n\r\n");
    let mut open = Vec::new();
    let refusal = loop {
        let reply = read_through(open.push_mut(dial(&daemon, "http", ping)), "\r\n\r\n");
        if !reply.starts_with("HTTP/1.1 204") {
            break reply + &until_ended(open.pop().unwrap());
        }
    };
    assert!(refusal.starts_with("HTTP/1.1 503") && refusal.ends_with("too many connections; try again\"}\r\n"));
    assert_eq!(open.len(), 341);
    daemon.send_over_tcp(b"a v=1\n").unwrap();
    open.clear();
    common::eventually("there is room", || daemon.request("GET", "/ping", &[], b"").0 == 204);

    // The daemon raises its own limit as far, and keeps a quarter of it.
    if rlimit::increase_nofile_limit(u64::MAX).unwrap() >= 8_192 {
        let _fleet: Vec<_> = (0..2_730).map(|_| v3("").to(&daemon)).collect();
        assert_eq!([connack(&daemon, v3("a")), connack(&daemon, v5("a", &[]))], [3, 0x89]);
        assert_eq!(daemon.get("/api/v1/status")["mqtt"]["connections_refused"], 2);
    }
}

#[test]
fn whoever_stalls_within_a_greeting_or_a_large_message_is_cut_off() {
    let (daemon, long) = (small_daemon(), "x".repeat(100_000));
    let secure = tls::start(&[]).0.daemon;
    let packet = [v3("a").bytes(), publish("a", &long).bytes()].concat();
    let upload = |path| format!("POST {path} HTTP/1.1\r\nContent-Length: 200000\r\n\r\n{long}");
    let (mut idle, mut idle_device) = (dial(&daemon, "line", b"idle v="), v3("idle").to(&daemon));
    let mut second_head = dial(&daemon, "http", b"GET /ping HTTP/1.1\r\n\r\n");
    read_through(&mut second_head, "\r\n\r\n");
    second_head.write_all(b"GET /pi").unwrap();
    let stalled = [
        (dial(&secure, "http", b"\x16\x03"), ""),
        (dial(&daemon, "http", b""), ""),
        (second_head, ""),
        (dial(&daemon, "thrift", &thrift_call("get", &long.repeat(2))[..100_000]), ""),
        (dial(&daemon, "http", upload("/write").as_bytes()), "HTTP/1.1 408"),
        (dial(&daemon, "http", upload("/query").as_bytes()), "HTTP/1.1 408"),
        (dial(&daemon, "line", long.as_bytes()), ""),
        (dial(&daemon, "mqtt", &packet[..5]), ""),
        (dial(&daemon, "mqtt", &packet[..50_000]), "\x20\x02\0\0"),
    ];
    for (index, (stream, start)) in stalled.into_iter().enumerate() {
        assert!(until_ended(stream).starts_with(start), "{index}");
    }
    idle_device.store(publish("idle", "1"));
    idle.write_all(b"1\n").unwrap();
    common::eventually("the idle clients' readings are stored", || daemon.get("/api/v1/status")["series"] == 2);
}

#[test]
fn unfinished_lines_share_one_bound_and_ordinary_ones_go_on() {
    let daemon = small_daemon();
    let long = vec![b'x'; 1_500_000];
    let hoarders: Vec<_> = (0..8).map(|_| dial(&daemon, "line", &long)).collect();
    let is_reset = |stream: &TcpStream| {
        stream.set_nonblocking(true).is_ok()
            && stream.peek(&mut [0]).is_err_and(|it| it.kind() != ErrorKind::WouldBlock)
    };
    common::eventually("one is refused", || hoarders.iter().any(is_reset));
    daemon.send_over_tcp("a v=1\n".repeat(100_000).as_bytes()).unwrap();
    assert_eq!(daemon.get("/api/v1/status")["readings_stored"], 100_000);
}

#[test]
fn stalled_readers_beyond_their_share_are_cut_off() {
    let daemon = small_daemon();
    let text = "x".repeat(100_000);
    (0..200).for_each(|time| daemon.write(&format!("a v=\"{text}\" {time}")));
    let readers: Vec<_> = (0..3).map(|_| dial(&daemon, "http", b"GET /api/v1/range HTTP/1.1\r\n\r\n")).collect();
    common::eventually("one is reset", || readers.iter().any(|reader| reader.take_error().unwrap().is_some()));
}

#[test]
fn a_body_may_unpack_only_so_far() {
    let daemon = small_daemon();
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    gzip.write_all(&vec![b'x'; 10 << 20]).unwrap();
    let body = gzip.finish().unwrap().repeat(30);
    let (status, reply) = daemon.request("POST", "/write", &[("Content-Encoding", "gzip")], &body);
    assert!(status == 413 && reply.contains("200 times its gzipped size"), "{reply}");
}

//! The Thrift listener of a real daemon. happybase is in tests/peers.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use tempfile::TempDir;

use crate::client::Value::{Bytes, I32, I64, List, Puts, Struct};
use crate::client::{Client, Value, encode_call};
use crate::common::{Daemon, eventually};

const TABLE: Value = Bytes(b"t");
const CREATE: [Value; 2] = [TABLE, List(&[Struct(&[(1, Bytes(b"f:"))])])];

fn start(options: &[&str]) -> (Daemon, Client) {
    let daemon = Daemon::start_in(TempDir::new().unwrap(), &[&["--thrift", "127.0.0.1:0"], options].concat());
    let client = connect(&daemon);
    (daemon, client)
}

fn connect(daemon: &Daemon) -> Client {
    Client::connect(daemon.address("thrift")).unwrap()
}

fn increment(client: &mut Client, by: i64) -> std::io::Result<i64> {
    client.number("atomicIncrement", &[TABLE, Bytes(b"r"), Bytes(b"f:n"), I64(by)])
}

#[test]
fn sixteen_clients_on_one_counter_lose_no_acknowledged_increment_across_kills() {
    const CLIENTS: usize = 16;
    let (mut daemon, mut client) = start(&[]);
    client.number("createTable", &CREATE).unwrap();
    let mut stored = 0;
    for round in 0..4 {
        let (clients, acknowledged) = ([(); CLIENTS].map(|()| connect(&daemon)), &AtomicUsize::new(0));
        let count_up = move |mut client: Client| -> Vec<i64> {
            let sums = std::iter::from_fn(|| increment(&mut client, 1).ok());
            sums.inspect(|_| _ = acknowledged.fetch_add(1, Relaxed)).take(1_000_000).collect()
        };
        let sums: Vec<i64> = thread::scope(|scope| {
            let threads = clients.map(|client| scope.spawn(move || count_up(client)));
            eventually("increments are acknowledged", || acknowledged.load(Relaxed) > 200);
            if round % 2 == 1 {
                daemon.post("/api/v1/flush");
            }
            daemon.kill();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        daemon.restart();
        let (before, distinct) = (stored, BTreeSet::from_iter(&sums));
        stored = increment(&mut connect(&daemon), 0).unwrap();
        assert_eq!(distinct.len(), sums.len(), "two clients were given the same sum");
        assert!(distinct.iter().all(|&&sum| before < sum && sum <= stored), "a sum was lost or given again");
        // Each client may have had one increment stored that it never heard of.
        assert!((sums.len()..=sums.len() + CLIENTS).contains(&((stored - before) as usize)));
    }
}

#[test]
fn calls_may_arrive_in_any_pieces() {
    let (_daemon, mut client) = start(&[]);
    let mut bytes = Vec::new();
    encode_call("createTable", &CREATE, &mut bytes);
    encode_call("isTableEnabled", &[TABLE, List(&[Struct(&[(9, I32(0))])])], &mut bytes);
    for pieces in [bytes.chunks(1), bytes.chunks(bytes.len())] {
        pieces.for_each(|piece| client.stream.get_mut().write_all(piece).unwrap());
    }
    let outcomes = [(); 4].map(|()| client.read_reply(|_| {}).map_err(|error| error.to_string()).err());
    assert!(matches!(&outcomes, [None, None, Some(again), None] if again.contains("already")), "{outcomes:?}");
}

#[test]
fn an_unknown_method_and_a_call_that_is_too_large_get_exceptions() {
    let (_daemon, mut client) = start(&["--memory", "32MiB"]);
    client.number("createTable", &CREATE).unwrap();
    assert!(client.number("getRowOrBefore", &[TABLE]).unwrap_err().to_string().contains("Invalid method name"));
    let (value, long_key) = (vec![0; 100_000], vec![0; 40_000]);
    let refusal = client.number("mutateRows", &[TABLE, Puts(&[[&b"r"[..], b"f:n", &value]; 50])]).unwrap_err();
    assert!(refusal.to_string().contains("smaller batches"), "{refusal}");
    let refusal = client.number("mutateRows", &[TABLE, Puts(&[[&long_key, b"f:n", b""]])]).unwrap_err();
    assert!(refusal.to_string().contains("rowkey has at most"), "{refusal}");
    assert!(client.number("getRow", &[I32(1)]).unwrap_err().to_string().contains("wrong type"));
    assert_eq!(increment(&mut client, 1).unwrap(), 1);
}

#[test]
fn bytes_that_are_not_thrift_end_only_their_own_connection() {
    let (daemon, mut client) = start(&[]);
    let mut call = Vec::new();
    encode_call("getTableNames", &[], &mut call);
    let head = &call[..call.len() - 1];
    let bad = [
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        [head, &[12, 0, 1].repeat(100)].concat(),
        [head, &[11, 0, 1, 0xff, 0xff, 0xff, 0xff]].concat(),
        [head, &[15, 0, 1, 0, 0x7f, 0xff, 0xff, 0xff]].concat(),
        [&[0, 0, 0, 9], &call[..]].concat(),
    ];
    for bytes in bad {
        let mut stream = connect(&daemon).stream;
        stream.get_mut().write_all(&bytes).unwrap();
        let end = stream.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(end, Ok(0) | Err(ErrorKind::ConnectionReset)), "{end:?} after {bytes:?}");
    }
    client.number("getTableNames", &[]).unwrap();
}

#[test]
fn each_call_needs_its_right() {
    let (mut daemon, mut client) = start(&[]);
    client.number("createTable", &CREATE).unwrap();
    daemon.kill();
    let calls: [(&str, &[Value]); 6] = [
        ("getColumnDescriptors", &[TABLE]),
        ("getRow", &[TABLE, Bytes(b"r")]),
        ("scannerOpen", &[TABLE]),
        ("mutateRows", &[TABLE, Puts(&[[b"r", b"f:q", b"v"]])]),
        ("atomicIncrement", &[TABLE, Bytes(b"r"), Bytes(b"f:n"), I64(0)]),
        ("disableTable", &[TABLE]),
    ];
    for (rights, expected) in [("read", "yyynnn"), ("write", "ynnynn"), ("read+write", "yyyyyn")] {
        let directory = TempDir::new().unwrap();
        std::os::unix::fs::symlink(daemon.directory().join("data"), directory.path().join("data")).unwrap();
        let limited =
            Daemon::start_in(directory, &["--thrift", "127.0.0.1:0", "--anonymous", &format!("thrift={rights}")]);
        let mut client = connect(&limited);
        let outcomes = calls.map(|(method, arguments)| match client.number(method, arguments) {
            Ok(_) => "y".into(),
            Err(error) if error.to_string().starts_with("AccessDeniedException") => "n".into(),
            Err(error) => error.to_string(),
        });
        assert_eq!(outcomes.concat(), expected, "with the right to {rights}");
    }
}

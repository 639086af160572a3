//! Every route and every listener refuses missing and under-scoped credentials.

use super::peer::{publish, v3, v5};
use super::*;

/// They say nothing of any table.
const PUBLIC: [&str; 5] = ["/health", "/ready", "/ping", "/", "/console/"];
/// They answer anyone who may read something, with what that is.
const NARROWED: [&str; 3] = ["/api/v1/status", "/api/v1/rejects", "/api/v1/whoami"];
/// Each way in which a route names a table.
const AIMED: &str = "table=payroll&db=payroll&bucket=payroll&match=*&q=SHOW+SERIES";

/// Each method and path of the daemon's own route table, which it lists for a path that is not in it.
fn routes(guarded: &Guarded) -> Vec<(&'static str, String)> {
    let (_, body) = guarded.ask(&guarded.root, "GET", "/nowhere", "");
    let error = serde_json::from_str::<Value>(&body).unwrap()["error"].as_str().unwrap().to_owned();
    let paths = error.split_once("there are ").unwrap().1.split(", ").filter(|path| !PUBLIC.contains(path));
    let all = paths.flat_map(|path| ["GET", "POST", "PUT", "DELETE"].map(|method| (method, path.to_owned())));
    let routes: Vec<_> = all.filter(|(method, path)| guarded.daemon.request(method, path, &[], b"").0 != 405).collect();
    assert!(routes.len() > 20, "{routes:?}");
    routes
}

fn with_two_tables(options: &[&str]) -> Guarded {
    let guarded = Guarded::start(options);
    guarded.write("plant", "pump flow=1");
    assert_eq!(guarded.ask(&guarded.root, "POST", "/write?db=payroll", "salary,who=x euros=1\nsalary bad").0, 400);
    guarded
}

#[test]
fn every_route_refuses_missing_wrong_and_under_scoped_credentials() {
    let guarded = with_two_tables(&[]);
    let (outsider, tracker) = (guarded.add("outsider --admin plant"), guarded.add("tracker --publish # --write *"));
    let (reader, writer) = (guarded.add("reader --read *"), guarded.add("writer --write *"));
    for (method, path) in routes(&guarded) {
        let (aimed, what) = (format!("{path}?{AIMED}"), format!("{method} {path}"));
        let (aimed, body) = if path == "/api/v1/shell" { (path.clone(), "scan 'payroll'") } else { (aimed, "") };
        assert_eq!(guarded.daemon.request(method, &aimed, &[], b"").0, 401, "{what}");
        assert_eq!(guarded.ask("saltern0123456789abcdef", method, &aimed, "").0, 401, "{what}");
        let is_refused = |token| guarded.ask(token, method, &aimed, body).0 == 403;
        if NARROWED.contains(&&path[..]) {
            let (status, body) = guarded.ask(&outsider, method, &path, "");
            assert!(status == 200 && !body.contains("payroll") && !body.contains("salary"), "{what}: {body}");
        } else {
            assert!(is_refused(&outsider), "{what}");
        }
        if path != "/api/v1/whoami" {
            assert!(is_refused(&tracker), "{what}");
            assert_eq!(is_refused(&writer), !path.contains("write"), "{what}");
        }
        let only_reads = method == "GET" || ["/query", "/api/v1/explain", "/api/v1/shell"].contains(&&path[..]);
        let is_for_admins = ["users", "checkpoint"].iter().any(|word| path.contains(word));
        assert!(is_refused(&reader) || (only_reads && !is_for_admins), "{what}");
    }
    assert_eq!(guarded.get("/api/v1/series?table=payroll")["series"].as_array().unwrap().len(), 1);
    for path in ["/health", "/ready", "/ping", "/"] {
        assert!(guarded.daemon.request("GET", path, &[], b"").0 < 300, "{path}");
    }
}

#[test]
fn a_user_of_one_table_learns_nothing_of_another() {
    let guarded = with_two_tables(&[]);
    guarded.write("plant/week", "pump flow=2");
    let token = guarded.add("operator --admin plant,spare*");
    let query = |text: &str| guarded.ask(&token, "POST", "/query?db=plant", &format!("q={text}"));

    assert!(query("SHOW DATABASES").1.contains(r#""values":[["plant"]]"#));
    assert!(query("SELECT * FROM week.pump").1.contains(",2]"));
    for refused in [
        "SELECT * FROM payroll..salary",
        "SELECT * FROM nowhere..salary",
        "SELECT * FROM pump, (SELECT * FROM (SELECT * FROM payroll.autogen.salary))",
        "DROP MEASUREMENT pump; SHOW MEASUREMENTS ON payroll",
        "SHOW TAG KEYS FROM payroll..salary",
        "SHOW RETENTION POLICIES ON payroll",
        "CREATE DATABASE payroll",
        "DROP DATABASE payroll",
        "DROP RETENTION POLICY autogen ON payroll",
    ] {
        assert_eq!(query(refused).0, 403, "{refused}");
    }
    assert!(query("SELECT * FROM pump").1.contains(",1]"), "nothing of a refused request is carried out");
    assert_eq!(guarded.ask(&token, "POST", "/api/v1/delete", "table=payroll&match=*").0, 403);
    assert_eq!(guarded.ask(&token, "POST", "/api/v1/delete", "table=plant&match=*").0, 200);
    let (status, body) = guarded.ask(&token, "GET", "/api/v1/latest?table=spare1", "");
    assert!(status == 404 && !body.contains("payroll"), "{body}");
    for own in ["/api/v1/latest?table=_users", "/api/v1/range?table=_notes"] {
        assert_eq!(guarded.ask(&guarded.root, "GET", own, "").0, 404);
    }
}

#[test]
fn the_shell_refuses_under_scoped_credentials() {
    let guarded = with_two_tables(&[]);
    let (outsider, reader) = (guarded.add("outsider --admin plant"), guarded.add("reader --read *"));
    let run = |token, command: &str| guarded.ask(token, "POST", "/api/v1/shell", &command.replace('T', "'payroll'"));
    for command in ["scan T", "get T, 'a'", "count T", "describe T", "exists T", "list_regions T"] {
        assert_eq!(run(&outsider, command).0, 403, "{command}");
    }
    let changes = "put T, 'a', 'f:q', 'v'; deleteall T, 'a'; incr T, 'a', 'f:q'; create T, 'f'; alter T, 'f'; disable T; \
                   drop T; truncate T; flush T; major_compact T; split T";
    for command in changes.split("; ") {
        assert_eq!([run(&outsider, command).0, run(&reader, command).0], [403; 2], "{command}");
    }
    for command in ["list", "status", "status 'detailed'"] {
        assert!(!run(&outsider, command).1.contains("payroll"), "{command}");
    }
    for command in ["scan '_users'", "truncate '_users'", "deleteall '_users', 'root'", "drop '_users'"] {
        assert_eq!(run(&guarded.root, command).0, 400, "{command}");
    }
}

#[test]
fn the_mqtt_and_line_listeners_refuse_missing_and_under_scoped_credentials() {
    let guarded = Guarded::start(&[]);
    let (daemon, outsider) = (&guarded.daemon, guarded.add("outsider --admin plant"));
    assert_eq!([connack(daemon, v3("a")), connack(daemon, v5("a", &[]))], [5, 0x87]);
    assert_eq!(connack(daemon, with_token(v3("a"), "wrong")), 4);
    assert_eq!(connack(daemon, with_token(v3("a"), &guarded.add("idle --read plant"))), 5);
    let mut client = with_token(v5("a", &[]), &outsider).to(daemon);
    assert_eq!(client.ask(&publish("a", "1").qos(1, 1).v5(&[]).bytes()), [0x40, 3, 0, 1, 0x87]);
    assert_eq!(client.subscribe("#"), 0x87);

    let upgrade = "GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nSec-WebSocket-Key: a\r\n\r\n";
    let (mut socket, connect) = (dial(daemon, "mqtt", upgrade.as_bytes()), v3("a").bytes());
    read_through(&mut socket, "\r\n\r\n");
    socket.write_all(&[&[0x82, 0x80 | connect.len() as u8, 0, 0, 0, 0], &connect[..]].concat()).unwrap();
    assert!(until_ended(socket).contains("\x20\x02\0\x05"));

    assert!(daemon.send_over_tcp(b"a v=1\n").is_err());
    assert_eq!(guarded.series(), [""; 0]);
}

#[test]
fn an_anonymous_grant_holds_for_its_listener_rights_and_addresses_alone() {
    let guarded = Guarded::start(&["--anonymous", "line@127.0.0.0/8+::1,http=read,mqtt=read+write@192.0.2.0/24"]);
    let daemon = &guarded.daemon;
    daemon.send_over_tcp(b"a v=1\n").unwrap();
    assert_eq!(daemon.get("/api/v1/latest")["series"][0]["measurement"], "a");
    assert_eq!(daemon.request("POST", "/write", &[], b"b v=1").0, 401);
    assert_eq!(guarded.ask("mistyped", "GET", "/api/v1/latest", "").0, 401);
    assert_eq!(connack(daemon, v3("a")), 5);
    let rebound = [("Host", "example.com"), ("Sec-Fetch-Site", "same-origin")];
    assert_eq!(daemon.request("GET", "/api/v1/latest", &rebound, b"").0, 403);
}

#[test]
fn the_rest_listener_refuses_missing_and_under_scoped_credentials() {
    let guarded = with_two_tables(&["--rest", "127.0.0.1:0"]);
    let (outsider, reader) = (guarded.add("outsider --admin plant"), guarded.add("reader --read *"));
    let ask = |request: &str, token: &str| {
        let head = format!("{request} HTTP/1.1\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n\r\n");
        let reply = until_ended(dial(&guarded.daemon, "rest", head.as_bytes()));
        (reply[9..12].parse::<u16>().unwrap(), reply)
    };
    for path in ["exists", "regions", "schema", "scanner", "scanner/1", "multiget?row=a", "*", "a", "a/f:q", "a/f:q/1"]
    {
        for method in ["GET", "PUT", "POST", "DELETE"] {
            let request = format!("{method} /payroll/{path}");
            assert_eq!([ask(&request, "").0, ask(&request, "wrong").0], [401; 2], "{request}");
            let (status, reply) = ask(&request, &outsider);
            // A scanner that is somebody else's is one that does not exist.
            assert!([403, 405].contains(&status) || (path == "scanner/1" && status == 404), "{request}: {reply}");
            if method != "GET" && !path.starts_with("scanner") {
                assert!([403, 405].contains(&ask(&request, &reader).0), "{request}");
            }
        }
    }
    for path in ["/", "/version", "/version/cluster", "/status/cluster"] {
        assert_eq!(ask(&format!("GET {path}"), "").0, 401, "{path}");
        assert!(!ask(&format!("GET {path}"), &outsider).1.contains("payroll"), "{path}");
    }
    assert!(ask("GET /", &outsider).1.contains("plant"));
    for request in
        ["GET /_users/*", "GET /_users/root", "DELETE /_users/root", "DELETE /_users/schema", "PUT /_users/schema"]
    {
        assert!(ask(request, &guarded.root).0 >= 400, "{request}");
    }
}

#[test]
fn the_thrift_listener_refuses_missing_and_under_scoped_credentials() {
    let (guarded, authority) = tls::start(&["--thrift", "127.0.0.1:0", "--tls", "thrift"]);
    let daemon = &guarded.daemon;
    ["plant", "payroll"].into_iter().for_each(|table| guarded.write(table, "a v=1"));
    guarded.add("outsider --admin plant --certificate");
    authority.issue(daemon.directory(), "outsider");
    let (mut stranger, mut outsider) =
        (tls::dial_as(daemon, "thrift", None), tls::dial_as(daemon, "thrift", Some("outsider")));

    // One for each kind of work.
    let methods = "isTableEnabled isTableAvailable getColumnDescriptors getTableRegions createTable disableTable \
                   deleteTable compact get getRow scannerOpen mutateRow deleteAllRow atomicIncrement checkAndPut";
    for method in methods.split(' ') {
        for (stream, refusal) in [(&mut stranger, "credentials are needed"), (&mut outsider, "\"outsider\" may not")] {
            stream.write_all(&thrift_call(method, "payroll")).unwrap();
            assert!(read_through(stream, refusal).contains(method));
        }
    }
    outsider.write_all(&thrift_call("getTableNames", "")).unwrap();
    // A list of one string.
    read_through(&mut outsider, "\x0b\0\0\0\x01\0\0\0\x05plant\0");
    guarded.revoke("outsider");
    assert_eq!(until_ended(outsider), "");
}

#[test]
fn a_page_from_elsewhere_stores_nothing_through_any_port() {
    let daemon = Daemon::start_in(TempDir::new().unwrap(), &["--thrift", "127.0.0.1:0", "--rest", "127.0.0.1:0"]);
    for method in ["POST", "HEAD", "GET"] {
        let request = format!("{method} /write HTTP/1.1\r\nHost: localhost\r\nOrigin: https://example.com\r\n");
        let request = request + "Accept: a=1\r\nConnection: close\r\nContent-Length: 7\r\n\r\n\nb v=1\n";
        for listener in ["http", "line", "mqtt", "thrift", "rest"] {
            let mut stream = dial(&daemon, listener, &request.as_bytes()[..2]);
            std::thread::sleep(Duration::from_millis(50));
            let _ = stream.write_all(&request.as_bytes()[2..]);
            assert!(!until_ended(stream).starts_with("HTTP/1.1 2"));
        }
    }
    assert_eq!(daemon.get("/api/v1/status")["series"], 0);
}

#[test]
fn a_browser_is_not_challenged_for_a_password() {
    let guarded = Guarded::start(&[]);
    let challenge = |headers: &str| {
        let request = format!("GET /api/v1/status HTTP/1.1\r\nHost: pi.lan\r\nConnection: close\r\n{headers}\r\n");
        until_ended(dial(&guarded.daemon, "http", request.as_bytes()))
    };
    assert!(challenge("").contains("Authenticate: Basic"));
    assert!(challenge("Sec-Fetch-Site: same-origin\r\n").contains("Authenticate: Bearer"));
}

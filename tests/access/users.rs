//! The commands, the forms of credentials, and revocation.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::peer::{publish, v3};
use super::*;

#[test]
fn the_first_user_is_an_admin_and_closes_loopback_for_good() {
    let daemon = Daemon::start();
    assert_eq!(daemon.request("POST", "/write?u=root&p=root", &[("Authorization", "Token dummy")], b"a v=1").0, 204);
    let open = v3("open").to(&daemon);
    assert!(complaint(daemon.run(&["user", "add", "t", "--write", "*"])).contains("the first user must"));

    let root = printed(daemon.run(&["user", "add", "root", "--admin", "*"]));
    assert_eq!(open.rest(), b"");
    assert!(complaint(daemon.run(&["latest"])).contains("SALTERN_TOKEN"));
    assert!(printed(daemon.run(&["latest", "--token", &root])).contains('a'));

    let mut guarded = Guarded { daemon, root };
    guarded.revoke("root");
    for _ in 0..2 {
        assert_eq!(guarded.daemon.request("GET", "/api/v1/latest", &[], b"").0, 401);
        assert_eq!(guarded.ask(&guarded.root, "GET", "/api/v1/latest", "").0, 401);
        guarded.daemon.restart();
    }
    guarded.daemon.kill();
    guarded.root = guarded.add("rescue --admin * --data-dir data");
    guarded.daemon.restart();
    assert_eq!(guarded.series(), ["a"]);
}

#[test]
fn tokens_and_passwords_work_in_every_form_that_clients_send() {
    let mut guarded = Guarded::start(&[]);
    let (token, password) = (guarded.add("agent --write *"), "sé:same &+");
    printed(guarded.user("add person --write * --password", &format!("{password}\n")));
    guarded.daemon.restart();
    let daemon = &guarded.daemon;

    let basic = |pair: String| format!("Basic {}", BASE64_STANDARD.encode(pair));
    let who = |query: &str, authorization: &str| {
        let header =
            if authorization.is_empty() { String::new() } else { format!("Authorization: {authorization}\r\n") };
        let request = format!("GET /api/v1/whoami?{query} HTTP/1.1\r\nConnection: close\r\n{header}\r\n");
        let reply = until_ended(dial(daemon, "http", request.as_bytes()));
        serde_json::from_str::<Value>(reply.split_once("\r\n\r\n").unwrap().1).unwrap()["user"].take()
    };
    let pairs = [basic(format!("x:{token}")), basic(format!("{token}:")), format!("Token x:{token}")];
    for form in [format!("Token {token}"), format!("bearer {token}")].iter().chain(&pairs) {
        assert_eq!(who("", form), "agent", "{form}");
    }
    assert_eq!(who(&format!("u=x&p={token}"), ""), "agent");
    assert_eq!(who("", &basic("person:sesame".into())), Value::Null);
    assert_eq!(who("", &basic(format!("person:{password}"))), "person");
    assert_eq!(who("", &format!("Token person:{password}")), "person");
    assert_eq!(who("u=person&p=s%C3%A9%3Asame+%26%2B", ""), "person");
    for wrong in ["person:sesame", "person:", "agent:", "nobody:x"] {
        assert_eq!(who("", &basic(wrong.into())), Value::Null, "{wrong}");
    }
    assert_eq!(daemon.request("GET", &format!("/api/v1/latest?u=x&p={}", guarded.root), &[], b"").0, 200);

    let logins = [("x", Some(&token[..])), (&token, None), ("person", Some(password)), ("person", Some("x"))];
    let codes = logins.map(|(user, password)| connack(daemon, Connect { user: Some(user), password, ..v3("a") }));
    assert_eq!(codes, [0, 0, 0, 4]);
}

#[test]
fn revoking_or_replacing_a_user_ends_its_connections_and_no_others() {
    let guarded = Guarded::start(&[]);
    for revocation in ["revoke doomed", "add doomed --read x --replace"] {
        let (daemon, token) = (&guarded.daemon, guarded.add("doomed --admin *"));
        let request = |line: &str| format!("{line} HTTP/1.1\r\nAuthorization: Token {token}\r\n\r\n");
        let mut tail = dial(daemon, "http", request("GET /api/v1/tail").as_bytes());
        let mut idle = dial(daemon, "http", request("GET /ping").as_bytes());
        read_through(&mut tail, "following");
        read_through(&mut idle, "\r\n\r\n");
        let device = with_token(v3("a").will(publish("will", "1")), &token).to(daemon);
        let mut other = with_token(v3("b"), &guarded.root).to(daemon);

        printed(guarded.user(revocation, ""));
        assert_eq!([until_ended(tail).trim(), &until_ended(idle), &until_ended(device.stream)], [""; 3]);
        other.store(publish("other", "1"));
        assert_eq!(guarded.ask(&token, "GET", "/api/v1/latest", "").0, 401);
    }
    assert_eq!(guarded.series(), ["mqtt,topic=other"]);
}

#[test]
fn a_fleet_is_imported_from_a_file_as_a_spreadsheet_saves_it() {
    let guarded = Guarded::start(&[]);
    let rows: String = (0..20_000).map(|number| format!("van {number};t{number};;\r\n")).collect();
    let sheet = format!("\u{feff}Fleet;;;\r\n\r\nVehicle;Name;Password;Read\r\n{rows};;;\r\nx;boss;\"a;b\";plant\r\n");
    let tokens = printed(guarded.user("import - --publish trackers/{user}/#", &sheet));
    assert_eq!(tokens.lines().count(), 1 + 20_000);
    let token = tokens.lines().find_map(|line| line.strip_prefix("t19999,")).unwrap();
    with_token(v3("a"), token).to(&guarded.daemon).store(publish("trackers/t19999/speed", "3"));
    assert_eq!(guarded.series(), ["mqtt,topic=trackers/t19999/speed"]);
    assert!(guarded.ask("boss:a;b", "GET", "/api/v1/whoami", "").1.contains(r#""read":["plant"]"#));

    let list = printed(guarded.user("list", ""));
    assert!(list.lines().count() == 20_003 && !list.contains(token));
    for (sheet, reason) in [
        ("name\nnew\nt7\n", "\"t7\" exists"),
        ("name\nnew\na/+\n", "line 3"),
        ("name\nnew\nnew\n", "twice"),
        ("name,token\nnew,short\n", "line 2: a token is 16"),
        ("imei\n123\n", "--name-column"),
    ] {
        let complaint = complaint(guarded.user("import - --write *", sheet));
        assert!(complaint.contains(reason), "{complaint}");
    }
    assert!(complaint(guarded.user("revoke t1 new", "")).contains("no user \"new\""));
    assert_eq!(printed(guarded.user("list", "")), list);
}

#[test]
fn users_and_revocations_are_part_of_a_backup() {
    let guarded = Guarded::start(&[]);
    let revoked = guarded.add("gone --read *");
    guarded.revoke("gone");
    let (directory, backup) = (TempDir::new().unwrap(), guarded.daemon.directory().join("backup"));
    assert!(complaint(guarded.daemon.run(&["backup", "backup"])).contains("credentials are needed"));
    printed(guarded.daemon.run(&["backup", "backup", "--token", &guarded.root]));
    let mut restore = common::saltern();
    printed(restore.arg("restore").arg(backup).arg("--data-dir").arg(directory.path().join("data")).output().unwrap());

    let restored = Guarded { daemon: Daemon::start_in(directory, &[]), root: guarded.root.clone() };
    assert_eq!(
        [&restored.root, &revoked, ""].map(|it| restored.ask(it, "GET", "/api/v1/latest", "").0),
        [200, 401, 401]
    );
}

#[test]
fn a_user_can_be_revoked_while_writes_are_refused() {
    let directory = TempDir::new().unwrap();
    let token = add_offline(&directory, "flooder --admin *");
    let guarded = Guarded::start_in(directory, &["--max-size", "16MiB"]);
    let mut random = fastrand::Rng::with_seed(1);
    let line = format!("a v=\"{}\"", String::from_iter((0..1 << 20).map(|_| random.alphanumeric())));
    common::eventually("the cap is reached", || guarded.ask(&token, "POST", "/write", &line).0 == 503);
    guarded.revoke("flooder");
    assert_eq!(guarded.ask(&token, "GET", "/api/v1/latest", "").0, 401);
}

#[test]
fn a_right_password_gets_past_a_queue_of_guesses_at_another() {
    let guarded = Guarded::start(&[]);
    printed(guarded.user("import - --write *", "name,password\nvictim,right\nother,right\n"));
    let guess = |number| format!("GET /api/v1/whoami?u=victim&p={number} HTTP/1.1\r\n\r\n");
    let guesses: Vec<_> = (0..300).map(|number| dial(&guarded.daemon, "http", guess(number).as_bytes())).collect();
    assert_eq!(guarded.ask("other:right", "POST", "/write", "a v=1").0, 204);
    let is_waiting = |guess: &&TcpStream| guess.set_nonblocking(true).is_ok() && guess.peek(&mut [0]).is_err();
    assert!(guesses.iter().filter(is_waiting).count() > guesses.len() / 2);
}

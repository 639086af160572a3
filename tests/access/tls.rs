//! TLS, client certificates and renewal.

use std::path::Path;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use saltern::base::tls::{certificates, private_key, provider, roots};
use tokio_rustls::rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::peer::{publish, v3};
use super::*;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Authority {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Authority(CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap())
    }

    /// Writes `NAME.pem`, with a certificate and its key.
    pub fn issue(&self, directory: &Path, name: &str) {
        let (mut parameters, key) =
            (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
        parameters.distinguished_name.push(DnType::OrganizationName, "root");
        parameters.distinguished_name.push(DnType::CommonName, name);
        let pem = parameters.signed_by(&key, &self.0).unwrap().pem() + &key.serialize_pem();
        std::fs::write(directory.join(format!("{name}.pem")), pem).unwrap();
    }
}

pub fn start(options: &[&str]) -> (Guarded, Authority) {
    let (directory, authority) = (TempDir::new().unwrap(), Authority::new());
    std::fs::write(directory.path().join("ca.pem"), authority.0.pem()).unwrap();
    authority.issue(directory.path(), "daemon");
    let options = [&["--tls-cert", "daemon.pem", "--tls-client-ca", "ca.pem"], options].concat();
    (Guarded::start_in(directory, &options), authority)
}

/// Connects with the certificate of `name`, if there is one.
pub fn dial_as(daemon: &Daemon, listener: &str, name: Option<&str>) -> StreamOwned<ClientConnection, TcpStream> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap();
    let builder = builder.with_root_certificates(roots(Some(&daemon.directory().join("ca.pem"))).unwrap());
    let config = match name.map(|name| daemon.directory().join(format!("{name}.pem"))) {
        None => builder.with_no_client_auth(),
        Some(pem) => builder.with_client_auth_cert(certificates(&pem).unwrap(), private_key(&pem).unwrap()).unwrap(),
    };
    let connection = ClientConnection::new(Arc::new(config), "127.0.0.1".try_into().unwrap()).unwrap();
    StreamOwned::new(connection, dial(daemon, listener, b""))
}

fn send_lines(daemon: &Daemon, name: Option<&str>, lines: &str) -> std::io::Result<()> {
    let mut stream = dial_as(daemon, "line", name);
    stream.write_all(lines.as_bytes())?;
    stream.conn.send_close_notify();
    stream.flush()?;
    stream.read_to_end(&mut Vec::new()).map(drop)
}

#[test]
fn a_client_certificate_stands_for_the_user_of_its_name() {
    let (guarded, authority) = start(&["--tls", "line,mqtt"]);
    let daemon = &guarded.daemon;
    guarded.add("meter --write readings --certificate");
    guarded.add("outsider --write plant --certificate");
    ["meter", "outsider", "unknown"].into_iter().for_each(|name| authority.issue(daemon.directory(), name));
    Authority::new().issue(daemon.directory(), "root");

    send_lines(daemon, Some("meter"), &"meter v=1\n".repeat(50_000)).unwrap();
    for name in [None, Some("outsider"), Some("unknown"), Some("root")] {
        assert!(send_lines(daemon, name, "intruder v=1\n").is_err(), "{name:?}");
    }
    assert!(daemon.send_over_tcp(b"plain v=1\n").is_err());
    let mut device = dial_as(daemon, "mqtt", Some("meter"));
    device.write_all(&[v3("a").bytes(), publish("a", "1").qos(1, 1).bytes()].concat()).unwrap();
    read_through(&mut device, "\x20\x02\0\0\x40\x02\0\x01");
    assert_eq!(guarded.get("/api/v1/status")["readings_stored"], 50_001);

    let mut sender = dial_as(daemon, "line", Some("meter"));
    sender.write_all(b"meter v=2\n").unwrap();
    common::eventually("it is stored", || guarded.get("/api/v1/status")["readings_stored"] == 50_002);
    guarded.revoke("meter");
    assert_eq!([until_ended(sender), until_ended(device)], [""; 2]);
    assert!(send_lines(daemon, Some("meter"), "meter v=3\n").is_err());
}

#[test]
fn the_commands_and_the_load_generator_speak_https() {
    let (guarded, _) = start(&["--tls", "http"]);
    let url = guarded.daemon.url().replace("http:", "https:");
    let login = ["--url", &url, "--token", &guarded.root, "--ca-file", "ca.pem"];
    for protocol in ["http", "mqtt"] {
        let mut load = std::process::Command::new(env!("CARGO_BIN_EXE_saltern-loadgen"));
        load.current_dir(guarded.daemon.directory()).args(login).args(["--mqtt", guarded.daemon.address("mqtt")]);
        load.args(["--protocol", protocol, "--devices", "10", "--readings", "2000", "--verify"]);
        printed(load.output().unwrap());
    }
    assert!(printed(guarded.daemon.run(&[&["export"], &login[..]].concat())).lines().count() >= 4_000);
    assert!(complaint(guarded.daemon.run(&[&["status"], &login[..4]].concat())).contains("--ca-file"));
}

#[test]
fn a_renewed_certificate_is_taken_up_and_a_bad_one_is_not() {
    let (guarded, authority) = start(&[]);
    let (daemon, path) = (&guarded.daemon, guarded.daemon.directory().join("daemon.pem"));
    let served = || {
        let mut stream = dial_as(daemon, "http", None);
        stream.conn.complete_io(&mut stream.sock).unwrap();
        stream.conn.peer_certificates().unwrap().to_vec()
    };
    let first = served();
    std::fs::write(&path, authority.0.pem() + &KeyPair::generate().unwrap().serialize_pem()).unwrap();
    std::thread::sleep(Duration::from_secs(5));
    assert_eq!(served(), first);
    authority.issue(daemon.directory(), "daemon");
    common::eventually("the new one is served", || served() == certificates(&path).unwrap());
}

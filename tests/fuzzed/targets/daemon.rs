//! A whole daemon inside this process, on loopback, so that the fuzzer sees what its input reaches.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream};
use std::sync::LazyLock;
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, Type};

use super::sample;

const LISTENERS: [&str; 4] = ["http", "rest", "thrift", "mqtt"];
/// The rest of a longer reply is not waited for.
const REPLY_BYTES: u64 = 1 << 18;

/// Each is bound without listening, which keeps its port for the daemon alone.
static PORTS: LazyLock<[Socket; LISTENERS.len()]> = LazyLock::new(|| {
    let ports = LISTENERS.map(|_| {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.set_reuse_address(true).unwrap();
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).unwrap();
        socket
    });
    let directory = tempfile::tempdir().unwrap();
    let mut options = format!("data-dir = {:?}\nline = 'off'\nmemory = '64MiB'\nsync = '1h'\n", directory.path());
    options += "log-level = 'error'\nquery-timeout = '2s'\n";
    options.extend(LISTENERS.iter().zip(&ports).map(|(name, port)| format!("{name} = '{}'\n", address(port))));
    *DIRECTORY.lock().unwrap() = Some(directory);
    std::thread::spawn(move || saltern::daemon::run(toml::from_str(&options).unwrap()).unwrap());
    let is_up = || ports.iter().all(|port| TcpStream::connect(address(port)).is_ok());
    assert!((0..3_000).any(|_| is_up() || (std::thread::sleep(Duration::from_millis(20)), false).1));
    let write = request("POST /write?precision=s", "text/plain", sample::lines(1_767_225_600).as_bytes());
    let families = br#"{"ColumnSchema":[{"name":"f"},{"name":"g"},{"name":"cf","VERSIONS":5}]}"#;
    let create = request("PUT /t/schema", "application/json", families);
    assert!(ports.iter().zip([write, create]).all(|(port, request)| is_success(&exchange(port, &request, false))));
    ports
});

/// Whoever takes it removes the daemon's data.
pub static DIRECTORY: std::sync::Mutex<Option<tempfile::TempDir>> = std::sync::Mutex::new(None);

fn address(port: &Socket) -> SocketAddr {
    port.local_addr().unwrap().as_socket().unwrap()
}

fn exchange(port: &Socket, bytes: &[u8], then_closes: bool) -> Vec<u8> {
    let (mut stream, mut reply) = (TcpStream::connect(address(port)).unwrap(), Vec::new());
    // The daemon may hang up at any point. A reset at the end leaves no port waiting.
    SockRef::from(&stream).set_linger(Some(Duration::ZERO)).unwrap();
    let _ = stream.write_all(bytes).and_then(|()| if then_closes { stream.shutdown(Shutdown::Write) } else { Ok(()) });
    let _ = stream.take(REPLY_BYTES).read_to_end(&mut reply);
    reply
}

fn port(listener: &str) -> &'static Socket {
    &PORTS[LISTENERS.iter().position(|&name| name == listener).unwrap()]
}

pub fn connect(listener: &str) -> TcpStream {
    TcpStream::connect(address(port(listener))).unwrap()
}

/// Sends the bytes, half-closes, and returns the reply.
pub fn send(listener: &str, bytes: &[u8]) -> Vec<u8> {
    exchange(port(listener), bytes, true)
}

/// Says whether an HTTP request succeeded. `line` is a method and a path, and `kind` the type of both bodies.
pub fn call(listener: &str, line: &str, kind: &str, body: &[u8]) -> bool {
    is_success(&exchange(port(listener), &request(line, kind, body), false))
}

fn request(line: &str, kind: &str, body: &[u8]) -> Vec<u8> {
    let escape = |byte: u8| if byte.is_ascii_graphic() { char::from(byte).into() } else { format!("%{byte:02X}") };
    let (method, path) = line.split_once(' ').unwrap_or((line, "/"));
    let [method, path, kind] = [method, path, kind].map(|text| text.bytes().map(escape).collect::<String>());
    let head = format!(
        "{method} {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nAccept: {kind}\r\nContent-Type: {kind}\r\n\
         Content-Length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

fn is_success(reply: &[u8]) -> bool {
    reply.starts_with(b"HTTP/1.1 2")
}

//! What a listener must know of the protocol that it carries.

use crate::base::limits::KIB;

pub struct Protocol {
    /// The listener's option.
    pub name: &'static str,
    /// Without and with TLS.
    pub(super) schemes: [&'static str; 2],
    /// Whether a client can send a token or password.
    pub(super) has_sign_in: bool,
    /// Whether an orderly close tells the client that all is stored, so that any other end must be a reset.
    pub(super) acknowledges_by_closing: bool,
    /// The memory of a connection that has no lease, without TLS.
    pub(super) connection_bytes: usize,
    /// How much that allows it to read at once.
    pub(super) small_read_bytes: usize,
    /// Whether it holds on to its largest read buffer, and queues replies that nothing else accounts for.
    pub(super) has_buffers: bool,
    /// What tells a client that there are too many connections, given its first bytes. Nothing means a reset.
    pub(super) say_full: fn(&[u8]) -> &'static [u8],
}

const HTTP: Protocol = Protocol {
    name: "http",
    schemes: ["http", "https"],
    has_sign_in: true,
    acknowledges_by_closing: false,
    connection_bytes: 32 * KIB,
    // hyper doubles its buffer whenever a read fills it.
    small_read_bytes: 16 * KIB - 1,
    has_buffers: true,
    say_full: |_| {
        b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Type: application/json\r\n\
          Content-Length: 55\r\n\r\n{\"error\":\"there are too many connections; try again\"}\r\n"
    },
};

const LINE: Protocol = Protocol {
    name: "line",
    schemes: ["tcp", "tls"],
    has_sign_in: false,
    acknowledges_by_closing: true,
    connection_bytes: 4 * KIB,
    small_read_bytes: 2 * KIB,
    has_buffers: false,
    say_full: |_| b"",
};

static ALL: [Protocol; 5] = [
    HTTP,
    LINE,
    Protocol {
        name: "mqtt",
        schemes: ["mqtt", "mqtts"],
        has_sign_in: true,
        acknowledges_by_closing: false,
        say_full: refuse_connect,
        ..LINE
    },
    Protocol { name: "rest", ..HTTP },
    Protocol { name: "thrift", schemes: LINE.schemes, has_sign_in: false, say_full: LINE.say_full, ..HTTP },
];

impl Protocol {
    pub fn named(name: &str) -> Result<&'static Protocol, String> {
        let names = || ALL.each_ref().map(|protocol| protocol.name).join(", ");
        ALL.iter().find(|it| it.name == name).ok_or_else(|| format!("{name:?} is not one of the listeners {}", names()))
    }
}

/// A CONNACK that says "server busy" or, before MQTT 5, "server unavailable".
fn refuse_connect(first_bytes: &[u8]) -> &'static [u8] {
    match first_bytes {
        [b'G', ..] => (HTTP.say_full)(first_bytes),
        _ if memchr::memmem::find(first_bytes, b"\0\x04MQTT\x05").is_some() => b"\x20\x03\0\x89\0",
        _ => b"\x20\x02\0\x03",
    }
}

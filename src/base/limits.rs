//! The bounds on input, and the shares of the memory budget.

use std::time::{Duration, Instant};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// The longest line of line protocol. InfluxDB's longest string is half of this.
pub const LINE_BYTES: usize = 2 * MIB;
/// The longest series: measurement and tags together.
pub const SERIES_BYTES: usize = 64 * KIB;
pub const FIELD_NAME_BYTES: usize = 4 * KIB;
pub const TABLE_NAME_BYTES: usize = 255;
pub const TABLES: usize = 1_000;
/// The longest MQTT topic or topic filter.
pub const TOPIC_BYTES: usize = 2 * KIB;
/// The largest MQTT packet other than a PUBLISH. It allows for a CONNECT with the largest will.
pub const MQTT_CONTROL_BYTES: usize = 80 * KIB;
/// The most line protocol in one HTTP request, after gzip.
pub const BODY_BYTES: u64 = 16 << 30;
/// Beyond its first `GZIP_FREE_BYTES`, a body may be at most this many times its gzipped size.
pub const GZIP_RATIO: u64 = 200;
pub const GZIP_FREE_BYTES: u64 = 128 << 20;
/// The largest HTTP bodies that are read whole: a form, and a change of users.
pub const FORM_BYTES: usize = MIB;
pub const USERS_BODY_BYTES: usize = 256 * MIB;
pub const USER_NAME_BYTES: usize = 128;
/// The longest token or password.
pub const SECRET_BYTES: usize = KIB;
/// How many tables or topics one right of one user may name.
pub const PATTERNS_PER_RIGHT: usize = 64;

/// The time for each of a TLS handshake, an HTTP head and an MQTT CONNECT.
pub const GREETING_TIME: Duration = Duration::from_secs(20);
/// How long an HTTP body may pause.
pub const BODY_PAUSE_TIME: Duration = Duration::from_secs(60);
/// How long an HTTP connection may be idle between requests.
pub const HTTP_IDLE_TIME: Duration = Duration::from_secs(300);
/// How long a client may take none of a reply, and how long once [`Budget::stalled_replies`] is used up.
pub const STALL_TIME: Duration = Duration::from_secs(300);
pub const CROWDED_STALL_TIME: Duration = Duration::from_secs(2);
/// The largest body of a REST request: the longest value in base64, with room to spare.
pub const REST_BODY_BYTES: usize = 16 * MIB;
/// The longest filter, its number of terms and how deep they nest.
pub const FILTER_BYTES: usize = MIB;
pub const FILTER_TERMS: usize = 4_096;
pub const FILTER_DEPTH: usize = 32;
/// The regular expressions in one filter, and the size of each once it is compiled.
pub const FILTER_REGEXES: usize = 32;
pub const FILTER_REGEX_BYTES: usize = 256 * KIB;

/// How long a query may work, by default, without adding this much to its result.
pub const QUERY_TIME: Duration = Duration::from_secs(300);
pub const QUERY_PROGRESS_BYTES: usize = 256 * KIB;
/// How many queries may wait for one of [`Budget::queries_at_once`] to end, and for how long.
pub const WAITING_QUERIES: usize = 1_024;
pub const QUERY_WAIT_TIME: Duration = Duration::from_secs(60);
/// The longest rowkey, qualifier and value in a plain table. The first and the last are HBase's.
pub const ROWKEY_BYTES: usize = 32 * KIB - 1;
pub const QUALIFIER_BYTES: usize = 64 * KIB;
pub const VALUE_BYTES: usize = 10 * MIB;
pub const FAMILY_NAME_BYTES: usize = 127;
/// The families that a plain table has, and those that it has had since it was created or truncated.
pub const FAMILIES: usize = 64;
pub const FAMILIES_EVER: usize = 1_024;
/// The regions into which a user may cut one table.
pub const REGIONS: usize = 1_024;
/// The scanners that one listener keeps open, and for how long it keeps one that is not used.
pub const SCANNERS: usize = 1_024;
pub const SCANNER_IDLE_TIME: std::time::Duration = std::time::Duration::from_secs(600);
pub const ROWKEY_TEMPLATE_BYTES: usize = KIB;
/// The longest command of the shell, how many values it has, and how deep its brackets nest.
pub const SHELL_COMMAND_BYTES: usize = MIB;
pub const SHELL_COMMAND_LINES: usize = 2_000;
pub const SHELL_VALUES: usize = 10_000;
pub const SHELL_NESTING: usize = 16;

/// Input that holds shared memory until it is whole must come this fast, and may fall behind for only so long.
pub const SLOWEST_BYTES_A_SECOND: u32 = 2_048;
pub const LAG_TIME: Duration = Duration::from_secs(15);

/// When such input is overdue. A fast start earns no time to stall later.
#[derive(Clone, Copy)]
pub struct Pace(Instant);

impl Pace {
    pub fn new(now: Instant) -> Pace {
        Pace(now + LAG_TIME)
    }

    pub fn note(&mut self, bytes: usize, now: Instant) {
        let earned = Duration::from_secs(bytes as u64) / SLOWEST_BYTES_A_SECOND;
        self.0 = (self.0 + earned).min(now + LAG_TIME);
    }

    pub fn due(self) -> Instant {
        self.0
    }
}

/// One ceiling on memory, from which the bound of every queue, buffer and cache follows.
///
/// Each share is enforced by itself. Where more memory would buy nothing, a share has a cap of its own.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub total: usize,
}

impl Budget {
    pub const SMALLEST: usize = 32 * MIB;

    /// What the large shares divide. The rest is for the program itself, flushes, compactions, and what the
    /// allocator holds on to.
    fn divisible(self) -> usize {
        self.total - (self.total / 5 * 2).min(52 * MIB)
    }

    /// All active memstores together. As much again may be frozen and on its way to disk.
    pub fn memstores(self) -> usize {
        (self.divisible() / 8).min(48 * MIB)
    }

    /// Batches that wait for the WAL.
    pub fn write_queue(self) -> usize {
        (self.divisible() / 32).min(8 * MIB)
    }

    pub fn block_cache(self) -> usize {
        (self.divisible() / 8).min(512 * MIB)
    }

    /// The latest-value caches of all tables together.
    pub fn latest_cache(self) -> usize {
        self.divisible() / 16
    }

    /// The buckets, kept values and read-ahead of all running queries together.
    pub fn query(self) -> usize {
        self.divisible() / 8
    }

    /// A count: of the queries that are not answered from memory at once. Each keeps a page and a chunk, 1 or 2 MiB.
    /// Stalled readers can take only the first term's worth.
    pub fn queries_at_once(self) -> usize {
        self.stalled_replies() / MIB + (self.total / 64 / MIB).clamp(4, 256)
    }

    /// One request that writes rows, and one row or get that is read whole.
    pub fn rows(self) -> usize {
        (self.total / 16).clamp(2 * MIB, 64 * MIB)
    }

    /// What Sparkplug births have declared.
    pub fn sparkplug_aliases(self) -> usize {
        self.total / 32
    }

    /// The largest MQTT message that is read.
    pub fn mqtt_packet(self) -> usize {
        (self.total / 64).clamp(MIB, 16 * MIB)
    }

    /// Large MQTT packets of which only a part has arrived.
    pub fn mqtt_partial_packets(self) -> usize {
        (self.total / 32).clamp(2 * MIB, 256 * MIB)
    }

    /// Messages that wait for the MQTT listener's subscribers.
    pub fn mqtt_relay(self) -> usize {
        (self.total / 32).min(128 * MIB)
    }

    pub fn mqtt_retained(self) -> usize {
        (self.total / 64).min(64 * MIB)
    }

    /// Large wills.
    pub fn mqtt_wills(self) -> usize {
        self.total / 64
    }

    pub fn mqtt_subscriptions(self) -> usize {
        self.total / 32
    }

    /// A count: of the MQTT listener's persistent sessions.
    pub fn mqtt_sessions(self) -> usize {
        self.total / (8 * KIB)
    }

    /// A count.
    pub fn users(self) -> usize {
        self.total / (4 * KIB)
    }

    /// The connections of one listener, while they are idle or send little.
    pub fn connections(self) -> usize {
        self.total / 3
    }

    /// The large reads and batches of one listener's connections.
    pub fn busy_connections(self) -> usize {
        (self.total / 16).min(256 * MIB)
    }

    /// A count: of the HTTP writes that are gzipped or not small. Each takes up to 192 KiB.
    pub fn uploads_at_once(self) -> usize {
        self.total / 8 / (192 * KIB)
    }

    /// One listener's large lines, heads and bodies of which only a part has arrived.
    pub fn unfinished_input(self) -> usize {
        (self.total / 16).clamp(4 * LINE_BYTES, 256 * MIB)
    }

    /// The replies that one listener's clients are not taking.
    pub fn stalled_replies(self) -> usize {
        (self.total / 16).min(256 * MIB)
    }

    /// The series catalogs of all tables together.
    pub fn catalogs(self) -> usize {
        self.divisible() / 8 * 3
    }
}

//! The bounds on input, and the shares of the memory budget.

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
/// The longest filter, its number of terms and how deep they nest.
pub const FILTER_BYTES: usize = MIB;
pub const FILTER_TERMS: usize = 4_096;
pub const FILTER_DEPTH: usize = 32;
/// The regular expressions in one filter, and the size of each once it is compiled.
pub const FILTER_REGEXES: usize = 32;
pub const FILTER_REGEX_BYTES: usize = 256 * KIB;

/// One ceiling on memory, from which the bound of every queue, buffer and cache follows.
///
/// Each share is enforced by itself. Where more memory would buy nothing, a share has a cap of its own.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub total: usize,
}

impl Budget {
    pub const SMALLEST: usize = 32 * MIB;

    /// All active memstores together. As much again may be frozen and on its way to disk.
    pub fn memstores(self) -> usize {
        (self.total / 8).min(48 * MIB)
    }

    /// Batches that wait for the WAL.
    pub fn write_queue(self) -> usize {
        (self.total / 32).min(8 * MIB)
    }

    pub fn block_cache(self) -> usize {
        (self.total / 8).min(512 * MIB)
    }

    /// The latest-value caches of all tables together.
    pub fn latest_cache(self) -> usize {
        self.total / 16
    }

    /// The buckets and kept values of one aggregate query.
    pub fn query(self) -> usize {
        self.total / 8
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

    pub fn mqtt_subscriptions(self) -> usize {
        self.total / 32
    }

    /// A count: of the MQTT listener's connections, and also of its persistent sessions.
    pub fn mqtt_connections(self) -> usize {
        self.total / (8 * KIB)
    }

    /// The series catalogs of all tables together.
    pub fn catalogs(self) -> usize {
        self.total / 8 * 3
    }
}

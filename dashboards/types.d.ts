// The replies of the HTTP API, as far as the console reads them. docs/openapi.yaml describes them in full.

/** An integer that a float would round is a bigint. */
type Value = number | bigint | boolean | string;
type Query = Record<string, string | number | undefined | (string | number)[]>;

interface SeriesName {
  measurement: string;
  tags: Record<string, string>;
}

interface Results<Time = number> {
  series: (SeriesName & { columns: string[]; rows: [Time, ...(Value | null)[]][] })[];
}

interface Reading extends SeriesName {
  time: number;
  fields: Record<string, Value>;
}

interface Listing<Item> {
  total: number;
  items: Item[];
}

interface Branch {
  name: string;
  series: number;
  has_branches: boolean;
}

interface Tally {
  received: number;
  stored: number;
  ignored: number;
  rejected: number;
  unusable_times: number;
}

interface Region {
  start: string;
  end: string | null;
  memstore_bytes: number;
  files: number;
  file_bytes: number;
  writes: number;
}

interface TableStatus {
  kind: "readings" | "plain";
  series: number;
  salt_buckets: number | null;
  region_limit_bytes: number;
  families: { name: string; versions: number | null; ttl_seconds: number | null }[];
  bytes_per_value: number | null;
  regions: Region[];
}

interface Status {
  version: string;
  time: string;
  uptime_seconds: number;
  user: string | null;
  is_partial: boolean;
  readings_stored: number;
  series: number;
  disk_bytes: number;
  disk_free_bytes: number;
  disk_reserve_bytes: number;
  max_size_bytes: number | null;
  problems: string[];
  damage: { file: string; table: string | null; harm: string; description: string }[];
  schema_error: string | null;
  sources: Record<string, Tally>;
  mqtt: {
    connections: number;
    connections_refused: number;
    persistent_sessions: number;
    subscriptions: number;
    relays_dropped: number;
    retained: number;
    retained_refused: number;
  } | null;
  subscriptions: {
    broker: string;
    topics: string[];
    subscribed: boolean;
    problem: string | null;
    connects: number;
    seconds_since_message: number | null;
  }[];
  listeners: Record<string, string>;
  tables: Record<string, TableStatus>;
  block_cache: { bytes: number; misses: number; bloom_skips: number; bloom_checks: number };
  store: {
    wal_segments: number;
    wal_bytes: number;
    memstore_limit_bytes: number;
    cache_limit_bytes: number;
    flushes: number;
    compactions: number;
    is_compacting: boolean;
  };
}

interface Reject {
  kind: "rejected" | "ignored";
  time: string;
  source: string;
  reason: string;
  topic?: string | null;
  table?: string;
  line?: number;
  input?: string;
  count?: number;
}

type Outcome =
  | {
      kind: "reading";
      table: string;
      series: string;
      time: string;
      time_source: string;
      fields: { name: string; value: string; kind: string }[];
    }
  | { kind: "ignored" | "rejected"; reason: string }
  | { kind: "publishes"; topic: string };

//! The latencies that the daemon measures as it runs. Counts and sizes are gathered when they are asked for.

use prometheus::{Histogram, HistogramOpts, HistogramVec, Registry, exponential_buckets};

pub struct Metrics {
    pub registry: Registry,
    pub write_seconds: Histogram,
    pub fsync_seconds: Histogram,
    /// By route.
    pub query_seconds: HistogramVec,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Metrics> {
        let buckets = exponential_buckets(25e-6, 2.0, 20)?;
        let options = |name: &str, help: &str| HistogramOpts::new(name, help).buckets(buckets.clone());
        let write = options("saltern_write_seconds", "From a batch being queued to its being committed.");
        let fsync = options("saltern_fsync_seconds", "One sync of the write-ahead log.");
        let query = options("saltern_query_seconds", "From a query's arrival to its last byte being produced.");
        let metrics = Metrics {
            registry: Registry::new(),
            write_seconds: Histogram::with_opts(write)?,
            fsync_seconds: Histogram::with_opts(fsync)?,
            query_seconds: HistogramVec::new(query, &["route"])?,
        };
        metrics.registry.register(Box::new(metrics.write_seconds.clone()))?;
        metrics.registry.register(Box::new(metrics.fsync_seconds.clone()))?;
        metrics.registry.register(Box::new(metrics.query_seconds.clone()))?;
        // A histogram with labels is not listed until one of them has been used.
        metrics.query_seconds.with_label_values(&["/api/v1/latest"]);
        Ok(metrics)
    }
}

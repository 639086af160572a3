//! Keeps the C library's allocator from holding on to more freed memory than a small budget can spare.

use crate::base::limits::{Budget, MIB};

/// From here on, what the allocator keeps is a small part of the budget, and its defaults are the fastest.
const AMPLE_BYTES: usize = 1_024 * MIB;

/// glibc gives each thread a heap, and memory freed in one is of no use to the others. With a budget of 128 MiB, one
/// heap for all took the peak of ingest, scans and a flood of series from 194 MiB to 107. Call it before any thread starts.
#[allow(unsafe_code)]
pub fn fit_to(Budget { total }: Budget) {
    let settings = [
        (libc::M_ARENA_MAX, total.div_ceil(192 * MIB)),
        (libc::M_MMAP_THRESHOLD, (total / 256).max(MIB / 2)),
        (libc::M_TRIM_THRESHOLD, total / 32),
    ];
    for (setting, value) in settings.into_iter().filter(|_| total < AMPLE_BYTES) {
        // SAFETY: it takes two integers, and changes only where later allocations go. No other thread is running.
        unsafe { libc::mallopt(setting, value as libc::c_int) };
    }
}

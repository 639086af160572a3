//! Reads the readings that pass a filter, and as little as can be of those that do not.

use super::Result;
use super::aggregate::RowFilter;
use super::plan::PAGE_WEIGHT;
use crate::base::time::TimeRange;
use crate::store::{Columns, Digest, Frame, KeyId, Reader, Scan};

/// Reads the `tested` fields alone, and the scan's, which include those, only from the first reading that passes to
/// the last. The frame may be empty before the scan is over.
pub fn read_passing(
    filter: &dyn RowFilter,
    tested: &Columns,
    reader: &mut Reader,
    series: KeyId,
    scan: &mut Scan,
    frame: &mut Frame,
) -> Result<()> {
    let test = |frame: &Frame| {
        let mut keep = vec![true; frame.times.len()];
        filter.apply(series, frame, &mut keep);
        keep
    };
    let mut tests = Scan { columns: tested, weight: PAGE_WEIGHT, ..*scan };
    reader.page(series, &mut tests, Some(&mut |digest: &Digest| filter.rules_out(digest)), frame)?;
    let keep = test(frame);
    let (Some(newest), Some(oldest)) = (keep.iter().position(|&it| it), keep.iter().rposition(|&it| it)) else {
        scan.remaining = tests.remaining;
        frame.clear();
        return Ok(());
    };
    let passing = TimeRange { oldest: frame.times[oldest], newest: frame.times[newest] };
    let mut rest = Scan { remaining: passing, ..*scan };
    reader.page(series, &mut rest, None, frame)?;
    let read = scan.order.ahead_of(scan.order.start(rest.remaining));
    scan.remaining = match rest.remaining.is_empty() {
        true => tests.remaining,
        false => scan.remaining.intersect(scan.order.behind(scan.order.end(read))),
    };
    frame.retain_rows(&test(frame));
    Ok(())
}

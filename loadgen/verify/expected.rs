//! What the daemon must and may hold for one device.

use std::collections::BTreeMap;
use std::mem;

use crate::fleet::{Device, Reading, Time};
use crate::send::Tally;

/// What was sent for one time.
#[derive(Debug, Default)]
pub struct Slot {
    /// The last acknowledged write. If there is one, the slot must not be empty.
    pub acknowledged: Option<Reading>,
    /// Later writes, any of which may have been stored.
    pub in_doubt: Vec<Reading>,
}

/// The slots from `from` and before `to`. Together a device's pages cover all time, so a stray reading is always seen.
pub struct Page {
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub slots: BTreeMap<Time, Slot>,
}

/// Replays a device into pages. It holds one page, and the slots that a late or repeated reading may yet change.
pub struct Expected<'f> {
    device: Device<'f>,
    tally: Tally,
    page_readings: usize,
    replayed: u64,
    open: BTreeMap<Time, Slot>,
    from: Option<Time>,
}

impl<'f> Expected<'f> {
    pub fn new(device: Device<'f>, tally: Tally, page_readings: usize) -> Expected<'f> {
        Expected { device, tally, page_readings, replayed: 0, open: BTreeMap::new(), from: None }
    }

    fn replay_one(&mut self) {
        let reading = self.device.next_reading();
        let slot = self.open.entry(reading.time).or_default();
        if self.replayed < self.tally.acknowledged {
            slot.acknowledged = Some(reading);
        } else {
            slot.in_doubt.push(reading);
        }
        self.replayed += 1;
    }
}

impl Iterator for Expected<'_> {
    type Item = Page;

    fn next(&mut self) -> Option<Page> {
        for _ in 0..(self.tally.sent - self.replayed).min(self.page_readings as u64) {
            self.replay_one();
        }
        if self.open.is_empty() {
            return None;
        }
        let settled = (self.replayed < self.tally.sent).then(|| self.device.oldest_unsent());
        let page_end = self.open.keys().nth(self.page_readings).copied();
        let to = settled.into_iter().chain(page_end).min();
        let later = to.map(|to| self.open.split_off(&to)).unwrap_or_default();
        Some(Page { from: mem::replace(&mut self.from, to), to, slots: mem::replace(&mut self.open, later) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::{Fleet, Shape};

    fn unruly_fleet() -> Fleet {
        Fleet { late: 0.2, repeated: 0.3, ..Fleet::new(Shape::Mixed, 1) }
    }

    #[test]
    fn pages_tile_all_time_and_hold_each_times_last_write() {
        let fleet = unruly_fleet();
        let mut device = fleet.device(0);
        let last_writes: BTreeMap<_, _> = (0..1000).map(|_| device.next_reading()).map(|r| (r.time, Some(r))).collect();

        let (mut paged, mut end) = (Vec::new(), None);
        for page in Expected::new(fleet.device(0), Tally { sent: 1000, acknowledged: 1000 }, 7) {
            assert_eq!(page.from, mem::replace(&mut end, page.to));
            assert!(page.slots.len() <= 7);
            for (time, slot) in page.slots {
                assert!(page.from.is_none_or(|from| from <= time) && page.to.is_none_or(|to| time < to));
                paged.push((time, slot.acknowledged));
            }
        }
        assert_eq!(end, None);
        assert_eq!(paged, Vec::from_iter(last_writes));
    }

    #[test]
    fn what_was_sent_but_not_acknowledged_is_in_doubt() {
        let fleet = unruly_fleet();
        let pages = Expected::new(fleet.device(0), Tally { sent: 300, acknowledged: 200 }, 50);
        let slots: Vec<Slot> = pages.flat_map(|page| page.slots.into_values()).collect();
        assert_eq!(slots.iter().map(|slot| slot.in_doubt.len()).sum::<usize>(), 100);
        assert!(slots.iter().any(|slot| slot.acknowledged.is_some() && !slot.in_doubt.is_empty()));
    }
}

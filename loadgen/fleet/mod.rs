//! A simulated fleet of devices. What a device sends follows from the fleet's settings and the device's number alone,
//! so any of it can be made again instead of being remembered.

mod device;
mod encode;
pub mod shape;

pub use device::{Device, Reading};
pub use encode::Payload;
pub use shape::{Field, Shape, Value};

/// Nanoseconds since the Unix epoch.
pub type Time = i64;

pub const SECOND: i64 = 1_000_000_000;

#[derive(Clone, Debug)]
pub struct Fleet {
    pub shape: Shape,
    pub devices: u64,
    pub seed: u64,
    /// The time of every device's first reading.
    pub start: Time,
    /// Nanoseconds between two readings of a device.
    pub interval: i64,
    /// The share of readings that are held back.
    pub late: f64,
    /// The share of readings that are sent a second time, half of them with a corrected value.
    pub repeated: f64,
    /// The most intervals for which a late or repeated reading is held back. At least one.
    pub max_delay: i64,
    /// A suffix for the measurements' names, which keeps this fleet's series apart from all others.
    pub label: Option<String>,
}

impl Fleet {
    /// A punctual fleet that reports every ten seconds from the start of 2016, as TSBS's does.
    pub fn new(shape: Shape, devices: u64) -> Fleet {
        Fleet {
            shape,
            devices,
            seed: 1,
            start: 1_451_606_400 * SECOND,
            interval: 10 * SECOND,
            late: 0.0,
            repeated: 0.0,
            max_delay: 30,
            label: None,
        }
    }

    pub fn device(&self, number: u64) -> Device<'_> {
        Device::new(self, number)
    }

    /// Every `of`th device, beginning with number `index`, which must be in the fleet.
    pub fn group(&self, index: u64, of: u64) -> Group<'_> {
        let devices = (index..self.devices).step_by(of as usize).map(|number| self.device(number)).collect();
        Group { devices, turn: 0 }
    }

    /// How many readings the fleet can send before its clock runs out, in 2262.
    pub fn capacity(&self) -> u64 {
        let intervals = Time::MAX.saturating_sub(self.start) / self.interval;
        u64::try_from(intervals.saturating_sub(self.max_delay) - 1).unwrap_or(0).saturating_mul(self.devices)
    }
}

/// Devices that share a connection and take turns on it.
pub struct Group<'f> {
    devices: Vec<Device<'f>>,
    turn: usize,
}

impl<'f> Group<'f> {
    pub fn next_reading(&mut self) -> (&Device<'f>, Reading) {
        let turn = self.turn;
        self.turn = (turn + 1) % self.devices.len();
        let reading = self.devices[turn].next_reading();
        (&self.devices[turn], reading)
    }
}

/// How many of `turns` fall to the player at `position`, when `players` take them in rotation.
pub fn turns_of(position: u64, players: u64, turns: u64) -> u64 {
    turns / players + u64::from(position < turns % players)
}

/// How many of the fleet's first `readings` come from [`Fleet::group`]`(index, of)`.
pub fn readings_of_group(fleet: &Fleet, index: u64, of: u64, readings: u64) -> u64 {
    let (rounds, rest) = (readings / fleet.devices, readings % fleet.devices);
    rounds * turns_of(index, of, fleet.devices) + turns_of(index, of, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_together_send_exactly_what_the_whole_fleet_would() {
        let fleet = Fleet { late: 0.2, repeated: 0.2, max_delay: 3, ..Fleet::new(Shape::Mixed, 7) };
        let sent_by = |groups: u64| {
            let mut sent = Vec::new();
            for index in 0..groups {
                let mut group = fleet.group(index, groups);
                for _ in 0..readings_of_group(&fleet, index, groups, 200) {
                    let (device, reading) = group.next_reading();
                    sent.push((device.series().to_owned(), reading.time, reading.values));
                }
            }
            sent.sort();
            sent
        };
        assert_eq!(sent_by(1).len(), 200);
        assert_eq!(sent_by(3), sent_by(1));
    }

    #[test]
    fn a_fleet_at_capacity_has_not_run_out_of_time() {
        let fleet = Fleet { interval: 365 * 86_400 * SECOND, late: 1.0, ..Fleet::new(Shape::Single, 1) };
        let mut device = fleet.device(0);
        assert!((0..fleet.capacity()).all(|_| device.next_reading().time < Time::MAX));
        assert_eq!(fleet.capacity(), 215);
    }
}

//! One device: its random walks, and the order in which its readings leave it.

use std::collections::VecDeque;

use fastrand::Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::shape::{self, Field, MAX_FIELDS};
use super::{Fleet, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub time: Time,
    /// A position for each of the device's fields, which [`Field::value`] interprets.
    pub values: [i64; MAX_FIELDS],
}

pub struct Device<'f> {
    fleet: &'f Fleet,
    series: Box<str>,
    fields: &'static [Field],
    rng: Rng,
    walks: [f64; MAX_FIELDS],
    /// The time of the next measurement.
    now: Time,
    /// Late and repeated readings with the times at which they leave, soonest first.
    held: VecDeque<(Time, Reading)>,
}

impl<'f> Device<'f> {
    pub(super) fn new(fleet: &'f Fleet, number: u64) -> Device<'f> {
        let mut rng = Rng::with_seed(xxh3_64_with_seed(&number.to_le_bytes(), fleet.seed));
        let kind = fleet.shape.kind_of(number);
        let suffix = fleet.label.as_ref().map(|label| format!("_{label}")).unwrap_or_default();
        let series = format!("{}{suffix},{}", kind.measurement, shape::tags(fleet.shape, number, &mut rng)).into();
        let mut walks = [0.0; MAX_FIELDS];
        for (walk, field) in walks.iter_mut().zip(kind.fields) {
            *walk = field.low + rng.f64() * (field.high - field.low);
        }
        Device { fleet, series, fields: kind.fields, rng, walks, now: fleet.start, held: VecDeque::new() }
    }

    /// The measurement and tags, as line protocol.
    pub fn series(&self) -> &str {
        &self.series
    }

    pub fn fields(&self) -> &'static [Field] {
        self.fields
    }

    /// The next reading to send, which is not always the next in time.
    pub fn next_reading(&mut self) -> Reading {
        loop {
            if let Some((_, reading)) = self.held.pop_front_if(|(leaves, _)| *leaves < self.now) {
                return reading;
            }
            let reading = self.measure();
            if self.rng.f64() < self.fleet.repeated {
                let repeat = self.perhaps_corrected(reading);
                self.hold(repeat);
            }
            if self.rng.f64() >= self.fleet.late {
                return reading;
            }
            self.hold(reading);
        }
    }

    /// No reading that is still to be sent is older than this.
    pub fn oldest_unsent(&self) -> Time {
        self.held.iter().map(|(_, reading)| reading.time).fold(self.now, Time::min)
    }

    fn measure(&mut self) -> Reading {
        let count = self.fields.len();
        for (walks, fields) in self.walks[..count].chunks_mut(2).zip(self.fields.chunks(2)) {
            for ((walk, field), step) in walks.iter_mut().zip(fields).zip(normal_pair(&mut self.rng)) {
                *walk = (*walk + field.drift + step * field.spread).clamp(field.low, field.high);
            }
        }
        let time = self.now;
        self.now = time.saturating_add(self.fleet.interval);
        Reading { time, values: self.walks.map(|walk| walk as i64) }
    }

    fn perhaps_corrected(&mut self, mut reading: Reading) -> Reading {
        if self.rng.bool() {
            reading.values[self.rng.u8(..self.fields.len() as u8) as usize] += 1;
        }
        reading
    }

    fn hold(&mut self, reading: Reading) {
        let delay = self.rng.i64(1..=self.fleet.max_delay).saturating_mul(self.fleet.interval);
        let leaves = reading.time.saturating_add(delay);
        let place = self.held.partition_point(|(other, _)| *other <= leaves);
        self.held.insert(place, (leaves, reading));
    }
}

/// Two independent draws from the standard normal distribution, by the polar method.
fn normal_pair(rng: &mut Rng) -> [f64; 2] {
    loop {
        let (x, y) = (2.0 * rng.f64() - 1.0, 2.0 * rng.f64() - 1.0);
        let square = x * x + y * y;
        if square > 0.0 && square < 1.0 {
            let scale = (-2.0 * square.ln() / square).sqrt();
            return [x * scale, y * scale];
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::super::Shape;
    use super::*;

    fn readings(fleet: &Fleet, count: usize) -> Vec<Reading> {
        let mut device = fleet.device(0);
        (0..count).map(|_| device.next_reading()).collect()
    }

    #[test]
    fn the_seed_decides_the_readings() {
        let fleet = Fleet::new(Shape::CpuOnly, 1);
        assert_eq!(readings(&fleet, 10), readings(&fleet, 10));
        assert_ne!(readings(&fleet, 10), readings(&Fleet { seed: 2, ..fleet }, 10));
    }

    #[test]
    fn cpu_values_walk_between_0_and_100_in_unit_steps() {
        let readings = readings(&Fleet::new(Shape::CpuOnly, 1), 20_000);
        let values = || readings.iter().flat_map(|reading| reading.values);
        assert_eq!((values().min(), values().max()), (Some(0), Some(100)));

        // Truncating both ends of a step adds 1/6 to its variance, and the bounds take a little away.
        let squares: i64 = values().zip(values().skip(MAX_FIELDS)).map(|(from, to)| (to - from).pow(2)).sum();
        let variance = squares as f64 / values().count() as f64;
        assert!((1.12..1.18).contains(&variance), "{variance}");
    }

    #[test]
    fn late_readings_come_in_their_share_and_within_the_delay() {
        let fleet = Fleet { late: 0.1, ..Fleet::new(Shape::Single, 1) };
        let (mut newest, mut late) = (Time::MIN, 0);
        for reading in readings(&fleet, 10_000) {
            newest = newest.max(reading.time);
            late += usize::from(reading.time < newest);
            assert!(newest - reading.time <= fleet.max_delay * fleet.interval);
        }
        assert!((900..1100).contains(&late), "{late}");
    }

    #[test]
    fn half_of_the_repeats_are_corrections() {
        let fleet = Fleet { repeated: 0.25, ..Fleet::new(Shape::Mixed, 1) };
        let mut seen = HashMap::new();
        let corrected: Vec<bool> = readings(&fleet, 10_000)
            .into_iter()
            .filter_map(|reading| seen.insert(reading.time, reading).map(|first| first != reading))
            .collect();
        assert!((1850..2150).contains(&corrected.len()), "{}", corrected.len());
        assert!((900..1100).contains(&corrected.iter().filter(|corrected| **corrected).count()));
    }
}

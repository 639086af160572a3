//! Running sums: the state of the functions that need not remember any value.

use crate::query::scalar::{Number, Scalar};

/// Integers and floats are added apart, so that the integers stay exact.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    pub count: u64,
    integers: i128,
    floats: f64,
    has_floats: bool,
}

impl Sum {
    pub fn of_integers(count: u64, integers: i128) -> Sum {
        Sum { count, integers, ..Sum::default() }
    }

    pub fn of_floats(count: u64, floats: f64) -> Sum {
        Sum { count, integers: 0, floats, has_floats: true }
    }

    #[inline]
    pub fn add(&mut self, number: Number) {
        self.count += 1;
        match number.whole() {
            Some(integer) => self.integers += integer,
            None => (self.floats, self.has_floats) = (self.floats + number.float(), true),
        }
    }

    pub fn merge(&mut self, other: Sum) {
        self.count += other.count;
        self.integers += other.integers;
        self.floats += other.floats;
        self.has_floats |= other.has_floats;
    }

    pub fn float(self) -> f64 {
        self.integers as f64 + self.floats
    }

    pub fn total(self) -> Option<Scalar> {
        (self.count > 0).then(|| if self.has_floats { Scalar::Float(self.float()) } else { Scalar::Int(self.integers) })
    }

    pub fn mean(self) -> Option<f64> {
        (self.count > 0).then(|| self.float() / self.count as f64)
    }
}

/// Squares are taken of the distances from a running mean: those of large values would cancel each other's digits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Variance {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Variance {
    #[inline]
    pub fn add(&mut self, float: f64) {
        self.merge(Variance { count: 1.0, mean: float, squares: 0.0 });
    }

    #[inline]
    pub fn merge(&mut self, other: Variance) {
        let (count, distance) = (self.count + other.count, other.mean - self.mean);
        let share = other.count / count.max(1.0);
        self.squares += other.squares + distance * self.count * share * distance;
        self.mean += distance * share;
        self.count = count;
    }

    pub fn sample_deviation(self) -> Option<f64> {
        (self.count > 1.0).then(|| (self.squares / (self.count - 1.0)).sqrt())
    }
}

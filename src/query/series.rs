//! The series that have a reading in the range.

use super::{Answer, Output, Plan, Result};
use crate::store::{Frame, KeyId};

pub struct SeriesList {
    plan: Plan,
    series: Option<std::vec::IntoIter<KeyId>>,
    frame: Frame,
}

impl SeriesList {
    pub fn new(plan: Plan) -> SeriesList {
        SeriesList { plan, series: None, frame: Frame::default() }
    }
}

impl Answer for SeriesList {
    fn step(&mut self, output: &mut Output) -> Result<bool> {
        let SeriesList { plan, series, frame } = self;
        let Some(id) = series.get_or_insert_with(|| plan.series()).next() else { return Ok(false) };
        plan.next_page(id, &mut { plan.range }, 1, frame)?;
        if !frame.is_empty() {
            output.series_alone(plan.table.series(id));
        }
        Ok(true)
    }
}

//! The series that have a reading in the range.

use super::each::{EachSeries, SeriesWriter};
use super::latest::Newest;
use super::{Output, Plan, Result};
use crate::store::{Frame, KeyId, Reader};

pub type SeriesList = EachSeries<SeriesNamer>;

#[derive(Clone, Default)]
pub struct SeriesNamer {
    frame: Frame,
    newest: Newest,
}

fn tests_latest(plan: &Plan) -> bool {
    plan.silent.is_some() || !plan.conditions.is_empty()
}

impl SeriesWriter for SeriesNamer {
    fn adjust(plan: &mut Plan) {
        if tests_latest(plan) {
            Newest::limit_future(plan);
        }
    }

    fn write(&mut self, plan: &Plan, series: KeyId, _: &mut Reader, output: &mut Output) -> Result<bool> {
        let is_listed = if tests_latest(plan) {
            self.newest.load(plan, series)?
        } else {
            plan.next_page(series, &mut { plan.range }, 1, &mut self.frame)?;
            !self.frame.is_empty()
        };
        if is_listed {
            output.series_alone(plan.table.series(series));
        }
        Ok(true)
    }
}

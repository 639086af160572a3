//! `range --plot`: a chart of each field, drawn with the dots of Braille characters.

use std::io::{self, Write};

use anyhow::Result;
use chrono::DateTime;
use chrono_tz::Tz;
use serde_json::Value;

use super::read::NO_MATCH;
use super::reply::{self, Line};
use super::table::{self, counted, printable};
use crate::base::time::{Time, TimeRange};

const HEIGHT: usize = 12;
/// Several times more than a terminal has dots across, so that joining neighbours changes nothing that can be seen.
const MOST_STROKES: usize = 8_192;
/// The bit of each dot in a Braille character, by row and column.
const DOTS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];
/// A step this many times longer than the usual one is a silence, and no line is drawn across it.
const SILENCE_STEPS: u64 = 10;

pub fn print(out: &mut impl Write, lines: impl Iterator<Item = Result<Line>>, zone: Tz) -> Result<()> {
    let (mut series, mut charts, mut drawn) = (None, Vec::<Chart>::new(), 0);
    let mut draw = |series: &Option<String>, charts: &mut Vec<Chart>| {
        charts.drain(..).try_for_each(|chart| {
            drawn += 1;
            writeln!(
                out,
                "{}{}",
                if drawn > 1 { "\n" } else { "" },
                chart.title(series.as_deref().unwrap_or_default())
            )?;
            chart.print(out, table::terminal_width(), zone)
        })
    };
    for line in lines {
        let line = line?;
        let name = Some(line.series());
        if series != name {
            draw(&std::mem::replace(&mut series, name), &mut charts)?;
        }
        let Some(time) = reply::instant(&line.time) else { continue };
        for (field, value) in line.fields.iter().filter_map(|(field, value)| Some((field, height_of(value)?))) {
            match charts.iter_mut().find(|chart| chart.field == *field) {
                Some(chart) => chart.add(time, value),
                None => charts.push_mut(Chart::new(field)).add(time, value),
            }
        }
    }
    draw(&series, &mut charts)?;
    if drawn == 0 {
        eprintln!("{}", if series.is_none() { NO_MATCH } else { "no field holds numbers, booleans or ON and OFF" });
    }
    Ok(())
}

fn height_of(value: &Value) -> Option<f64> {
    match value {
        Value::Bool(flag) => Some(f64::from(*flag)),
        Value::String(text) => ["off", "on"].iter().position(|it| it.eq_ignore_ascii_case(text)).map(|it| it as f64),
        other => other.as_f64(),
    }
}

/// Neighbouring values, of which only the extremes are kept: a spike must stay visible however long the range is.
#[derive(Clone, Copy)]
struct Stroke {
    times: TimeRange,
    low: f64,
    high: f64,
}

impl Stroke {
    fn join(self, other: Stroke) -> Stroke {
        Stroke { times: self.times.hull(other.times), low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

struct Chart {
    field: String,
    strokes: Vec<Stroke>,
    values_per_stroke: u64,
    count: u64,
}

impl Chart {
    fn new(field: &str) -> Chart {
        Chart { field: field.to_owned(), strokes: Vec::new(), values_per_stroke: 1, count: 0 }
    }

    fn add(&mut self, time: Time, value: f64) {
        let stroke = Stroke { times: TimeRange::at(time), low: value, high: value };
        match self.strokes.last_mut() {
            Some(last) if !self.count.is_multiple_of(self.values_per_stroke) => *last = last.join(stroke),
            _ => {
                if self.strokes.len() == MOST_STROKES {
                    self.strokes = self.strokes.chunks_exact(2).map(|pair| pair[0].join(pair[1])).collect();
                    self.values_per_stroke *= 2;
                }
                self.strokes.push(stroke);
            }
        }
        self.count += 1;
    }

    fn title(&self, series: &str) -> String {
        format!("{series}  {}  ({})", printable(&self.field), counted(self.count, "value"))
    }

    fn print(mut self, out: &mut impl Write, width: usize, zone: Tz) -> io::Result<()> {
        self.strokes.sort_by_key(|stroke| stroke.times);
        let Some(all) = self.strokes.iter().copied().reduce(Stroke::join) else { return Ok(()) };
        let labels = [all.high, all.low].map(label);
        let margin = labels.iter().map(String::len).max().unwrap_or(0);
        let width = width.saturating_sub(margin + 3).max(20);
        for (index, row) in self.dots(all, width).chunks(width).enumerate() {
            let (label, tick) = match index {
                0 if all.high > all.low => (&labels[0][..], '┤'),
                _ if index == HEIGHT - 1 => (&labels[1][..], '┤'),
                _ => ("", '│'),
            };
            let character = |&dots: &u8| char::from_u32(0x2800 + u32::from(dots)).filter(|_| dots != 0).unwrap_or(' ');
            writeln!(out, "{label:>margin$} {tick}{}", row.iter().map(character).collect::<String>().trim_end())?;
        }
        let [oldest, newest] = [all.times.oldest, all.times.newest]
            .map(|time| DateTime::from_timestamp_nanos(time).with_timezone(&zone).format("%F %T %Z").to_string());
        writeln!(out, "{:margin$} └{}", "", "─".repeat(width))?;
        writeln!(out, "{:margin$}  {oldest} {newest:>room$}", "", room = width.saturating_sub(oldest.len() + 1))
    }

    /// The dots of each character, by rows from the top.
    fn dots(&self, all: Stroke, width: usize) -> Vec<u8> {
        let span = all.times.newest.abs_diff(all.times.oldest).max(1) as f64;
        let x = |time: Time| time.abs_diff(all.times.oldest) as f64 / span * (2 * width - 1) as f64;
        // Halved, so that the difference of two floats cannot overflow. A constant is drawn along the bottom.
        let share = |value: f64| ((value / 2.0 - all.low / 2.0) / (all.high / 2.0 - all.low / 2.0)).max(0.0);
        let y = |value: f64| (1.0 - share(value)) * (4 * HEIGHT - 1) as f64;
        let mut cells = vec![0; width * HEIGHT];
        let mut line = |(x0, y0): (f64, f64), (x1, y1): (f64, f64)| {
            let steps = (x1 - x0).abs().max((y1 - y0).abs()).ceil().max(1.0);
            for along in (0..=steps as usize).map(|step| step as f64 / steps) {
                let [x, y] = [x0 + (x1 - x0) * along, y0 + (y1 - y0) * along].map(|at| at.round() as usize);
                cells[y / 4 * width + x / 2] |= DOTS[y % 4][x % 2];
            }
        };
        let step = |pair: &[Stroke]| pair[1].times.oldest.abs_diff(pair[0].times.oldest);
        let mut steps: Vec<u64> = self.strokes.windows(2).map(step).collect();
        steps.sort_unstable();
        let silence = steps.get(steps.len() / 2).map_or(0, |usual| usual.saturating_mul(SILENCE_STEPS));
        for stroke in &self.strokes {
            line((x(stroke.times.oldest), y(stroke.low)), (x(stroke.times.oldest), y(stroke.high)));
        }
        for pair in self.strokes.windows(2).filter(|pair| step(pair) <= silence) {
            let [from, to] = [pair[0], pair[1]].map(|it| (x(it.times.oldest), y(it.low.midpoint(it.high))));
            line(from, to);
        }
        cells
    }
}

/// A value to six significant digits.
fn label(value: f64) -> String {
    table::cell(&format!("{value:.5e}").parse::<f64>().unwrap_or(value).into())
}

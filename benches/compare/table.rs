//! Repeated measurements, as a Markdown table in which Saltern's figures are set against the best peer's.

use std::fmt;

use anyhow::Result;

use crate::options::System;

#[derive(Clone, Copy)]
pub enum Better {
    Higher,
    Lower,
}

/// A column's heading, and which way its figures are better.
pub type Column = (&'static str, Better);

/// One run's figures, in the order of the columns.
pub type Figures = Vec<Option<f64>>;

pub struct Table {
    title: String,
    columns: &'static [Column],
    rows: Vec<Row>,
}

struct Row {
    system: System,
    name: String,
    figures: Result<Figures>,
}

impl Table {
    pub fn new(title: String, columns: &'static [Column]) -> Table {
        eprintln!("{title}");
        Table { title, columns, rows: Vec::new() }
    }

    /// Adds a row from `repeats` runs, which are given their numbers. A failure is a result too, and is shown.
    pub fn measure(&mut self, system: System, detail: &str, repeats: u32, mut run: impl FnMut(u32) -> Result<Figures>) {
        let runs = (0..repeats).map(|repeat| {
            eprintln!("  {system:?} {detail}, run {} of {repeats}", repeat + 1);
            run(repeat)
        });
        let figures = runs.collect::<Result<Vec<_>>>().map(|runs| medians(&runs));
        self.add(system, detail, figures);
    }

    pub fn add(&mut self, system: System, detail: &str, figures: Result<Figures>) {
        self.rows.push(Row { system, name: format!("{system:?} {detail}"), figures });
    }

    pub fn saltern_failed(&self) -> bool {
        self.rows.iter().any(|row| row.system == System::Saltern && row.figures.is_err())
    }

    /// How many times better than the best peer's a figure is.
    fn advantage(&self, column: usize, figure: f64) -> Option<f64> {
        let peers = self.rows.iter().filter(|row| row.system != System::Saltern);
        let ratios =
            peers.filter_map(|row| row.figures.as_ref().ok()?[column]).map(|peer| match self.columns[column].1 {
                Better::Higher => figure / peer,
                Better::Lower => peer / figure,
            });
        ratios.reduce(f64::min)
    }

    fn cell(&self, row: &Row, column: usize) -> String {
        let Some(figure) = row.figures.as_ref().ok().and_then(|figures| figures[column]) else { return "-".into() };
        match self.advantage(column, figure).filter(|_| row.system == System::Saltern) {
            Some(advantage) => format!("{} ({advantage:.2}x)", three_digits(figure)),
            None => three_digits(figure),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let headings: Vec<_> = self.columns.iter().map(|(heading, _)| *heading).collect();
        writeln!(out, "### {}\n\n| | {} |\n|---|{}", self.title, headings.join(" | "), "--:|".repeat(headings.len()))?;
        for row in &self.rows {
            let cells: Vec<_> = (0..headings.len()).map(|column| self.cell(row, column)).collect();
            writeln!(out, "| {} | {} |", row.name, cells.join(" | "))?;
        }
        for row in &self.rows {
            if let Err(error) = &row.figures {
                writeln!(out, "\n{} failed: {}", row.name, format!("{error:#}").replace('\n', " "))?;
            }
        }
        Ok(())
    }
}

/// Each column's median, over the runs that have a figure in it.
pub fn medians(runs: &[Figures]) -> Figures {
    let columns = runs.first().map_or(0, Vec::len);
    (0..columns).map(|column| quantile(runs.iter().filter_map(|run| run[column]).collect(), 0.5)).collect()
}

/// Interpolates between the two nearest samples, so that the median of two favours neither.
pub fn quantile(mut samples: Vec<f64>, share: f64) -> Option<f64> {
    samples.sort_by(f64::total_cmp);
    let place = samples.len().checked_sub(1)? as f64 * share;
    let (below, above) = (samples[place.floor() as usize], samples[place.ceil() as usize]);
    Some(below + (above - below) * place.fract())
}

fn three_digits(figure: f64) -> String {
    let decimals = (2.0 - figure.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{figure:.decimals$}")
}

//! A line on the terminal that shows how far a long transfer has come.

use std::cell::Cell;
use std::io::{self, IsTerminal, Read, Write};
use std::time::{Duration, Instant};

use bytesize::ByteSize;

use super::table::printable;

const INTERVAL: Duration = Duration::from_millis(200);
const BAR_WIDTH: u64 = 20;
/// A line that wrapped could not be drawn over.
const NAME_CHARACTERS: usize = 30;
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Progress {
    name: String,
    total: Option<u64>,
    done: Cell<u64>,
    /// `None` if standard error is not a terminal.
    next_draw: Cell<Option<Instant>>,
    is_shown: Cell<bool>,
}

impl Progress {
    pub fn new(name: &str, total: Option<u64>) -> Progress {
        let name = printable(name.rsplit('/').next().unwrap_or(name)).chars().take(NAME_CHARACTERS).collect();
        let next_draw = io::stderr().is_terminal().then(|| Instant::now() + INTERVAL).into();
        Progress { name, total: total.filter(|&total| total > 0), done: 0.into(), next_draw, is_shown: false.into() }
    }

    /// Counts the bytes that are read through the result.
    pub fn watch(&self, bytes: impl Read) -> impl Read {
        Watched { bytes, progress: self }
    }

    /// Makes room for other output.
    pub fn clear(&self) {
        if self.is_shown.replace(false) {
            let _ = write!(io::stderr(), "{ERASE_LINE}");
        }
    }

    pub fn advance(&self, bytes: usize) {
        let done = self.done.get() + bytes as u64;
        self.done.set(done);
        if self.next_draw.get().is_none_or(|next| Instant::now() < next) {
            return;
        }
        self.next_draw.set(Some(Instant::now() + INTERVAL));
        self.is_shown.set(true);
        let bar = self.total.map_or(String::new(), |total| {
            let cells = (0..BAR_WIDTH).map(|cell| if cell < done * BAR_WIDTH / total { '█' } else { '░' });
            format!("{} {:3}%  ", cells.collect::<String>(), done * 100 / total)
        });
        let _ = write!(io::stderr(), "{ERASE_LINE}{}  {bar}{}", self.name, ByteSize(done));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}

struct Watched<'a, R> {
    bytes: R,
    progress: &'a Progress,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).inspect(|&len| self.progress.advance(len))
    }
}

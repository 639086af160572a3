//! Users from a CSV file.

use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;

use super::{Adding, with_default_table};
use crate::cli::table::counted;
use crate::ingest::import::{Row, csv_rows};
use crate::ingest::rules::Glob;
use crate::serve::access::{PASSWORD_ROUNDS, Rights, Secret, User, new_token};

const NAME_COLUMNS: [&str; 6] = ["user", "username", "user name", "user_name", "login", "name"];
/// The passwords of one file share this many rounds of hashing, so that neither importing a fleet nor its reconnecting
/// takes more than seconds. None gets fewer than `FEWEST_ROUNDS`.
const ROUNDS_PER_FILE: u32 = 40_000_000;
const FEWEST_ROUNDS: u32 = 1_000;

struct Sheet<'a> {
    header: &'a Row,
    name_column: usize,
    adding: &'a Adding,
    password_rounds: u32,
}

pub fn import(path: &Path, name_column: Option<&str>, adding: &Adding, out: &mut impl Write) -> Result<()> {
    let rows = read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let names = name_column.as_ref().map_or(&NAME_COLUMNS[..], std::slice::from_ref);
    let header = |(index, row)| Some((index, names.iter().find_map(|name| position(row, name))?));
    let (index, name_column) = rows.iter().enumerate().find_map(header).with_context(|| {
        format!(
            "no row has a column called {}; add a row of column names, or give --name-column",
            names[names.len() - 1]
        )
    })?;
    let (mut sheet, rows) =
        (Sheet { header: &rows[index], name_column, adding, password_rounds: 0 }, &rows[index + 1..]);
    ensure!(!rows.is_empty(), "there is no user under the row of column names");
    let passwords = rows.iter().filter(|row| sheet.cell(row, "password").is_some()).count().max(1);
    sheet.password_rounds = (ROUNDS_PER_FILE / passwords as u32).clamp(FEWEST_ROUNDS, PASSWORD_ROUNDS);

    let user = |row: &Row| sheet.user(row).map_err(|why| anyhow!("line {}: {why}; no user was added", row.line));
    let made: Vec<Result<_>> = rows.par_iter().map(user).collect();
    let (users, tokens): (Vec<User>, Vec<_>) = made.into_iter().collect::<Result<_>>()?;
    let tokens: Vec<_> =
        users.iter().zip(tokens).filter_map(|(user, token)| Some([user.name.clone(), token?])).collect();
    adding.commit(users)?;

    let note = if tokens.is_empty() { "" } else { "; the new tokens are shown only this once" };
    eprintln!("added {}{note}", counted(rows.len() as u64, "user"));
    let (mut writer, heading) = (csv::Writer::from_writer(out), ["name", "token"].map(String::from));
    tokens.first().map(|_| &heading).into_iter().chain(&tokens).try_for_each(|row| writer.write_record(row))?;
    Ok(writer.flush()?)
}

fn read(path: &Path) -> Result<Vec<Row>> {
    let mut bytes = Vec::new();
    if path == "-" {
        io::stdin().read_to_end(&mut bytes)?
    } else {
        std::fs::File::open(path)?.read_to_end(&mut bytes)?
    };
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not UTF-8 text; save it as CSV in UTF-8");
    csv_rows(text.as_bytes())
}

fn position(header: &Row, name: &str) -> Option<usize> {
    (0..header.cells.len()).find(|&index| header.cell(index).eq_ignore_ascii_case(name))
}

impl Sheet<'_> {
    fn cell<'r>(&self, row: &'r Row, column: &str) -> Option<&'r str> {
        position(self.header, column).map(|index| row.cell(index)).filter(|cell| !cell.is_empty())
    }

    /// With its token, if one was made for it.
    fn user(&self, row: &Row) -> Result<(User, Option<String>), String> {
        if row.has_open_quote() {
            return Err("a quote is not closed".into());
        } else if (self.header.cells.len()..row.cells.len()).any(|index| !row.cell(index).is_empty()) {
            return Err("it has more cells than there are columns; put quotes around a cell with a separator".into());
        }
        let mut made = None;
        let secret = match (self.cell(row, "token"), self.cell(row, "password")) {
            (Some(_), Some(_)) => return Err("a user has a token or a password, not both".into()),
            (Some(token), None) => Some(Secret::token(token)?),
            (None, Some(password)) => Some(Secret::password(password, self.password_rounds)?),
            (None, None) if self.adding.certificate => None,
            (None, None) => Some(Secret::token(made.insert(new_token()?))?),
        };
        let user = User { name: row.cell(self.name_column).into(), secret, rights: self.rights(row) };
        user.check().map(|()| (user, made))
    }

    fn rights(&self, row: &Row) -> Rights {
        let Rights { read, write, admin, publish, subscribe } = self.adding.rights();
        let patterns = |cell: &str| cell.split([',', ';']).map(|it| Glob::from(it.trim().to_owned())).collect();
        let tables = |column, given| self.cell(row, column).map_or(given, patterns);
        let topics =
            |column, given| self.cell(row, column).map_or(given, |it| it.split_whitespace().map(Into::into).collect());
        with_default_table(Rights {
            read: tables("read", read),
            write: tables("write", write),
            admin: tables("admin", admin),
            publish: topics("publish", publish),
            subscribe: topics("subscribe", subscribe),
        })
    }
}

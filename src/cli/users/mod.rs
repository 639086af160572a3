//! `user`: adding, importing, listing and revoking users. Secrets are hashed here, and never sent.

mod sheet;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

use super::client::Client;
use super::table::{self, counted, printable};
use crate::daemon;
use crate::ingest::rules::Glob;
use crate::serve::access::{Change, Listed, Listing, PASSWORD_ROUNDS, Rights, Secret, User, new_token};
use crate::table::DEFAULT_TABLE;

#[derive(clap::Subcommand)]
pub enum Users {
    /// Add a user, and print its token
    Add {
        name: String,
        /// Give it a password instead, which is asked for or read from standard input
        #[arg(long)]
        password: bool,
        #[command(flatten)]
        adding: Adding,
    },
    /// Add a user for each row of a CSV file, and print the tokens that were made for them
    Import {
        /// It has a column `name`, and perhaps `token`, `password` and rights that replace those of the options
        file: PathBuf,
        /// The column with the names, if it is called something else
        #[arg(long, value_name = "COLUMN")]
        name_column: Option<String>,
        #[command(flatten)]
        adding: Adding,
    },
    /// List the users and their rights
    List(Place),
    /// Remove users, and end their connections
    Revoke {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(clap::Args)]
pub struct Adding {
    /// Tables that it may read; * stands for any text
    #[arg(long, value_name = "TABLE", value_delimiter = ',')]
    read: Vec<String>,
    /// Tables that it may write [default with --publish: readings]
    #[arg(long, value_name = "TABLE", value_delimiter = ',')]
    write: Vec<String>,
    /// Tables that it may read, write and delete from; with '*' it manages users and the daemon too
    #[arg(long, value_name = "TABLE", value_delimiter = ',')]
    admin: Vec<String>,
    /// Let it write only by MQTT, to topics such as 'trackers/{user}/#'; repeatable
    #[arg(long, value_name = "FILTER")]
    publish: Vec<String>,
    /// Topics that it may subscribe to; repeatable [default: all if it may read '*', or else none]
    #[arg(long, value_name = "FILTER")]
    subscribe: Vec<String>,
    /// Make no token: a client certificate in its name identifies it
    #[arg(long)]
    certificate: bool,
    /// Take the place of a user of the same name, which is revoked
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    place: Place,
}

/// Where the users are.
#[derive(clap::Args)]
pub struct Place {
    /// Work on the data directory of a daemon that is not running; this needs no token
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    client: Client,
}

impl Users {
    pub fn run(self, out: &mut impl Write) -> Result<()> {
        match self {
            Users::Add { name, password, adding } => add(name, password, &adding, out),
            Users::Import { file, name_column, adding } => sheet::import(&file, name_column.as_deref(), &adding, out),
            Users::List(place) => list(&place, out),
            Users::Revoke { names, place } => {
                let count = counted(names.len() as u64, "user");
                place.change(Change::Revoke(names))?;
                Ok(writeln!(out, "revoked {count}")?)
            }
        }
    }
}

fn add(name: String, has_password: bool, adding: &Adding, out: &mut impl Write) -> Result<()> {
    let mut user = User { name, secret: None, rights: with_default_table(adding.rights()) };
    user.check().map_err(|why| anyhow!(why))?;
    let token = (!has_password && !adding.certificate).then(new_token).transpose().map_err(|why| anyhow!(why))?;
    let secret = match &token {
        None if has_password => Some(Secret::password(&read_password()?, PASSWORD_ROUNDS)),
        token => token.as_deref().map(Secret::token),
    };
    user.secret = secret.transpose().map_err(|why| anyhow!(why))?;
    let added = format!("added user {}", printable(&user.name));
    adding.commit(vec![user])?;
    eprintln!("{added}{}", if token.is_some() { "; its token is shown only this once" } else { "" });
    Ok(token.map_or(Ok(()), |token| writeln!(out, "{token}"))?)
}

fn read_password() -> Result<String> {
    let read_line =
        || io::stdin().lines().next().context("there is no password on standard input")?.map_err(Into::into);
    if !io::stdin().is_terminal() {
        return read_line();
    }
    let ask = |prompt: &str| -> Result<String> {
        let stty = |setting| Command::new("stty").arg(setting).stdin(Stdio::inherit()).status();
        ensure!(stty("-echo").is_ok_and(|it| it.success()), "cannot hide the password; pipe it in");
        eprint!("{prompt}: ");
        let line = read_line();
        eprintln!();
        stty("echo")?;
        line
    };
    let password = ask("password")?;
    ensure!(ask("again")? == password, "the passwords differ");
    Ok(password)
}

fn list(place: &Place, out: &mut impl Write) -> Result<()> {
    let Listing { users } = match &place.data_dir {
        Some(path) if !path.is_dir() => anyhow::bail!("there is no data directory at {}", path.display()),
        Some(path) => daemon::open_users(path)?.list(),
        None => serde_json::from_reader(place.client.get("/api/v1/users", &Vec::new())?)?,
    };
    let row = |Listed { name, secret, rights: Rights { read, write, admin, publish, subscribe } }| {
        let tables = [read, write, admin].map(|all| all.iter().map(Glob::to_string).collect::<Vec<_>>().join(","));
        let cells = [name, secret].into_iter().chain(tables).chain([publish.join(" "), subscribe.join(" ")]);
        cells.map(|cell| printable(&cell)).collect()
    };
    let heading = ["name", "secret", "read", "write", "admin", "publish", "subscribe"].map(String::from).to_vec();
    Ok(table::print(out, "", &[heading].into_iter().chain(users.into_iter().map(row)).collect::<Vec<_>>())?)
}

fn with_default_table(mut rights: Rights) -> Rights {
    if rights.write.is_empty() && !rights.publish.is_empty() {
        rights.write.push(DEFAULT_TABLE.to_owned().into());
    }
    rights
}

impl Adding {
    fn rights(&self) -> Rights {
        let [read, write, admin] = [&self.read, &self.write, &self.admin]
            .map(|all| all.iter().map(|it| it.trim().to_owned().into()).collect());
        Rights { read, write, admin, publish: self.publish.clone(), subscribe: self.subscribe.clone() }
    }

    fn commit(&self, users: Vec<User>) -> Result<()> {
        self.place.change(if self.replace { Change::Replace(users) } else { Change::Add(users) })
    }
}

impl Place {
    fn change(&self, change: Change) -> Result<()> {
        match &self.data_dir {
            Some(path) => Ok(daemon::open_users(path)?.change(change)?),
            None => self.client.post_body("/api/v1/users/change", &serde_json::to_vec(&change)?),
        }
    }
}

//! All users: kept in a table of their own, and in memory to be found by name or token.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::caller::{Caller, Standing};
use super::secret::{Digest, Secret, sha256};
use super::user::{Change, Listed, Listing, Right, Rights, User};
use crate::base::limits::Budget;
use crate::store::{self, Batch, Store};
use crate::table::Notes;

/// Each [`User`] as JSON, by its name. The table is made for the first and never dropped, so neither revoking the last
/// user nor damage to its files opens anything.
const TABLE: &str = "_users";
/// A wrong password is answered no sooner than this, whether or not there is such a user.
const REFUSAL_PAUSE: Duration = Duration::from_millis(500);
const LANES: usize = 1_024;

#[derive(Debug, thiserror::Error)]
pub enum UsersError {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Store(#[from] store::Error),
}

pub struct Users {
    store: Arc<Store>,
    budget: Budget,
    index: RwLock<Index>,
    /// Held from checking a change until it is in the index.
    changing: Mutex<()>,
    /// Cancelled for good by the first user.
    pub(super) has_users: CancellationToken,
    /// A slow hash waits in the lane of its address and user, then for its user, and then for a core. So a guesser
    /// holds one place in each later queue, however many guesses it has sent.
    lanes: Box<[tokio::sync::Mutex<()>]>,
    lane_hasher: RandomState,
    hashing_cores: Arc<Semaphore>,
}

#[derive(Default)]
struct Index {
    by_name: HashMap<Arc<str>, Arc<Entry>>,
    by_token: HashMap<Digest, Arc<Entry>>,
    /// A fleet has the same rights many times over.
    rights: HashSet<Arc<Rights>>,
}

struct Entry {
    caller: Caller,
    secret: Option<Secret>,
    /// A fast hash of the password, once that has been given. From then on no guess needs the slow one.
    proven: OnceLock<Digest>,
    hashing: tokio::sync::Mutex<()>,
    lane_offset: usize,
}

impl Users {
    pub fn load(store: Arc<Store>, budget: Budget) -> store::Result<Arc<Users>> {
        let (mut index, has_users) = (Index::default(), CancellationToken::new());
        if store.tables().iter().any(|table| table.name == TABLE) {
            has_users.cancel();
            Notes::open_in(&store, TABLE)?.for_each(b"", |name, json| match serde_json::from_slice(&json) {
                Ok(user) => index.insert(user),
                Err(_) => tracing::error!("user {} cannot be read, and has no rights", name.escape_ascii()),
            })?;
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Arc::new(Users {
            store,
            budget,
            index: index.into(),
            changing: Mutex::default(),
            has_users,
            lanes: (0..LANES).map(|_| Default::default()).collect(),
            lane_hasher: RandomState::new(),
            hashing_cores: Arc::new(Semaphore::new(cores.div_ceil(2))),
        }))
    }

    /// Whether there is a user, or ever was.
    pub fn are_in_force(&self) -> bool {
        self.has_users.is_cancelled()
    }

    /// In order of name.
    pub fn list(&self) -> Listing {
        let describe = |(name, entry): (&Arc<str>, &Arc<Entry>)| Listed {
            name: name.to_string(),
            secret: entry.secret.as_ref().map_or("certificate", Secret::kind).into(),
            rights: Rights::clone(entry.caller.rights()),
        };
        let mut users: Vec<_> = self.index.read().by_name.iter().map(describe).collect();
        users.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Listing { users }
    }

    /// Makes all of it or none, waits for the disk, and ends the connections of whoever it revokes or replaces.
    pub fn change(&self, change: Change) -> Result<(), UsersError> {
        let _changing = self.changing.lock();
        match change {
            Change::Revoke(names) if names.is_empty() => Ok(()),
            Change::Add(users) => self.add(users, false),
            Change::Replace(users) => self.add(users, true),
            Change::Revoke(names) => self.revoke(&names),
        }
    }

    fn add(&self, users: Vec<User>, replace: bool) -> Result<(), UsersError> {
        // They would be stored, but the next start could not list them.
        if let Some(damage) = self.store.damage().iter().find(|damage| damage.table.as_deref() == Some(TABLE)) {
            let why = format!("the users' file {} is damaged; run `saltern check --set-aside` first", damage.file);
            return Err(UsersError::Invalid(why));
        }
        self.check_new(&users, replace).map_err(UsersError::Invalid)?;
        let mut batch = Batch::default();
        for user in &users {
            Notes::set(&mut batch, user.name.as_bytes(), serde_json::to_vec(user).ok().as_deref());
        }
        self.commit(&batch)?;
        if !self.are_in_force() {
            tracing::info!("there is a user, so every listener needs credentials or --anonymous from now on");
        }
        self.has_users.cancel();
        users.into_iter().for_each(|user| self.index.write().insert(user));
        Ok(())
    }

    fn check_new(&self, users: &[User], replace: bool) -> Result<(), String> {
        let (index, mut names, mut tokens) = (self.index.read(), HashSet::new(), HashSet::new());
        for user @ User { name, secret, .. } in users {
            user.check()?;
            if !names.insert(&name[..]) {
                return Err(format!("user {name:?} is given twice"));
            } else if !replace && index.by_name.contains_key(&name[..]) {
                return Err(format!("user {name:?} exists; --replace gives it a new secret and new rights"));
            } else if let Some(Secret::Token { sha256 }) = secret {
                let is_other = |holder: &Arc<Entry>| holder.caller.name().is_some_and(|holder| **holder != **name);
                if !tokens.insert(sha256.0) || index.by_token.get(&sha256.0).is_some_and(is_other) {
                    return Err(format!("user {name:?} would have the same token as another"));
                }
            }
        }
        let most = self.budget.users();
        if index.by_name.len() + names.iter().filter(|name| !index.by_name.contains_key(**name)).count() > most {
            Err(format!("there is room for {most} users; raise --memory"))
        } else if !self.are_in_force() && !users.iter().any(|user| user.rights.cover_all(Right::Admin)) {
            Err("the first user must be able to manage the others: start with `saltern user add NAME --admin '*'`"
                .into())
        } else {
            Ok(())
        }
    }

    fn revoke(&self, names: &[String]) -> Result<(), UsersError> {
        if let Some(unknown) = names.iter().find(|name| self.named(name).is_none()) {
            return Err(UsersError::Invalid(format!("there is no user {unknown:?}")));
        }
        let mut batch = Batch::default();
        names.iter().for_each(|name| Notes::set(&mut batch, name.as_bytes(), None));
        self.commit(&batch)?;
        names.iter().for_each(|name| self.index.write().remove(name));
        Ok(())
    }

    fn commit(&self, batch: &Batch) -> store::Result<()> {
        self.store.commit(&[(&Notes::open_in(&self.store, TABLE)?.table, batch)], true).map(drop)
    }

    pub(super) fn named(&self, name: &str) -> Option<Caller> {
        self.index.read().by_name.get(name).map(|entry| entry.caller.clone())
    }

    pub fn is_token(&self, text: &str) -> bool {
        self.with_token(text.as_bytes()).is_some()
    }

    pub(super) fn with_token(&self, token: &[u8]) -> Option<Caller> {
        let digest = sha256(token);
        self.index.read().by_token.get(&digest).map(|entry| entry.caller.clone())
    }

    pub(super) async fn with_password(&self, name: &str, password: &[u8], from: IpAddr) -> Option<Caller> {
        let (started, entry) = (Instant::now(), self.index.read().by_name.get(name).cloned());
        if let Some(entry) = entry.filter(|entry| matches!(entry.secret, Some(Secret::Password { .. }))) {
            if entry.proven.get().is_none() {
                self.try_to_prove(&entry, password, from).await;
            }
            if entry.proven.get().is_some_and(|proven| proven.ct_eq(&sha256(password)).into()) {
                return Some(entry.caller.clone()).filter(|caller| !caller.is_revoked());
            }
        }
        sleep_until(started + REFUSAL_PAUSE).await;
        None
    }

    async fn try_to_prove(&self, entry: &Arc<Entry>, password: &[u8], from: IpAddr) {
        let lane = (self.lane_hasher.hash_one(from) as usize).wrapping_add(entry.lane_offset) % LANES;
        let _turns = (self.lanes[lane].lock().await, entry.hashing.lock().await);
        if entry.proven.get().is_none() {
            let (core, entry, guess) =
                (self.hashing_cores.clone().acquire_owned().await, entry.clone(), password.to_vec());
            // It records a success itself, so that a client that gave up waiting is let in when it tries again.
            let hash = move || {
                if entry.secret.as_ref().is_some_and(|secret| secret.is_password(&guess)) {
                    entry.proven.get_or_init(|| sha256(&guess));
                }
                drop(core);
            };
            let _ = tokio::task::spawn_blocking(hash).await;
        }
    }
}

impl Index {
    fn insert(&mut self, User { name, secret, rights }: User) {
        self.remove(&name);
        let (name, rights) = (Arc::<str>::from(name), self.rights.get_or_insert(rights.into()).clone());
        let caller = Caller::new(Standing::User(name.clone()), rights, CancellationToken::new());
        let entry = Arc::new(Entry {
            caller,
            secret,
            proven: OnceLock::new(),
            hashing: Default::default(),
            lane_offset: self.by_name.len(),
        });
        if let Some(Secret::Token { sha256 }) = &entry.secret {
            self.by_token.insert(sha256.0, entry.clone());
        }
        self.by_name.insert(name, entry);
    }

    fn remove(&mut self, name: &str) {
        let Some(entry) = self.by_name.remove(name) else { return };
        if let Some(Secret::Token { sha256 }) = &entry.secret {
            self.by_token.remove(&sha256.0);
        }
        // The set's own, and this user's.
        if Arc::strong_count(entry.caller.rights()) == 2 {
            self.rights.remove(entry.caller.rights());
        }
        entry.caller.revoke();
    }
}

//! The subscriptions of connected clients, as a tree of topic levels, and the relay of messages along it.

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::{RwLock, RwLockReadGuard};
use serde::{Deserialize, Serialize};

use super::mailbox::Mailbox;
use crate::serve::mqtt::filter;
use crate::serve::mqtt::wire::Post;

/// What a level of the tree and a subscription cost beside their text.
const BYTES_PER_NODE: usize = 256;
const BYTES_PER_ROUTE: usize = 128;

/// MQTT 5's options.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    pub id: Option<u32>,
    pub no_local: bool,
    pub retain_as_published: bool,
}

#[derive(Clone)]
struct Route {
    mailbox: Arc<Mailbox>,
    subscription: Subscription,
}

pub struct Routes {
    root: Node,
    count: usize,
    bytes: usize,
    max_bytes: usize,
}

/// Wildcards are children like any other, since no topic has them as a level.
#[derive(Default)]
struct Node {
    children: HashMap<Box<str>, Node>,
    routes: Vec<Route>,
}

impl Routes {
    pub fn new(max_bytes: usize) -> Routes {
        Routes { root: Node::default(), count: 0, bytes: 0, max_bytes }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Adds or replaces a subscription. Returns false if there is no room for it.
    pub fn add(&mut self, filter: &str, mailbox: &Arc<Mailbox>, subscription: Subscription) -> bool {
        if !self.remove(filter, mailbox) && self.bytes >= self.max_bytes {
            return false;
        }
        let node = filter.split('/').fold(&mut self.root, |node, level| {
            node.children.entry(level.into()).or_insert_with(|| {
                self.bytes += BYTES_PER_NODE + level.len();
                Node::default()
            })
        });
        node.routes.push(Route { mailbox: mailbox.clone(), subscription });
        (self.count, self.bytes) = (self.count + 1, self.bytes + BYTES_PER_ROUTE + filter.len());
        true
    }

    /// Returns whether there was such a subscription.
    pub fn remove(&mut self, filter: &str, mailbox: &Arc<Mailbox>) -> bool {
        let Some(freed) = self.root.remove(Some(filter), mailbox) else { return false };
        (self.count, self.bytes) = (self.count - 1, self.bytes - freed - BYTES_PER_ROUTE - filter.len());
        true
    }
}

fn split_level(levels: &str) -> (&str, Option<&str>) {
    levels.split_once('/').map_or((levels, None), |(first, rest)| (first, Some(rest)))
}

impl Node {
    /// Returns the bytes of the nodes that went with the route, if there was one.
    fn remove(&mut self, levels: Option<&str>, mailbox: &Arc<Mailbox>) -> Option<usize> {
        let Some((level, rest)) = levels.map(split_level) else {
            let index = self.routes.iter().position(|route| Arc::ptr_eq(&route.mailbox, mailbox))?;
            self.routes.swap_remove(index);
            return Some(0);
        };
        let child = self.children.get_mut(level)?;
        let mut freed = child.remove(rest, mailbox)?;
        if child.routes.is_empty() && child.children.is_empty() {
            self.children.remove(level);
            freed += BYTES_PER_NODE + level.len();
        }
        Some(freed)
    }

    fn find(&self, levels: Option<&str>, wildcards_apply: bool, found: &mut Vec<Route>) {
        let wildcard = |name| self.children.get(name).filter(|_| wildcards_apply);
        if let Some(child) = wildcard("#") {
            found.extend_from_slice(&child.routes);
        }
        let Some((level, rest)) = levels.map(split_level) else { return found.extend_from_slice(&self.routes) };
        for child in [self.children.get(level), wildcard("+")].into_iter().flatten() {
            child.find(rest, true, found);
        }
    }
}

/// Relays the messages of one read, taking the lock on the routes once for all of them.
pub struct Relay<'a> {
    routes: &'a RwLock<Routes>,
    locked: Option<RwLockReadGuard<'a, Routes>>,
    found: Vec<Route>,
    subscription_ids: Vec<u32>,
}

impl<'a> Relay<'a> {
    pub fn new(routes: &'a RwLock<Routes>) -> Relay<'a> {
        Relay { routes, locked: None, found: Vec::new(), subscription_ids: Vec::new() }
    }

    /// Must come before the same task changes the routes.
    pub fn unlock(&mut self) {
        self.locked = None;
    }

    /// Each client gets one copy, however many of its subscriptions match.
    #[inline]
    pub fn send(&mut self, post: &Post, sender: Option<&Arc<Mailbox>>) {
        let routes = self.locked.get_or_insert_with(|| self.routes.read());
        if routes.count > 0 {
            routes.root.find(Some(post.topic), !filter::is_reserved(post.topic), &mut self.found);
            self.deliver(post, sender);
        }
    }

    fn deliver(&mut self, post: &Post, sender: Option<&Arc<Mailbox>>) {
        let is_sender = |route: &Route| sender.is_some_and(|sender| Arc::ptr_eq(sender, &route.mailbox));
        self.found.retain(|route| !(route.subscription.no_local && is_sender(route)));
        self.found.sort_unstable_by_key(|route| Arc::as_ptr(&route.mailbox));
        for routes in self.found.chunk_by(|a, b| Arc::ptr_eq(&a.mailbox, &b.mailbox)) {
            self.subscription_ids.clear();
            self.subscription_ids.extend(routes.iter().filter_map(|route| route.subscription.id));
            let retain = post.retain && routes.iter().any(|route| route.subscription.retain_as_published);
            routes[0].mailbox.deliver(&Post { retain, ..*post }, &self.subscription_ids);
        }
        self.found.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::super::mailbox::RelayRoom;
    use super::*;
    use crate::serve::mqtt::wire::Version;

    const PLAIN: Subscription = Subscription { id: None, no_local: false, retain_as_published: false };

    fn mailbox() -> Arc<Mailbox> {
        Mailbox::new(Version::V3, usize::MAX, RelayRoom::new(0))
    }

    #[test]
    fn the_tree_agrees_with_matching_each_filter_and_gives_back_its_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut path = |levels: &[&str]| {
            let levels: Vec<_> = (0..random.usize(1..5)).map(|_| levels[random.usize(..levels.len())]).collect();
            levels.join("/")
        };
        let filters = (0..300).map(|_| path(&["a", "b", "", "$s", "+", "#"])).filter(|it| filter::check(it).is_ok());
        let subscribers: Vec<_> = filters.map(|filter| (filter, mailbox())).collect();
        let mut routes = Routes::new(usize::MAX);
        assert!(subscribers.iter().all(|(filter, mailbox)| routes.add(filter, mailbox, PLAIN)));

        for topic in (0..300).map(|_| path(&["a", "b", "c", "", "$s"])) {
            let mut found = Vec::new();
            routes.root.find(Some(&topic), !filter::is_reserved(&topic), &mut found);
            for (filter, mailbox) in &subscribers {
                let copies = found.iter().filter(|route| Arc::ptr_eq(&route.mailbox, mailbox)).count();
                assert_eq!(copies, usize::from(filter::matches(filter, &topic)), "{filter} {topic}");
            }
        }
        assert!(subscribers.iter().all(|(filter, mailbox)| routes.remove(filter, mailbox)));
        assert_eq!((routes.count, routes.bytes, routes.root.children.len()), (0, 0, 0));
    }

    #[test]
    fn a_full_tree_takes_only_replacements() {
        let (mut routes, mailbox) = (Routes::new(1), mailbox());
        assert_eq!(["a", "b", "a"].map(|filter| routes.add(filter, &mailbox, PLAIN)), [true, false, true]);
    }
}

//! Ends an HTTP connection whose last caller is revoked, or whose next head is too slow or finds no room.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Sleep, sleep};
use tokio_util::sync::WaitForCancellationFutureOwned;

use super::alert::Alert;
use crate::base::limits::{GREETING_TIME, KIB};
use crate::serve::access::Caller;
use crate::serve::listener::Lease;

/// A head that is longer and still unfinished needs a lease.
const FREE_HEAD_BYTES: usize = 16 * KIB;

pub struct Watch {
    alert: Alert,
    /// What has been read since the last request was answered.
    pub head_bytes: Arc<AtomicUsize>,
    state: Mutex<State>,
}

struct State {
    is_answering: bool,
    caller: Option<(Caller, Pin<Box<WaitForCancellationFutureOwned>>)>,
    head_alarm: Option<Pin<Box<Sleep>>>,
    head_lease: Lease,
}

impl Watch {
    pub fn new(head_lease: Lease) -> Watch {
        let state = State { is_answering: false, caller: None, head_alarm: alarm(GREETING_TIME), head_lease };
        Watch { alert: Alert::default(), head_bytes: Arc::default(), state: state.into() }
    }

    pub fn start_request(&self) {
        let mut state = self.state.lock();
        (state.is_answering, state.head_alarm) = (true, None);
        state.head_lease.resize(0);
    }

    pub fn follow(&self, caller: &Caller) {
        let mut state = self.state.lock();
        if !state.caller.as_ref().is_some_and(|(last, _)| last.is_same(caller)) {
            state.caller = Some((caller.clone(), Box::pin(caller.revoked())));
        }
    }

    /// Lets a request that may revoke its own caller be answered.
    pub fn spare(&self) {
        self.state.lock().caller = None;
    }

    pub fn end_request(&self, is_get: bool) {
        let mut state = self.state.lock();
        state.is_answering = false;
        self.head_bytes.store(0, Relaxed);
        // A stranger may not hold a place for as long as a client that is idle.
        if state.caller.as_ref().is_some_and(|(caller, _)| caller.is_stranger()) {
            state.head_alarm = alarm(GREETING_TIME);
        }
        if is_get {
            self.alert.note_answer();
        }
    }

    pub async fn run(&self, mut connection: Pin<&mut impl Future>) {
        let watched = poll_fn(|context| {
            // Before, so that nothing more is served to a revoked caller; after, to be woken for a new one.
            let is_over = self.must_end(context) || connection.as_mut().poll(context).is_ready();
            if is_over || self.must_end(context) { Poll::Ready(()) } else { Poll::Pending }
        });
        self.alert.run(watched).await;
    }

    fn must_end(&self, context: &mut Context) -> bool {
        let State { is_answering, caller, head_alarm, head_lease } = &mut *self.state.lock();
        let head_bytes = if *is_answering { 0 } else { self.head_bytes.load(Relaxed) };
        if head_bytes > 0 && head_alarm.is_none() {
            *head_alarm = alarm(GREETING_TIME);
        }
        // A buffer that grows by doubling may be twice as large as what it holds.
        !head_lease.resize(2 * head_bytes.saturating_sub(FREE_HEAD_BYTES))
            || head_alarm.as_mut().is_some_and(|alarm| alarm.as_mut().poll(context).is_ready())
            || caller.as_mut().is_some_and(|(_, revoked)| revoked.as_mut().poll(context).is_ready())
    }
}

fn alarm(after: Duration) -> Option<Pin<Box<Sleep>>> {
    Some(Box::pin(sleep(after)))
}

//! Wakes owners and workers, by one subscription however many wait. Pub/sub may lose a message, so a notification only
//! says when to poll, and each waiter also polls now and then without one.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arcrun_core::store::Key;
use futures_util::StreamExt;
use parking_lot::Mutex;
use redis::{Client, Msg, RedisResult};
use tokio::sync::{broadcast, watch};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::link::{CONNECT_TIMEOUT, within};

pub(super) const SAFETY_POLL: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(50);
/// After this much silence, a ping shows whether the connection is still there.
const PING_AFTER: Duration = Duration::from_secs(15);
const INBOX_CHANNEL: &str = "arcrun:mail";
const WORK_CHANNEL: &str = "arcrun:work";

#[derive(Clone)]
pub(super) enum WorkNotification {
    Due(Arc<Due>),
    /// Something may have been published while nobody listened.
    Missed,
}

pub(super) struct Due {
    pub namespace: String,
    pub needs: Vec<String>,
    pub after: Duration,
}

pub(super) struct Subscriber {
    /// A cluster passes each message to all of its nodes, so any will do.
    nodes: Vec<Client>,
    waiters: Arc<Waiters>,
    listener: OnceLock<AbortOnDropHandle<()>>,
}

struct Waiters {
    workers: broadcast::Sender<WorkNotification>,
    owners: Mutex<HashMap<Key, watch::Sender<()>>>,
}

impl Subscriber {
    pub fn new(nodes: Vec<Client>) -> Self {
        let waiters = Waiters { workers: broadcast::Sender::new(1024), owners: Mutex::default() };
        Self { nodes, waiters: waiters.into(), listener: OnceLock::new() }
    }

    pub fn watch_work(&self) -> broadcast::Receiver<WorkNotification> {
        let receiver = self.waiters.workers.subscribe();
        self.start_listening();
        receiver
    }

    pub fn watch_inbox<'a>(&'a self, key: &'a Key) -> InboxWatch<'a> {
        let changes = self.waiters.owners.lock().entry(key.clone()).or_default().subscribe();
        self.start_listening();
        InboxWatch { waiters: &self.waiters, key, changes: Some(changes) }
    }

    fn start_listening(&self) {
        let start = || tokio::spawn(self.waiters.clone().keep_listening(self.nodes.clone()));
        self.listener.get_or_init(|| AbortOnDropHandle::new(start()));
    }
}

pub(super) struct InboxWatch<'a> {
    waiters: &'a Waiters,
    key: &'a Key,
    changes: Option<watch::Receiver<()>>,
}

impl InboxWatch<'_> {
    pub async fn wait(&mut self) {
        if let Some(changes) = &mut self.changes {
            let _ = timeout(SAFETY_POLL, changes.changed()).await;
        }
    }
}

impl Drop for InboxWatch<'_> {
    fn drop(&mut self) {
        self.changes = None;
        let mut owners = self.waiters.owners.lock();
        if owners.get(self.key).is_some_and(watch::Sender::is_closed) {
            owners.remove(self.key);
        }
    }
}

impl Waiters {
    async fn keep_listening(self: Arc<Self>, nodes: Vec<Client>) {
        let mut pause = FIRST_RETRY;
        for node in nodes.iter().cycle() {
            pause = if self.listen(node).await.is_ok() { FIRST_RETRY } else { SAFETY_POLL.min(pause * 2) };
            sleep(pause).await;
        }
    }

    /// Fails if it could not subscribe, and otherwise returns when the connection is lost.
    async fn listen(&self, node: &Client) -> RedisResult<()> {
        let (mut requests, mut messages) = within(CONNECT_TIMEOUT, node.get_async_pubsub()).await?.split();
        for channel in [INBOX_CHANNEL, WORK_CHANNEL] {
            within(CONNECT_TIMEOUT, requests.subscribe(channel)).await?;
        }
        let _ = self.workers.send(WorkNotification::Missed);
        self.owners.lock().values().for_each(|owner| owner.send_replace(()));
        loop {
            match timeout(PING_AFTER, messages.next()).await {
                Ok(Some(message)) => self.notify(&message).unwrap_or_default(),
                Err(_) if within(CONNECT_TIMEOUT, requests.ping::<redis::Value>()).await.is_ok() => {}
                Ok(None) | Err(_) => return Ok(()),
            }
        }
    }

    /// Gives nothing if nobody waits for the message, or it is not one of ours.
    fn notify(&self, message: &Msg) -> Option<()> {
        let payload = message.get_payload_bytes();
        if message.get_channel_name() == INBOX_CHANNEL {
            let [namespace, id]: [String; 2] = serde_json::from_slice(payload).ok()?;
            return self.owners.lock().get(&Key::new(namespace, id))?.send(()).ok();
        }
        let [namespace, needs, millis]: [String; 3] = serde_json::from_slice(payload).ok()?;
        let (needs, after) = (serde_json::from_str(&needs).ok()?, Duration::from_millis(millis.parse().ok()?));
        self.workers.send(WorkNotification::Due(Due { namespace, needs, after }.into())).ok().map(drop)
    }
}

//! Tells other processes that they may have work, sooner than their polls would. A hint that is lost does no harm.
//!
//! `NOTIFY` takes a lock that is held through its commit, so it is never part of a write.

use std::future::poll_fn;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_postgres::AsyncMessage;
use tokio_util::task::AbortOnDropHandle;

use super::connections::Connections;
use crate::notifier::Notifier;

/// The hints of this long a time are sent as one.
const PAUSE: Duration = Duration::from_millis(10);
const RECONNECT_AFTER: Duration = Duration::from_secs(5);

pub(super) struct Hints {
    connections: Arc<Connections>,
    /// Tells this store's own hints from others'.
    sender_id: String,
    wanted: mpsc::Sender<()>,
    listener: OnceLock<AbortOnDropHandle<()>>,
}

impl Hints {
    pub fn start(connections: Arc<Connections>) -> Self {
        let (sender_id, (wanted, mut waiting)) = (uuid::Uuid::new_v4().simple().to_string(), mpsc::channel(1));
        let (own, notify) = (connections.clone(), format!("NOTIFY \"{}\", '{sender_id}'", connections.address.schema));
        tokio::spawn(async move {
            while waiting.recv().await.is_some() {
                let _ = own.query(&notify, &[]).await;
                sleep(PAUSE).await;
            }
        });
        Self { connections, sender_id, wanted, listener: OnceLock::new() }
    }

    pub fn send(&self) {
        let _ = self.wanted.try_send(());
    }

    /// From now on. It takes a connection, so only a worker listens.
    pub fn listen(&self, notifier: &Arc<Notifier>) {
        self.listener.get_or_init(|| {
            let (connections, own_id, notifier) = (self.connections.clone(), self.sender_id.clone(), notifier.clone());
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    let _ = listen(&connections, &own_id, &notifier).await;
                    sleep(RECONNECT_AFTER).await;
                }
            }))
        });
    }
}

async fn listen(connections: &Connections, own_id: &str, notifier: &Notifier) -> Result<(), tokio_postgres::Error> {
    let (client, mut connection) = connections.address.config.connect(connections.tls.clone()).await?;
    let hear = async {
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            if matches!(message?, AsyncMessage::Notification(hint) if hint.payload() != own_id) {
                notifier.notify_of_message();
            }
        }
        Ok(())
    };
    let listen = format!("LISTEN \"{}\"", connections.address.schema);
    futures_util::future::try_join(client.batch_execute(&listen), hear).await.map(drop)
}

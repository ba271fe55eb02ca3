//! Ctrl-C and SIGTERM.

use std::future::pending;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

/// A write past a limit on file size then fails with its cause, and does not end the process.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    let _ = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()));
}

/// Once this is made, these signals no longer end the process by themselves.
pub struct Signals {
    #[cfg(unix)]
    listeners: Option<(Signal, Signal)>,
}

impl Signals {
    pub fn listen() -> Self {
        Self {
            #[cfg(unix)]
            listeners: signal(SignalKind::interrupt()).ok().zip(signal(SignalKind::terminate()).ok()),
        }
    }

    /// Does some work, but gives it up at the next signal.
    pub async fn unless_next(&mut self, work: impl Future<Output = ()>) {
        tokio::select! {
            () = work => {}
            _ = self.next() => {}
        }
    }

    /// Waits for the next signal, and gives the exit status by which a shell would report it.
    pub async fn next(&mut self) -> u8 {
        #[cfg(unix)]
        if let Some((interrupt, terminate)) = &mut self.listeners {
            return tokio::select! {
                _ = interrupt.recv() => 130,
                _ = terminate.recv() => 143,
            };
        }
        if tokio::signal::ctrl_c().await.is_ok() { 130 } else { pending().await }
    }
}

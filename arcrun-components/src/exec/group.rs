//! Ends a program together with all that it has started, even if arcrun itself is killed.

use std::io;

use tokio::process::{Child, Command};

/// Dropping it kills every process in it.
///
/// Its leader is a watchdog that reads from a pipe of this process. However this process ends, the pipe closes, and the
/// watchdog kills the group. Windows has no such groups, so there only the program itself is killed, and only by a drop.
pub(super) struct ProcessGroup {
    #[cfg(unix)]
    watchdog: Child,
}

#[cfg(unix)]
impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        use std::process::Stdio;

        // A script may signal its own group, as `trap 'kill 0' EXIT` does.
        const WATCH: &str = "trap '' HUP INT QUIT TERM; read -r _; kill -s KILL 0";
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCH]).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = watchdog.process_group(0).spawn();
        let group = Self {
            watchdog: watchdog.map_err(|error| io::Error::other(format!("its watchdog needs /bin/sh: {error}")))?,
        };
        let leader = group.leader().ok_or_else(|| io::Error::other("its watchdog has gone"))?;
        let child = command.process_group(leader.as_raw_pid()).kill_on_drop(true).spawn()?;
        Ok((group, child))
    }

    /// Nobody waits for the watchdog, so no other process can get its id.
    fn leader(&self) -> Option<rustix::process::Pid> {
        rustix::process::Pid::from_raw(self.watchdog.id()?.try_into().ok()?)
    }
}

#[cfg(unix)]
impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.leader() {
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
    }
}

#[cfg(not(unix))]
impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        Ok((Self {}, command.kill_on_drop(true).spawn()?))
    }
}

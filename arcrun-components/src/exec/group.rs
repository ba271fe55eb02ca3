//! Ends a program together with all that it has started, even if arcrun itself is killed.

use std::io;

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};

/// Dropping it kills every process in it.
///
/// Its leader is a watchdog that reads from a pipe of this process. However this process ends, the pipe closes, and the
/// watchdog kills the group. Windows has no such groups, so there only the program itself is killed, and only by a drop.
pub(super) struct ProcessGroup {
    #[cfg(unix)]
    watchdog: Child,
}

/// Some programs, such as `timeout`, make a group of their own. Only Linux says who a process's children are.
/// The trap is for a script that signals its own group, as `trap 'kill 0' EXIT` does.
#[cfg(unix)]
const WATCH: &str = r#"
    trap '' HUP INT QUIT TERM
    gather() {
        all="$all -$1 $1"
        for list in /proc/"$1"/task/*/children; do
            children=; read -r children < "$list"
            for child in $children; do gather "$child"; done
        done
    }
    read -r program && { read -r _; gather "$program"; }
    kill -s KILL -- $all 0
"#;

#[cfg(unix)]
impl ProcessGroup {
    pub async fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        use std::process::Stdio;
        use tokio::io::AsyncWriteExt;

        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCH]).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = watchdog.process_group(0).spawn();
        let mut group = Self {
            watchdog: watchdog.map_err(|error| io::Error::other(format!("its watchdog needs /bin/sh: {error}")))?,
        };
        let leader = group.leader().ok_or_else(|| io::Error::other("its watchdog has gone"))?;
        let child = command.process_group(leader.as_raw_pid()).spawn()?;
        if let Some((pipe, id)) = group.watchdog.stdin.as_mut().zip(child.id()) {
            // It fails only if the program has already killed its whole group.
            let _ = pipe.write_all(format!("{id}\n").as_bytes()).await;
        }
        Ok((group, child))
    }

    /// For when the program has exited, since its id may be another's by now.
    pub fn kill_the_rest(self) {
        if let Some(leader) = self.leader() {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }

    /// Nobody waits for the watchdog, so no other process can get its id.
    fn leader(&self) -> Option<Pid> {
        Pid::from_raw(self.watchdog.id()?.try_into().ok()?)
    }
}

/// The watchdog takes a moment, in which the program must not take the end of its input for the whole.
#[cfg(unix)]
impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.leader() {
            let _ = kill_process_group(leader, Signal::STOP);
            let _ = kill_process(leader, Signal::CONT);
        }
    }
}

#[cfg(not(unix))]
impl ProcessGroup {
    pub async fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        Ok((Self {}, command.kill_on_drop(true).spawn()?))
    }

    pub fn kill_the_rest(self) {}
}

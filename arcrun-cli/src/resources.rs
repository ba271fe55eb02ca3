//! What the process takes from the system: threads and open files.

use std::num::NonZeroU32;

use tokio::runtime::{Builder, Runtime};

/// The stack of each counts towards a limit on memory, and Tokio would start four times as many.
const MOST_BLOCKING_THREADS: usize = 128;

pub fn runtime() -> std::io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().max_blocking_threads(MOST_BLOCKING_THREADS).build()
}

/// Raises the soft limit on open files as far as the system allows. Gives the limit, if there is one.
pub fn raise_open_files() -> Option<u64> {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        // macOS refuses a limit past its own, whatever the hard limit says.
        let mut higher = [65_536, 10_240].map(|wanted| wanted.min(maximum.unwrap_or(u64::MAX))).into_iter();
        let is_set = |limit: &u64| {
            Some(*limit) > current && setrlimit(Resource::Nofile, Rlimit { current: Some(*limit), maximum }).is_ok()
        };
        current.map(|current| higher.find(is_set).unwrap_or(current))
    }
    #[cfg(not(unix))]
    None
}

/// Leaves half of the open files to the store and to the steps.
pub fn connections_within(open_files: Option<u64>, wanted: NonZeroU32) -> NonZeroU32 {
    open_files.and_then(|files| NonZeroU32::new((files / 2).try_into().ok()?)).map_or(wanted, |most| most.min(wanted))
}

/// The host and the process id, by which an operator finds a worker.
pub fn process_name() -> String {
    #[cfg(unix)]
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    #[cfg(not(unix))]
    let host = std::env::var("COMPUTERNAME").unwrap_or_default();
    format!("{host}:{}", std::process::id())
}

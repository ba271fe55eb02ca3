//! A thread that owns a connection. Whatever is waiting when it gets to write shares one transaction: group commit.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use arcrun_core::store::{StoreError, StoreResult};
use tokio::sync::oneshot;

use super::db::Db;
use super::durability::Durability;
use super::fault::Fault;
use super::migrations::SCHEMA;

const LARGEST_GROUP: usize = 512;
/// Waking a thread takes as long as a commit that waits for no disk. So the thread spins this long for its next job,
/// and a lone caller for its reply.
const SPIN_TIME: Duration = Duration::from_micros(200);
/// After a larger group it does not spin, since those callers need the core.
const LARGEST_QUIET_GROUP: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write(Durability),
}

type Queue = mpsc::Sender<Box<dyn Job>>;

pub(super) struct ConnectionThread {
    /// `None` only while it is dropped.
    running: Option<(Queue, JoinHandle<()>)>,
    access: Access,
    session: Arc<Mutex<Session>>,
    /// Each caller that waits holds a clone.
    callers: Arc<()>,
}

impl ConnectionThread {
    pub fn start(access: Access, path: &Path, db: Db) -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel::<Box<dyn Job>>();
        let session = Arc::new(Mutex::new(Session { access, path: path.into(), db }));
        let own = session.clone();
        let thread = thread::Builder::new().name("arcrun-sqlite".into()).spawn(move || {
            let mut spins = false;
            while let Some(first) = if spins { spin_for_job(&jobs) } else { jobs.recv().ok() } {
                let others = if access == Access::Read { 0 } else { LARGEST_GROUP - 1 };
                let Ok(mut session) = own.lock() else { break };
                let group: Vec<_> = [first].into_iter().chain(jobs.try_iter().take(others)).collect();
                spins = access != Access::Read && group.len() <= LARGEST_QUIET_GROUP;
                session.serve(group);
            }
        })?;
        Ok(Self { running: Some((sender, thread)), access, session, callers: Arc::default() })
    }

    /// Runs one short query on the caller's thread, unless the connection is busy. Waking the thread would take far longer.
    pub async fn look_up<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Db) -> Result<T, Fault> + Send + 'static,
    ) -> StoreResult<T> {
        // A caller that only ever looks up must still let other tasks run.
        tokio::task::consume_budget().await;
        if let Ok(session) = self.session.try_lock() {
            return query(&session.db).map_err(|fault| fault.at(&session.path));
        }
        self.run(self.access, query).await
    }

    /// Runs an operation in a transaction, and returns once that is committed.
    pub async fn run<T: Send + 'static>(
        &self,
        access: Access,
        operation: impl FnOnce(&Db) -> Result<T, Fault> + Send + 'static,
    ) -> StoreResult<T> {
        let (reply, replied) = oneshot::channel();
        if let Some((jobs, _)) = &self.running {
            let _ = jobs.send(Box::new(Task { access, operation: Some(operation), result: None, reply }));
        }
        let (sent, caller) = (Instant::now(), self.callers.clone());
        let is_alone = || Arc::strong_count(&caller) == 2;
        while access == Access::Write(Durability::Normal)
            && is_alone()
            && replied.is_empty()
            && sent.elapsed() < SPIN_TIME
        {
            tokio::task::yield_now().await;
        }
        replied.await.unwrap_or_else(|_| Err(StoreError::Unusable("the store's thread has stopped".into())))
    }
}

impl Drop for ConnectionThread {
    /// Waits for the connection to close, which folds the write-ahead log into the file.
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.running.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

fn spin_for_job(jobs: &mpsc::Receiver<Box<dyn Job>>) -> Option<Box<dyn Job>> {
    let began = Instant::now();
    while began.elapsed() < SPIN_TIME {
        if let Ok(job) = jobs.try_recv() {
            return Some(job);
        }
        thread::yield_now();
    }
    jobs.recv().ok()
}

struct Session {
    /// What the connection is set to now.
    access: Access,
    path: PathBuf,
    db: Db,
}

impl Session {
    fn serve(&mut self, mut jobs: Vec<Box<dyn Job>>) {
        let mut fault = self.transact(&mut jobs).err().map(|fault| fault.at(&self.path));
        if !self.db.sql.is_autocommit() {
            let _ = self.execute("ROLLBACK");
        }
        // The fault may be that of one job alone, so each is to try again.
        if jobs.len() > 1 && !matches!(fault, Some(StoreError::NewerFormat(_))) {
            fault = fault.map(|fault| StoreError::Unavailable(fault.to_string()));
        }
        jobs.into_iter().for_each(|job| job.reply(fault.as_ref()));
    }

    fn transact(&mut self, jobs: &mut Vec<Box<dyn Job>>) -> Result<(), Fault> {
        // The log is written in order, so a later sync covers the transactions that had none.
        if let Access::Write(now) = self.access {
            let is_synced = jobs.iter().any(|job| job.access() == Access::Write(Durability::Full));
            let needed = if is_synced { Durability::Full } else { Durability::Normal };
            if needed != now {
                self.db.sql.pragma_update(None, "synchronous", needed.pragma())?;
                self.access = Access::Write(needed);
            }
        }
        self.execute(if self.access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" })?;
        if self.access != Access::Read {
            SCHEMA.check_format(&self.db.sql, &self.path)?;
        }
        for position in 0..jobs.len() {
            let changes = self.db.sql.total_changes();
            // A job refuses before it writes. Only a fault of the file, such as a full disk, stops one halfway.
            if let Err(fault) = jobs[position].run(&self.db, &self.path)
                && (self.db.sql.is_autocommit() || self.db.sql.total_changes() != changes)
            {
                let _ = self.execute("ROLLBACK");
                jobs.remove(position).reply(None);
                return Err(StoreError::Unavailable(fault.to_string()).into());
            }
        }
        self.execute("COMMIT")
    }

    fn execute(&self, statement: &str) -> Result<(), Fault> {
        self.db.execute(statement, [])
    }
}

trait Job: Send {
    fn access(&self) -> Access;

    fn run(&mut self, db: &Db, path: &Path) -> StoreResult<()>;

    /// `fault` is that of the transaction, if it was not committed.
    fn reply(self: Box<Self>, fault: Option<&StoreError>);
}

struct Task<F, T> {
    access: Access,
    operation: Option<F>,
    result: Option<StoreResult<T>>,
    reply: oneshot::Sender<StoreResult<T>>,
}

impl<T: Send, F: FnOnce(&Db) -> Result<T, Fault> + Send> Job for Task<F, T> {
    fn access(&self) -> Access {
        self.access
    }

    fn run(&mut self, db: &Db, path: &Path) -> StoreResult<()> {
        self.result = self.operation.take().map(|operation| operation(db).map_err(|fault| fault.at(path)));
        match &self.result {
            Some(Err(fault)) => Err(fault.clone()),
            _ => Ok(()),
        }
    }

    fn reply(self: Box<Self>, fault: Option<&StoreError>) {
        if let Some(result) = fault.cloned().map(Err).or(self.result) {
            let _ = self.reply.send(result);
        }
    }
}

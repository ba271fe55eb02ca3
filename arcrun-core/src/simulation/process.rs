//! A simulated process: an engine that can die, stall or shut down.
//!
//! All processes share one runtime. One that is dead or stalled reaches neither the store nor the world of its components.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::scenario::{Blow, Driving};
use super::store::FaultyStore;
use super::world::World;
use super::{component, sagas, shop};
use crate::engine::Engine;
use crate::report::SinkQueue;
use crate::runtime::Worker;

const WORKER_LEASE: Duration = Duration::from_secs(3);
const CALLER_LEASE: Duration = Duration::from_secs(30);

pub(super) struct Process {
    pub number: usize,
    pub world: Arc<World>,
    /// Cancelled at its first blow, from when another takes its place.
    pub given_up: CancellationToken,
    condition: Mutex<Condition>,
}

#[derive(Default)]
struct Condition {
    is_dead: bool,
    is_shutting_down: bool,
    stalled_until: Option<Instant>,
}

impl Process {
    /// Returns once the process may act, which for a dead one is never.
    pub async fn until_awake(&self) {
        loop {
            let Condition { is_dead, stalled_until, .. } = *self.condition.lock();
            match stalled_until {
                _ if is_dead => std::future::pending().await,
                Some(until) if until > Instant::now() => sleep_until(until).await,
                _ => return,
            }
        }
    }

    pub fn has_stalled(&self) -> bool {
        self.condition.lock().stalled_until.is_some()
    }

    pub fn suffer(&self, blow: Blow) {
        self.world.see_blow(self.number, blow);
        match blow {
            Blow::Crash => self.condition.lock().is_dead = true,
            Blow::Stall { lease_percent } => {
                let lease = if self.world.scenario.driving == Driving::Caller { CALLER_LEASE } else { WORKER_LEASE };
                let until = Instant::now() + lease * lease_percent / 100;
                self.condition.lock().stalled_until = Some(until);
                self.world.last_until(until);
            }
            Blow::Shutdown => self.condition.lock().is_shutting_down = true,
        }
        self.given_up.cancel();
    }

    async fn start(self: &Arc<Self>) -> Engine {
        let builder = Engine::builder().store(FaultyStore::new(self.clone())).telemetry(false);
        let builder =
            builder.components(component::both(Some(self.clone()))).components(shop::components(Some(self.clone())));
        let mut engine = builder.components(sagas::components(Some(self.clone()))).all_built_in().build().unwrap();
        let (sink, events) = SinkQueue::unattended(256);
        engine.set_sink_queue(sink);
        self.world.listen_to(events);
        let Driving::Workers { permits } = self.world.scenario.driving else { return engine };
        let worker = Worker::new().concurrency(permits).lease(WORKER_LEASE).grace(Duration::from_millis(150));
        loop {
            match engine.start_worker(worker.clone()).await {
                Ok(engine) => return engine,
                Err(error) => self.world.see_error(&error),
            }
        }
    }
}

/// Keeps one process serving, as a supervisor would.
pub(super) async fn supervise(world: Arc<World>) {
    loop {
        let (number, given_up, condition) = (world.next_process_number(), CancellationToken::new(), Mutex::default());
        let process = Arc::new(Process { number, world: world.clone(), given_up, condition });
        let Some(engine) = process.given_up.run_until_cancelled(process.start()).await else { continue };
        world.serve(process.clone(), engine.clone());
        process.given_up.cancelled().await;
        if process.condition.lock().is_shutting_down {
            tokio::spawn(async move {
                engine.shutdown().await;
                process.suffer(Blow::Crash);
            });
        }
        world.pause_up_to(200).await;
    }
}

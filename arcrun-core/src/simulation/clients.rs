//! Those who send requests: the caller, the person who answers, and the service that calls back.
//!
//! Each repeats a request until it is acknowledged, and never after, so an answer that is lost leaves the run unfinished.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::component::{data_of, is_refused};
use super::ledger::ROOT;
use super::scenario::Driving;
use super::world::World;
use crate::journal::{Event, JournalEntry};
use crate::model::{Error, PauseKind};
use crate::runtime::{Handle, Request, Resume, Run};

/// Starts the run, and resumes whatever is left without an owner if no workers do.
pub(super) async fn call(world: Arc<World>, run: Run) {
    while world.entry(ROOT).is_none() {
        send(&world, run.clone().id(ROOT).into()).await;
    }
    if world.scenario.driving != Driving::Caller {
        return;
    }
    loop {
        sleep(Duration::from_millis(700)).await;
        for id in world.left_running() {
            send(&world, Resume::new(id).into()).await;
        }
    }
}

/// Answers the pause that a record of the execution `id` opens, if it opens one.
pub(super) fn answer(world: &Arc<World>, id: &str, entry: &JournalEntry) {
    let resume = |pause: &str| Resume::new(world.itself_or_its_top(id)).pause(pause);
    let answer = match &entry.event {
        Event::Finished { breakpoint: Some(pause), .. } => resume(pause),
        Event::Paused { pause, .. } if pause.kind == PauseKind::InDoubt => resume(&pause.id).rerun(),
        Event::Paused { pause, .. } if pause.kind == PauseKind::Input => {
            with_result(resume(&pause.id), entry.payload.as_ref().unwrap().to_value()["prompt"].as_str().unwrap())
        }
        _ => return,
    };
    tokio::spawn(insist(world.clone(), answer));
}

pub(super) fn call_back(world: &Arc<World>, id: &str, task: String, mark: &str) {
    tokio::spawn(insist(world.clone(), with_result(Resume::new(world.itself_or_its_top(id)).task(task), mark)));
}

fn with_result(resume: Resume, mark: &str) -> Resume {
    if is_refused(mark) { resume.fail(format!("{mark} was refused")) } else { resume.data(data_of(mark)) }
}

async fn insist(world: Arc<World>, answer: Resume) {
    world.pause_up_to(600).await;
    let mut backoff = Duration::from_millis(50);
    while !send(&world, answer.clone().into()).await {
        sleep(backoff).await;
        backoff = (backoff * 2).min(Duration::from_secs(10));
    }
}

/// Whether the request was acknowledged. A stalled process still has it in hand after its client has given up.
async fn send(world: &Arc<World>, request: Request) -> bool {
    let (process, engine) = world.any_process().await;
    let given_up = process.given_up.clone();
    let started = tokio::spawn(async move {
        let (world, number) = (&process.world, process.number);
        world.note(|| format!("process {number} gets {}", brief(&request)));
        let started = engine.start(request.clone()).await;
        let reply = started.as_ref().map(Handle::id).map_err(Error::message);
        world.note(|| format!("process {number} replies {reply:?} to {}", brief(&request)));
        started.map(|handle| tokio::spawn(follow(world.clone(), handle))).map_err(|error| world.see_error(&error))
    });
    match given_up.run_until_cancelled(started).await {
        Some(Err(panic)) => world.fail(format!("a request panicked: {panic}")),
        Some(Ok(Ok(_))) => return true,
        Some(Ok(Err(()))) | None => {}
    }
    false
}

fn brief(request: &Request) -> String {
    let whole = format!("{request:?}");
    // A plan is long, and shows its hash maps in no fixed order.
    if whole.contains("Plan") { "the run".into() } else { whole }
}

/// Holds all that a handle announces against the store.
async fn follow(world: Arc<World>, mut handle: Handle) {
    let id = handle.id().to_owned();
    if world.entry(&id).is_none() {
        world.fail(format!("the id {id} is announced before it is stored"));
    }
    while let Some(progress) = handle.progress().await {
        world.check(|ledger| ledger.journal(&id)?.check_progress(progress));
    }
    match handle.wait().await {
        Ok(execution) => world.check(|ledger| ledger.check_report(&execution)),
        Err(error) => world.see_error(&error),
    }
}

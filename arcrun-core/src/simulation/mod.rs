//! A deterministic simulation of the real engine, which checks the promises about crashes, store faults and owners.
//!
//! A seed gives a workflow, an uninterrupted run of it, and runs with faults that must end alike. Start at [`trial`].
//! It also gives a run in which operators interfere, in [`operations`], and one in which executions depend on each
//! other, in [`sagas`].

mod clients;
mod component;
mod effects;
mod ledger;
mod operations;
mod process;
mod sagas;
mod scenario;
mod shop;
mod shortcuts;
mod store;
mod trial;
mod unwinding;
mod workflows;
mod world;

use trial::Trial;

const DEFAULT_SEEDS: u64 = 200;

/// The error says which promise is broken.
type Checked<T = ()> = Result<T, String>;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

fn seeds() -> std::ops::Range<u64> {
    let (first, count) = (setting("ARCRUN_SIM_FIRST_SEED", 0), setting("ARCRUN_SIM_SEEDS", DEFAULT_SEEDS));
    assert!(count > 0, "ARCRUN_SIM_SEEDS must be at least 1");
    first..first + count
}

#[test]
fn whatever_operators_do_nothing_happens_twice_and_every_execution_ends() {
    let judge = |seed| operations::judge(seed).unwrap_or_else(|report| panic!("{report}")).effects;
    let effects: usize = seeds().map(judge).sum();
    assert!(effects > 0);
    println!("the seeds {:?} passed with operators, with {effects} effects", seeds());
}

#[test]
fn events_limits_undos_and_hooks_hold_whatever_crosses_them() {
    let judge = |seed| sagas::judge(seed).unwrap_or_else(|report| panic!("{report}")).effects;
    let undos: usize = seeds().map(judge).sum();
    assert!(undos > 0);
    println!("the seeds {:?} passed with sagas, with {undos} undos", seeds());
}

#[test]
fn random_workflows_keep_the_promises_under_faults() {
    let judge = |seed| Trial::of_seed(seed).judge().unwrap_or_else(|report| panic!("{report}"));
    let faulty_runs: usize = seeds().map(judge).sum();
    println!("the seeds {:?} passed, with {faulty_runs} faulty runs", seeds());
}

/// A change to what the engine asks of its store can make a seed take another course. So a fault that can be staged has a test in
/// `tests/engine/stalls.rs` instead.
#[test]
fn the_seeds_that_have_found_faults_pass() {
    const ORPHAN_OF_AN_UNWINDING_PARENT: u64 = 4_350;
    const REUSE_DURING_A_CANCEL: u64 = 197;
    const REFUSED_REMOVAL_OF_A_LATE_CHILD: u64 = 14_154;
    const LATE_RETRY_OF_A_CHILD: u64 = 5_982;
    const DEATH_AFTER_A_LATE_CHILD: u64 = 24_927;
    let sagas = [ORPHAN_OF_AN_UNWINDING_PARENT, REUSE_DURING_A_CANCEL].map(sagas::judge);
    for outcome in sagas.into_iter().chain(
        [REFUSED_REMOVAL_OF_A_LATE_CHILD, LATE_RETRY_OF_A_CHILD, DEATH_AFTER_A_LATE_CHILD].map(operations::judge),
    ) {
        outcome.unwrap_or_else(|report| panic!("{report}"));
    }
}

#[test]
fn a_seed_gives_the_same_run_every_time() {
    let faulty_run = |seed| {
        let trial = Trial::of_seed(seed);
        world::run(&trial.workflows, &trial.faulty, true)
    };
    let mut histories = std::collections::BTreeSet::new();
    for seed in 0..20 {
        // Another thread orders its hash maps in another way.
        let elsewhere = std::thread::spawn(move || faulty_run(seed)).join().unwrap();
        assert_eq!(faulty_run(seed), elsewhere, "seed {seed}");
        assert!(histories.insert(elsewhere.history), "seed {seed} repeats the run of another");
    }
}

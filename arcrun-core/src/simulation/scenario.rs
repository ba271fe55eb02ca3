//! How one run is driven, and what goes wrong in it.

use fastrand::Rng;

#[derive(Debug, Clone)]
pub(super) struct Scenario {
    /// Seeds every delay, and so the order in which results and answers arrive.
    pub timing: u64,
    pub driving: Driving,
    pub processes: usize,
    pub longest_store_delay_ms: u64,
    /// Whether the store sees at once that an owner has died, and joins an execution's first writes and its last.
    pub is_like_sqlite: bool,
    /// How many of a hundred operations of the store are refused, or land and lose their reply.
    pub passing_fault_percent: u8,
    pub interruptions: Vec<Interruption>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Driving {
    /// A caller resumes whatever has lost its owner.
    Caller,
    /// Nobody resumes; workers must adopt it.
    Workers { permits: usize },
}

/// What befalls the process that makes a certain write.
#[derive(Debug, Clone, Copy)]
pub(super) struct Interruption {
    /// Among the run's writes to executions and blocks, from 0.
    pub write: usize,
    pub moment: Moment,
    pub blow: Blow,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Moment {
    BeforeItLands,
    BeforeItsReply,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Blow {
    Crash,
    /// For this share of a lease. Past a whole one, it may wake up deposed.
    Stall {
        lease_percent: u32,
    },
    Shutdown,
}

const MOMENTS: [Moment; 2] = [Moment::BeforeItLands, Moment::BeforeItsReply];

impl Scenario {
    pub fn uninterrupted(rng: &mut Rng) -> Self {
        let permits = rng.choice([1, 2, 64]).unwrap();
        Self {
            timing: rng.u64(..),
            driving: if rng.bool() { Driving::Caller } else { Driving::Workers { permits } },
            processes: rng.usize(1..=2),
            longest_store_delay_ms: rng.choice([0, 2, 20]).unwrap(),
            is_like_sqlite: rng.bool(),
            passing_fault_percent: 0,
            interruptions: Vec::new(),
        }
    }

    /// Other timing, perhaps the other way of driving, and faults among about so many writes.
    pub fn with_random_faults(rng: &mut Rng, writes: usize) -> Self {
        let count = rng.usize(0..=3);
        let interruption = |_| {
            let stall = Blow::Stall { lease_percent: rng.u32(50..200) };
            let blow = rng.choice([Blow::Crash, Blow::Crash, Blow::Crash, stall, stall, Blow::Shutdown]).unwrap();
            Interruption { write: rng.usize(..writes), moment: rng.choice(MOMENTS).unwrap(), blow }
        };
        let interruptions = (0..count).map(interruption).collect();
        let passing_fault_percent = if count == 0 || rng.bool() { rng.u8(2..=15) } else { 0 };
        Self { interruptions, passing_fault_percent, ..Self::uninterrupted(rng) }
    }

    pub fn has_stall(&self) -> bool {
        self.interruptions.iter().any(|due| matches!(due.blow, Blow::Stall { .. }))
    }

    pub fn has_crash(&self) -> bool {
        self.interruptions.iter().any(|due| due.blow == Blow::Crash)
    }

    /// The same run, with a crash or a deposing stall on either side of each write in turn.
    pub fn at_every_write(&self, writes: usize) -> impl Iterator<Item = Self> {
        let blows = [Blow::Crash, Blow::Stall { lease_percent: 130 }];
        let at = move |write| MOMENTS.map(|moment| blows.map(|blow| Interruption { write, moment, blow }));
        (0..writes).flat_map(at).flatten().map(|only| Self { interruptions: vec![only], ..self.clone() })
    }
}

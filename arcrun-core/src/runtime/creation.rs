//! Creates an execution: at once, or with the first commit of its driver.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Map;

use super::dispatch::Dispatch;
use super::driver::{Past, commit_of};
use super::limits::Claimant;
use super::{Handle, Initiator, Lease, Runtime};
use crate::base::budget::Budget;
use crate::base::json::Json;
use crate::base::time::{self, Millis};
use crate::base::{digest, schema};
use crate::catalog::Compiled;
use crate::journal::{Began, Defined, LimitKey, Origin, Writer};
use crate::model::{Error, ErrorKind, FileValue, Result, check_labels};
use crate::plan::Graph;
use crate::report::labels;
use crate::state::State;
use crate::store::{Commit, NewExecution};

/// An execution to create.
pub(crate) struct Launch {
    pub id: String,
    pub compiled: Compiled,
    pub input: Option<Json>,
    pub began: Began,
    pub defined: Defined,
}

/// An execution that is stored, and that nobody drives yet.
pub(super) struct Created {
    state: State,
    /// `None` if a worker may have claimed it already.
    lease: Option<Lease>,
    dispatch: Dispatch,
}

impl Launch {
    /// The state in which it starts, once its input is checked.
    pub fn first_state(self, clock: Millis, budget: &Budget) -> Result<State> {
        let input = checked_input(&self.compiled.plan.0, self.input.unwrap_or_else(|| Json::of(&Map::new())), budget)?;
        let began = Began { has_files: FileValue::is_in(&input), ..self.began };
        let origin = Origin::new(&self.id, &digest::random_id(), clock, began, input);
        let mut state = State::new(origin.into(), self.compiled.into_program(self.defined).into(), vec![1]);
        let labels = state.labels().into_iter().chain(state.origin.began.labels.clone()).collect();
        check_labels(&labels)?;
        Arc::make_mut(&mut state.origin).began.labels = labels;
        state.execution_limit_key().map(|_| state)
    }
}

impl Runtime {
    pub(crate) async fn launch(&self, launch: Launch, initiator: Initiator) -> Result<Handle> {
        self.create(launch.first_state(time::now(), &self.process.budget)?, initiator).await
    }

    pub(crate) async fn create(&self, state: State, initiator: Initiator) -> Result<Handle> {
        let is_held =
            state.graph().limit.is_some() || state.origin.began.parent.as_ref().is_some_and(|parent| parent.detached);
        let (new, dispatch) = self.new_execution(&state, initiator, is_held).await?;
        // After a lost reply, a step that was never called would count as cut off.
        if starts_alone(&state) && !dispatch.is_queued && !self.store.checkpoints().loses_replies() {
            let session = self.new_session(Lease::of_unstored(self, new), state, None, Past::None);
            return self.drive(session, dispatch.permit).once_stored().await;
        }
        self.start_created(self.store_new(state, new, dispatch).await?, initiator).await
    }

    /// No worker can claim it before it is started.
    pub(super) async fn store_held(&self, state: State, initiator: Initiator) -> Result<Created> {
        let (new, dispatch) = self.new_execution(&state, initiator, true).await?;
        self.store_new(state, new, dispatch).await
    }

    /// Also stores what must be there before the execution is: the holds on its files, and the index of its labels.
    async fn new_execution(
        &self,
        state: &State,
        initiator: Initiator,
        is_held: bool,
    ) -> Result<(NewExecution, Dispatch)> {
        self.catalog().check_components(&state.origin.id, &state.program).await?;
        let mut dispatch = self.dispatch(state, None, initiator).await?;
        let (needs, is_leased) = (dispatch.needs.take(), is_held || !dispatch.is_queued);
        if dispatch.is_queued {
            self.check_room_in_queue(initiator).await?;
        }
        let (origin, mut writer) = (&state.origin, Writer::default());
        if origin.began.has_files {
            self.hold_files(&origin.id, &origin.incarnation, &[&origin.input]).await?;
        }
        labels::index(&self.store, origin).await?;
        let records = [origin.to_entry(), state.program.to_entry(1, origin.clock)]
            .iter()
            .map(|entry| writer.encode(entry))
            .collect();
        let new = NewExecution {
            key: self.store.key(&origin.id),
            incarnation: origin.incarnation.to_string(),
            workflow: state.graph().name.clone(),
            lease: if is_leased { self.lease() } else { Duration::ZERO },
            first: Commit { needs, ..commit_of(state, 0, records) },
        };
        Ok((new, dispatch))
    }

    async fn store_new(&self, state: State, new: NewExecution, dispatch: Dispatch) -> Result<Created> {
        let created = self.store.retrying(|| self.store.checkpoints().create(new.clone())).await;
        let claim = created.map_err(|fault| Error::in_execution(&state.origin.id, fault))?;
        let mut lease = (!new.lease.is_zero()).then(|| Lease::new(self, claim));
        if let Some(lease) = &mut lease
            && self.outlives_its_parent(&state.origin).await?
        {
            return Err(lease.discard().await);
        }
        Ok(Created { state, lease, dispatch })
    }

    /// Whether a child that nobody waits for was created after its parent was removed. Its creator had then stalled, and
    /// another may have run the same child. Only the creator can tell, since later the parent may well be gone.
    async fn outlives_its_parent(&self, child: &Origin) -> Result<bool> {
        let Some(parent) = child.began.parent.as_ref().filter(|parent| parent.detached) else { return Ok(false) };
        // After a stall that came later, the parent's next owner may have counted on this very child.
        Ok(self.find_parent(parent).await?.is_none()
            && time::between(self.store.entry(&child.id).await?.created_at, time::now()) < self.lease() / 2)
    }

    pub(super) async fn start_created(
        &self,
        Created { state, lease, dispatch }: Created,
        initiator: Initiator,
    ) -> Result<Handle> {
        match lease {
            Some(lease) if !dispatch.is_queued => {
                return Ok(self.drive(self.new_session(lease, state, None, Past::None), dispatch.permit));
            }
            Some(mut lease) => {
                // Workers claim in no fixed order, so it takes its turn at the limit now. Without that it takes it then.
                if let Some((limit, key)) =
                    state.graph().limit.as_ref().filter(|limit| !limit.skips).zip(state.execution_limit_key()?)
                {
                    let _ = Claimant::of(&state, lease.token())
                        .at(self, &LimitKey::Executions(key))
                        .join(limit.capacity, 1)
                        .await;
                }
                lease.abandon().await;
            }
            None => {}
        }
        self.queued(&state, dispatch.is_remote, initiator).await
    }
}

/// Whether its first turn needs nothing of the store. Limits and functions ask it before they commit, and a child or a run that
/// starts once must look whether it [came too late](Runtime::is_obsolete). A node waits for an event only in a later turn.
fn starts_alone(state: &State) -> bool {
    let (began, graph) = (&state.origin.began, state.graph());
    began.parent.is_none()
        && began.tombstone_id(&state.origin.id).is_none()
        && !graph.has_limits
        && !graph.has_functions
}

pub(super) fn with_defaults(graph: &Graph, input: Json) -> Json {
    graph.input_schema.iter().fold(input, |input, (schema, _)| schema::with_defaults(schema, &input))
}

/// The input with its defaults filled in, if it fits the workflow's schema and the limits.
pub(super) fn checked_input(graph: &Graph, input: Json, budget: &Budget) -> Result<Json> {
    let too_large = |problem| {
        Error::new(
            ErrorKind::LimitExceeded,
            format!("the input {problem}"),
            "pass a path or a URL, and read the data in a step",
        )
    };
    let input = with_defaults(graph, input).within_limits().map_err(too_large)?;
    let Some((_, schema)) = &graph.input_schema else { return Ok(input) };
    let checked = budget.with_tree(&input, |input| schema.check(&input));
    let checked =
        checked.map_err(|problem| too_large(problem).or("or remove the `input_schema`, or raise `memory_budget`"))?;
    checked.map(|()| input).map_err(|problem| {
        let message = format!("the input does not fit the `input_schema` of `{}`: {problem}", graph.name);
        Error::new(ErrorKind::Invalid, message, "correct the input; nothing has run")
    })
}

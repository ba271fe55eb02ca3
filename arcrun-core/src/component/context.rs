//! What a component knows about the step that it runs for.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::{Definition, StepHost};
use crate::base::budget::{self, Account};
use crate::base::cores::CoreTurn;
use crate::base::json::Json;
use crate::base::time::{self, Millis};
use crate::base::{limits, text};
use crate::credentials::{Credential, Masks};
use crate::documents::Documents;
use crate::files::Files;
use crate::model::{Author, Result, Skill, StepError, StepPath, TraceParent, Usage, Warning, step_key};

/// The tree of so short a text is covered by what every call counts as.
const UNCOUNTED_BYTES: usize = 256;

/// The step that a call belongs to. Cheap to clone.
#[derive(Clone)]
pub struct StepContext(Arc<Inner>);

struct Inner {
    host: Arc<dyn StepHost>,
    identity: StepIdentity,
    trust: Mutex<Author>,
    masks: Mutex<Masks>,
    /// The credentials in its parameters.
    carried: Mutex<Vec<Credential>>,
    cancellation: CancellationToken,
    notes: Mutex<Vec<String>>,
    warnings: Mutex<Vec<Warning>>,
    usage: Mutex<Usage>,
    is_outcome_unknown: AtomicBool,
    core_turn: Mutex<Option<CoreTurn>>,
    holds_up_others: AtomicBool,
}

#[derive(Clone)]
pub(crate) struct StepIdentity {
    pub execution_id: Arc<str>,
    pub incarnation: Arc<str>,
    pub folder: Arc<Path>,
    pub component: Arc<str>,
    pub path: StepPath,
    pub attempt: u32,
    /// The number of its idempotency key.
    pub key: u64,
    pub follows_unknown_outcome: bool,
    pub started_at: Millis,
    pub timeout: Option<Duration>,
    pub started_by: Author,
    /// The client that started the execution.
    pub client: Arc<str>,
    pub scheduled_at: Option<Millis>,
    pub trace_parent: Option<TraceParent>,
    /// The lesser of its workflow's and its component's.
    pub trust: Author,
    /// The parameters that are written, and whose templates have no value.
    pub left_out: Vec<String>,
    pub needed_keys: Arc<BTreeSet<String>>,
    /// Those of its execution, to which it adds its own.
    pub used_secrets: Arc<Mutex<Masks>>,
    /// Where the memory of its call is counted.
    pub memory: Account,
    pub live_notes: Option<LiveNotes>,
}

/// Takes the notes of a step that is still running to its driver.
pub(crate) type LiveNotes = UnboundedSender<(StepPath, Vec<String>)>;

impl StepContext {
    pub(crate) fn new(host: Arc<dyn StepHost>, identity: StepIdentity, cancellation: CancellationToken) -> Self {
        let (masks, carried, notes, warnings, is_outcome_unknown, core_turn, holds_up_others) = Default::default();
        Self(Arc::new(Inner {
            host,
            trust: identity.trust.into(),
            usage: Mutex::default(),
            identity,
            masks,
            carried,
            cancellation,
            notes,
            warnings,
            is_outcome_unknown,
            core_turn,
            holds_up_others,
        }))
    }

    /// The id of the execution.
    pub fn execution_id(&self) -> &str {
        &self.0.identity.execution_id
    }

    /// The node's name and item indices, as in `post[3]`.
    pub fn path(&self) -> String {
        self.0.identity.path.to_string()
    }

    /// The node's `component`, as the workflow writes it.
    pub fn component(&self) -> &str {
        &self.0.identity.component
    }

    /// Which attempt of `policy.retry` this is, from 1. A repeat after a crash keeps its number.
    pub fn attempt(&self) -> u32 {
        self.0.identity.attempt
    }

    /// The same across crashes and automatic retries of this step, and different for any other step. A [retry](crate::Engine::retry)
    /// keeps it too, if an [outcome was unknown](StepError::outcome_unknown).
    ///
    /// Pass it to whatever the step changes, so that a repeat after a crash has no second effect.
    pub fn idempotency_key(&self) -> String {
        step_key(&self.0.identity.incarnation, self.0.identity.key)
    }

    /// Whether an earlier call under the same [key](Self::idempotency_key) may have had its effect, or may still be in progress.
    pub fn follows_unknown_outcome(&self) -> bool {
        self.0.identity.follows_unknown_outcome
    }

    /// Makes any failure of this attempt an [unknown outcome](StepError::outcome_unknown). For code below the component, such as a client.
    #[doc(hidden)]
    pub fn mark_outcome_unknown(&self) {
        self.0.is_outcome_unknown.store(true, Relaxed);
    }

    pub(crate) fn is_outcome_unknown(&self) -> bool {
        self.0.is_outcome_unknown.load(Relaxed)
    }

    /// When this attempt started. Prefer it to the system clock: in a test of a workflow, time is virtual.
    pub fn started_at(&self) -> SystemTime {
        time::system_time(self.0.identity.started_at)
    }

    /// The tick of a schedule that started the execution, if one did.
    pub fn scheduled_at(&self) -> Option<SystemTime> {
        self.0.identity.scheduled_at.map(time::system_time)
    }

    /// The header `traceparent` for a request that the step makes, if the execution is part of a trace.
    pub fn traceparent(&self) -> Option<String> {
        self.0.identity.trace_parent.map(|parent| parent.to_string())
    }

    /// Where a service can post the result of a [pending](crate::Output::pending) task of this execution, with no key.
    ///
    /// `None` unless the engine has a [public URL](crate::EngineBuilder::public_url).
    pub fn callback_url(&self) -> Option<String> {
        self.host().callback_url(self.execution_id(), &self.0.identity.incarnation)
    }

    /// Adds the tokens that a call of a language model took to the execution's [`usage`](crate::Execution::usage).
    #[doc(hidden)]
    pub fn count_tokens(&self, input: u64, output: u64) {
        *self.0.usage.lock() += Usage::new(input, output);
    }

    pub(crate) fn usage(&self) -> Usage {
        *self.0.usage.lock()
    }

    /// Sends an event, under the step's key unless it has an id of its own.
    #[doc(hidden)]
    pub async fn send_event(&self, name: String, data: Option<Json>, id: Option<String>) -> Result<Json> {
        self.host().send_event(name, data, id.unwrap_or_else(|| self.idempotency_key())).await
    }

    /// Stores a skill that a person has yet to approve.
    #[doc(hidden)]
    pub async fn draft_skill(&self, skill: Skill) -> Result<Skill> {
        self.host().draft_skill(skill, &self.0.identity.client).await
    }

    /// The node's `policy.timeout`, which the engine enforces. A component's own default should give way to it.
    pub fn timeout(&self) -> Option<Duration> {
        self.0.identity.timeout
    }

    /// The folder that the execution started in, for relative paths.
    pub fn folder(&self) -> &Path {
        &self.0.identity.folder
    }

    /// Whether nobody waits for this attempt any more. For work on other threads, which dropping cannot stop.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancellation.is_cancelled()
    }

    /// Completes once [`is_cancelled`](Self::is_cancelled) is true.
    pub async fn cancelled(&self) {
        self.0.cancellation.cancelled().await;
    }

    /// Waits until the [memory budget](crate::EngineBuilder::memory_budget) has this many bytes more for the call.
    #[doc(hidden)]
    pub async fn reserve(&self, bytes: usize) -> Result<(), StepError> {
        // The holder of the memory that it waits for may itself be waiting for a core.
        self.give_back_core();
        let memory = &self.0.identity.memory;
        let reserved = match self.0.holds_up_others.load(Relaxed) {
            true => memory.check(bytes).map(|()| memory.set(memory.bytes() + bytes)),
            false => memory.reserve(bytes).await,
        };
        reserved.map_err(|problem| StepError::new(format!("the step {problem}; {}", budget::ADVICE)).permanent())
    }

    /// Runs work under a lock that other calls wait for. They may hold the memory, so this work takes its own at once.
    #[doc(hidden)]
    pub async fn holding_up_others<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.holds_up_others.store(true, Relaxed);
        let done = work.await;
        self.0.holds_up_others.store(false, Relaxed);
        done
    }

    /// The tree of a value, once there is room for it and for a copy. It warns of an integer that the tree rounds.
    #[doc(hidden)]
    pub async fn parse(&self, value: &Json) -> Result<Value, StepError> {
        if value.text().len() > UNCOUNTED_BYTES {
            self.reserve(2 * value.parsed_size()).await?;
        }
        if let Some(digits) = value.rounded_in_a_tree() {
            let (digits, component) = (text::cut(digits, 50), self.component());
            let fix = "if every digit counts, pass it as text, with the filter `| json`";
            self.warn(Warning::NUMBER_ROUNDED, &format!("`{component}` rounds {digits}, which is past 64 bits; {fix}"));
        }
        Ok(value.to_value())
    }

    /// Waits for the step's turn to keep a core busy, which lasts until the call ends or reserves memory.
    #[doc(hidden)]
    pub async fn take_core(&self) {
        if self.0.core_turn.lock().is_none() {
            let turn = self.host().core_turn().await;
            *self.0.core_turn.lock() = Some(turn);
        }
    }

    /// A clone of the context may outlive the call, so the call's end has to give the turn back.
    pub(crate) fn give_back_core(&self) {
        self.0.core_turn.lock().take();
    }

    /// Adds a line to the step's row in the trace. The first 100 lines of an attempt are kept.
    pub fn note(&self, line: &str) {
        let mut notes = self.0.notes.lock();
        if notes.len() < limits::NOTES {
            notes.push(text::cut(&self.masks().message(line), limits::MESSAGE_CHARS));
        }
    }

    /// Shows these lines in the step's row at once, until later ones or its notes replace them. Each call costs a record.
    #[doc(hidden)]
    pub fn show(&self, lines: &[String]) {
        if let Some(driver) = &self.0.identity.live_notes {
            let _ = driver
                .send((self.0.identity.path.clone(), lines.iter().map(|line| self.masks().message(line)).collect()));
        }
    }

    /// Text with the step's credentials masked. For text that will be cut, after which they could not be found.
    #[doc(hidden)]
    pub fn masked(&self, text: &str) -> String {
        self.masks().text(text).into()
    }

    /// Fails unless the operator allows this program, and a person wrote the workflow.
    #[doc(hidden)]
    pub fn check_program(&self, name: &str) -> Result<()> {
        self.host().registry().check_program(name, self.trust())
    }

    /// Says that the step's result is not quite what was sent or meant. The execution lists it among its warnings.
    #[doc(hidden)]
    pub fn warn(&self, code: &str, message: &str) {
        let mut warnings = self.0.warnings.lock();
        if warnings.iter().all(|warning| warning.code != code) {
            self.note(&format!("{code}: {message}"));
            let message = text::cut(&self.masks().message(message), limits::MESSAGE_CHARS);
            warnings.push(Warning::new(code, format!("`{}`: {message}", self.path())));
        }
    }

    /// The keys of its output that the workflow cannot do without: a condition reads them, or a template with no default.
    #[doc(hidden)]
    pub fn needed_keys(&self) -> &BTreeSet<String> {
        &self.0.identity.needed_keys
    }

    /// Whether `text` holds the value of a credential, and so must not follow a redirect to another host.
    pub fn holds_credential(&self, text: &str) -> bool {
        self.masks().text(text) != text
    }

    /// Fails unless every credential in the step's parameters may go to this host. See [`Contract::checking_hosts`].
    ///
    /// [`Contract::checking_hosts`]: crate::Contract::checking_hosts
    pub fn check_host(&self, host: &str, port: u16) -> Result<(), StepError> {
        self.0.carried.lock().iter().try_for_each(|credential| credential.check_host(host, port))
    }

    /// Fails if the step's parameters hold a credential. For a component that would store it, or cut it up.
    pub fn refuse_credentials(&self) -> Result<(), StepError> {
        self.0.carried.lock().first().map_or(Ok(()), |credential| {
            let (name, component) = (credential.name(), self.component());
            Err(StepError::new(format!(
                "`{component}` would not keep the credential `{name}` secret; remove it from this node"
            ))
            .permanent())
        })
    }

    /// Fails if an agent's step has a credential in any parameter but `own`. It could read it back, or send it to anyone.
    #[doc(hidden)]
    pub fn keep_credentials_in(&self, own: &str, parameters: &Json) -> Result<(), StepError> {
        if self.trust() == Author::Person {
            return Ok(());
        }
        let carried = self.0.carried.lock();
        for (name, value) in parameters.members().filter(|(name, _)| name != own) {
            let is_held = |credential: &&Credential| {
                value.to_string().contains(Json::of(credential.expose()).to_string().trim_matches('"'))
            };
            if let Some(credential) = carried.iter().find(is_held) {
                return Err(
                    credential.refusal(&format!("an agent may give it only to `{own}`; remove it from `{name}`"))
                );
            }
        }
        Ok(())
    }

    /// Fails if the template of a parameter, or of a key in it, has no value. For one whose absence would mean something else.
    #[doc(hidden)]
    pub fn refuse_if_left_out(&self, name: &str) -> Result<(), StepError> {
        if let Some(name) = self.0.identity.left_out.iter().find(|path| path.split('.').next() == Some(name)) {
            return Err(StepError::new(format!(
                "the template of `{name}` has no value; correct its path, or add `| default(…)`"
            ))
            .permanent());
        }
        Ok(())
    }

    /// A credential that the component itself needs, if it is set. [Check the host](Credential::check_host) before sending it.
    pub async fn credential(&self, name: &str) -> Result<Option<Credential>, StepError> {
        self.masked_credential(name).await?.map(|credential| self.entrust(credential)).transpose()
    }

    /// Like [`credential`](Self::credential), for a component that only signs in with it to
    /// [its service](crate::EngineBuilder::service_credential), in a way that a person chose.
    ///
    /// An agent's work gets one that is not bound to hosts only this way, and then bound to those of the service.
    pub async fn sign_in_credential(&self, name: &str) -> Result<Option<Credential>, StepError> {
        let Some(mut credential) = self.masked_credential(name).await? else { return Ok(None) };
        if self.trust() == Author::Agent {
            credential = self.host().vault().bind_to_its_service(credential);
        }
        self.entrust(credential).map(Some)
    }

    /// The value that a service last gave in place of this credential's, or else its own.
    #[doc(hidden)]
    pub async fn latest_value(&self, credential: &Credential) -> Result<String> {
        let latest = self.host().vault().latest(self.host().store().namespace(), credential).await;
        latest.inspect(|value| self.mask(credential.name(), value))
    }

    /// Stores a value that a service gave in place of this credential's, such as a new refresh token.
    #[doc(hidden)]
    pub async fn rotate(&self, credential: &Credential, value: &str) -> Result<()> {
        self.host().vault().rotate(self.host().store().namespace(), credential, value).await
    }

    /// A credential that the operator's own settings name, so it is given whoever wrote the workflow.
    #[doc(hidden)]
    pub async fn masked_credential(&self, name: &str) -> Result<Option<Credential>, StepError> {
        let found = self.host().vault().find(self.host().store(), name);
        Ok(found.await?.inspect(|credential| self.mask(name, credential.expose())))
    }

    /// The failure for a credential that is not set, which says how to set it.
    pub fn missing_credential(&self, name: &str) -> StepError {
        self.host().vault().missing(name)
    }

    /// Masks a secret that was made from the credential `name`, such as an access token, in all that the step gives.
    pub fn mask(&self, name: &str, secret: &str) {
        self.masks().add(name, secret);
        self.0.identity.used_secrets.lock().add(name, secret);
    }

    /// Who started the execution.
    pub fn started_by(&self) -> Author {
        self.0.identity.started_by
    }

    /// Whose [trust](Author) the step has by now.
    #[doc(hidden)]
    pub fn trust(&self) -> Author {
        *self.0.trust.lock()
    }

    /// The latest definition that was published under an id, for a component that builds on another.
    ///
    /// If an agent wrote it, the step has an agent's trust from here on, for the credentials in its parameters too.
    #[doc(hidden)]
    pub async fn build_on(&self, id: &str) -> Result<Option<Definition>, StepError> {
        let definition = self.host().definition(id).await?;
        if definition.as_ref().is_some_and(|definition| definition.author == Author::Agent) {
            *self.0.trust.lock() = Author::Agent;
            for credential in &mut *self.0.carried.lock() {
                *credential = self.entrust(credential.clone())?;
            }
        }
        Ok(definition)
    }

    /// The documents of the execution's namespace.
    pub fn documents(&self) -> Documents {
        self.host().documents()
    }

    /// The files of the execution's namespace. A new file is refused if it holds a credential that the step has had so far.
    pub fn files(&self) -> Files {
        self.host().files().refusing(self.masks().clone())
    }

    pub(crate) fn host(&self) -> &dyn StepHost {
        &*self.0.host
    }

    pub(crate) fn entrust(&self, credential: Credential) -> Result<Credential, StepError> {
        credential.entrusted_to(self.trust())
    }

    pub(crate) fn carry(&self, credential: Credential) {
        self.0.carried.lock().push(credential);
    }

    pub(crate) fn masks(&self) -> MutexGuard<'_, Masks> {
        self.0.masks.lock()
    }

    pub(crate) fn take_warnings(&self) -> Vec<Warning> {
        std::mem::take(&mut self.0.warnings.lock())
    }

    pub(crate) fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.0.notes.lock())
    }
}

impl std::fmt::Debug for StepContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StepContext")
            .field("execution_id", &self.execution_id())
            .field("path", &self.path())
            .finish_non_exhaustive()
    }
}

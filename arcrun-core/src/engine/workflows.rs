//! Checking, testing and storing workflows.

use super::Engine;
use crate::base::json::Json;
use crate::catalog::{Pushed, StoredWorkflow, Workflow, WorkflowRow};
use crate::dry_run::{self, TestResult};
use crate::model::{Listing, Page, Result};
use crate::plan::Plan;
use crate::report::Diff;
use crate::runtime::Run;
use crate::services::{ScheduleRow, schedules};

impl Engine {
    /// Checks a workflow. The error's [`diagnostics`](crate::Error::diagnostics) hold every problem.
    pub async fn compile(&self, workflow: impl Into<Workflow>) -> Result<Plan> {
        self.catalog().compile(&workflow.into()).await
    }

    /// Checks a run's workflow as the run would, [`unattended`](Run::unattended) included. Only telemetry is stored.
    pub async fn validate(&self, run: &Run) -> Result<Plan> {
        Ok(self.catalog().validate(&run.workflow, run.unattended, &self.caller).await?.plan)
    }

    /// Runs the tests of a workflow, given as the text of a `tests.yaml`. They write nothing and send nothing.
    pub async fn test(&self, workflow: impl Into<Workflow>, tests: &str) -> Result<Vec<TestResult>> {
        dry_run::test(&self.runtime, &workflow.into(), tests, &self.caller).await
    }

    /// Runs one [test](Self::test), and leaves the checking to its caller. The `real` components are called if they have no mock.
    #[doc(hidden)]
    pub async fn simulate(
        &self,
        workflow: impl Into<Workflow>,
        test: &Json,
        real: Vec<String>,
    ) -> Result<dry_run::Simulated> {
        dry_run::simulate_test(&self.runtime, &workflow.into(), test, real, &self.caller).await
    }

    /// Checks a workflow and stores it under its name, as a new version if its text has changed.
    ///
    /// A person who pushes an agent's text makes a new version too, which has a person's trust.
    pub async fn push(&self, yaml: &str) -> Result<Pushed> {
        self.catalog().push(yaml, &self.caller).await
    }

    /// Fails as [`push`](Self::push) would for this text, and stores no workflow. For pushing several, or none of them.
    #[doc(hidden)]
    pub async fn check_push(&self, yaml: &str) -> Result<()> {
        self.catalog().check_push(yaml, &self.caller).await
    }

    /// What pushing this workflow would change.
    pub async fn diff(&self, yaml: &str) -> Result<Diff> {
        self.catalog().diff(yaml).await
    }

    /// The latest version of each stored workflow, in the order of their first pushes.
    pub async fn workflows(&self, page: Page) -> Result<Listing<WorkflowRow>> {
        self.catalog().workflows(page).await
    }

    /// The latest version of a stored workflow.
    pub async fn workflow(&self, name: &str) -> Result<StoredWorkflow> {
        match self.caller.only_reads {
            // Its webhook's path would start it.
            true => self.catalog().required(name).await,
            false => self.catalog().workflow(name).await,
        }
    }

    /// An earlier version of a stored workflow.
    pub async fn workflow_version(&self, name: &str, version: u64) -> Result<StoredWorkflow> {
        self.catalog().workflow_version(name, version).await
    }

    /// The versions of a stored workflow, newest first.
    pub async fn workflow_history(&self, name: &str, page: Page) -> Result<Listing<WorkflowRow>> {
        self.catalog().versions(name, page).await
    }

    /// How one version of a stored workflow differs from another.
    pub async fn diff_versions(&self, name: &str, from: u64, to: u64) -> Result<Diff> {
        self.catalog().diff_versions(name, from, to).await
    }

    /// [Pushes](Self::push) the text of an earlier version again. The new version has this caller's trust.
    pub async fn rollback(&self, name: &str, version: u64) -> Result<Pushed> {
        self.catalog().rollback(name, version, &self.caller).await
    }

    /// The schedules of the stored workflows.
    pub async fn schedules(&self) -> Result<Vec<ScheduleRow>> {
        schedules::list(&self.runtime).await
    }

    /// Keeps a stored workflow's schedule from firing, through later pushes too. It gives the schedule as it is then.
    pub async fn pause_schedule(&self, name: &str) -> Result<Vec<ScheduleRow>> {
        schedules::set_paused(&self.runtime, name, true, self.caller.author).await
    }

    /// Lets a paused schedule fire from now on, and catches no tick up. An agent cannot resume one that a person paused.
    pub async fn resume_schedule(&self, name: &str) -> Result<Vec<ScheduleRow>> {
        schedules::set_paused(&self.runtime, name, false, self.caller.author).await
    }

    /// Removes every version of a stored workflow. Its executions keep their own copy.
    pub async fn delete_workflow(&self, name: &str) -> Result<()> {
        self.catalog().delete_workflow(name).await
    }
}

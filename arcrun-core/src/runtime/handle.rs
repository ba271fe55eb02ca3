//! A hold on an execution that is under way.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::watch;

use super::Runtime;
use crate::model::{Diagnostic, Progress, Result, Warning};
use crate::plan::Plan;
use crate::report::{Execution, Report};

/// An execution that an engine has started or resumed. Await it, or follow its progress. Dropping it stops nothing.
pub struct Handle {
    id: String,
    plan: Option<Plan>,
    warnings: Vec<Warning>,
    progress: Option<watch::Receiver<Progress>>,
    // In a mutex only to make the handle `Sync`.
    outcome: parking_lot::Mutex<BoxFuture<'static, Result<Report>>>,
    /// Reads what a report leaves out. Every handle that leaves the engine has one.
    runtime: Option<Runtime>,
}

impl Handle {
    pub(crate) fn new(
        id: &str,
        progress: Option<watch::Receiver<Progress>>,
        outcome: impl Future<Output = Result<Report>> + Send + 'static,
    ) -> Self {
        Self {
            id: id.into(),
            plan: None,
            warnings: Vec::new(),
            progress,
            outcome: outcome.boxed().into(),
            runtime: None,
        }
    }

    /// For an execution that this call does not drive.
    pub(crate) fn ready(report: Report) -> Self {
        Self::new(&report.execution_id.clone(), None, async { Ok(report) })
    }

    /// Waits for the driver's first commit, or gives the error that kept it from one.
    pub(crate) async fn once_stored(self) -> Result<Self> {
        if let Some(mut progress) = self.progress.clone()
            && progress.changed().await.is_err()
        {
            return self.report().await.map(Self::ready);
        }
        Ok(self)
    }

    pub(crate) fn for_caller(self, runtime: &Runtime) -> Self {
        Self { runtime: Some(runtime.clone()), ..self }
    }

    /// The execution's id, which is stored by now.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The compiler's warnings, if this request brought a new definition.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        self.plan.as_ref().map_or(&[], Plan::diagnostics)
    }

    /// The warnings about this request, such as `started_afresh`. [`wait`](Self::wait) gives them with the execution too.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The progress after the next commit, or `None` once the execution has ended or paused, or if a worker or a parent drives it.
    ///
    /// A slow reader skips ahead.
    pub async fn progress(&mut self) -> Option<Progress> {
        let progress = self.progress.as_mut()?;
        progress.changed().await.ok()?;
        Some(*progress.borrow_and_update())
    }

    /// Waits until the execution ends or pauses, or the engine shuts down.
    pub async fn wait(self) -> Result<Execution> {
        self.await
    }

    /// Like [`wait`](Self::wait), at a cost that no large output and no number of pauses can raise.
    #[doc(hidden)]
    pub async fn report(self) -> Result<Report> {
        self.outcome.into_inner().await
    }

    pub(crate) fn then<F>(self, finish: impl FnOnce(Report) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Report>> + Send,
    {
        let outcome = self.outcome.into_inner();
        Self {
            plan: self.plan,
            warnings: self.warnings,
            ..Self::new(&self.id, self.progress, async { finish(outcome.await?).await })
        }
    }

    pub(crate) fn compiled_as(self, plan: Plan) -> Self {
        Self { plan: Some(plan), ..self }
    }

    /// Reports another execution's id, for a child that is driven through its parent. The progress would be the parent's.
    pub(crate) fn named(self, id: &str) -> Self {
        Self { id: id.into(), progress: None, ..self }
    }

    /// Adds warnings about this call, which are not stored with the execution.
    pub(crate) fn warn(mut self, warnings: Vec<Warning>) -> Self {
        self.warnings.extend(warnings.clone());
        self.then(|mut report| async {
            report.execution.warnings.extend(warnings);
            Ok(report)
        })
    }
}

impl IntoFuture for Handle {
    type Output = Result<Execution>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(mut self) -> Self::IntoFuture {
        Box::pin(async move {
            match (self.runtime.take(), self.report().await?) {
                (Some(runtime), report) => runtime.reports().complete(report).await,
                (None, report) => Ok(Execution { output: report.output.to_value(), ..report.execution }),
            }
        })
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Handle").field("id", &self.id).finish_non_exhaustive()
    }
}

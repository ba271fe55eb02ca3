//! What telemetry hears of pushes, and of workflows that were refused.

use super::source::Given;
use super::{Catalog, Pushed, Workflow};
use crate::base::text;
use crate::base::time::{self, Millis};
use crate::model::{Caller, Error, Result};
use crate::telemetry::TelemetryEvent;
use crate::yaml::{self, Findings};

impl Catalog<'_> {
    pub(super) fn record_push(&self, yaml: &str, pushed: Result<&Pushed, &Error>, began: Millis, caller: &Caller) {
        let (name, duration) = (pushed.is_err().then(|| name_in(yaml)).flatten(), time::between(began, time::now()));
        let event = TelemetryEvent { workflow: name.as_deref(), duration, ..TelemetryEvent::default() };
        self.telemetry.record(
            self.store.namespace(),
            &caller.client_info,
            match pushed {
                Ok(pushed) => TelemetryEvent { event_type: "deploy_success", workflow: Some(&pushed.name), ..event },
                Err(error) => TelemetryEvent { event_type: "deploy_fail", error: Some(error.kind()), ..event },
            },
        );
    }

    pub(super) fn record_invalid(&self, workflow: &Workflow, error: &Error, began: Millis, caller: &Caller) {
        if !error.diagnostics().is_empty() {
            let name = match &workflow.0 {
                Given::Yaml(yaml) => name_in(yaml),
                Given::Plan(plan) => Some(plan.name().into()),
                Given::Stored(stored) => Some(stored.name.clone()),
                Given::Name(name) | Given::Function(name) => Some(name.clone()),
            };
            let (error, duration) = (Some(error.kind()), time::between(began, time::now()));
            self.telemetry.record(
                self.store.namespace(),
                &caller.client_info,
                TelemetryEvent {
                    event_type: "validation_error",
                    workflow: name.as_deref(),
                    component: None,
                    error,
                    duration,
                },
            );
        }
    }
}

/// The name of a workflow that was refused, if that much of it is right.
fn name_in(yaml: &str) -> Option<String> {
    let document = yaml::load(yaml, &mut Findings::default())?;
    document["name"].as_str().filter(|name| text::is_name(name)).map(|name| text::cut(name, 100))
}

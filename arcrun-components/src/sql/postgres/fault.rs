//! What can go wrong in a query, and whether to try it again.

use arcrun_core::StepError;
use tokio_postgres::Error;

use crate::support::refuse;

pub(super) enum Fault {
    /// With where in `rows` it happened.
    Server(Error, String),
    Step(StepError),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Server(error, String::new())
    }
}

impl From<StepError> for Fault {
    fn from(error: StepError) -> Self {
        Self::Step(error)
    }
}

pub(super) fn failure(fault: Fault) -> StepError {
    let (error, place) = match fault {
        Fault::Server(error, place) => (error, place),
        Fault::Step(error) => return error,
    };
    let Some(refusal) = error.as_db_error() else {
        let cause = StepError::from(error);
        let message = format!("the connection to PostgreSQL broke: {cause}; retry, which is safe with `once: true`");
        return StepError::new(message).outcome_unknown();
    };
    let (code, cause) = (refusal.code().code(), refusal.message());
    let said = |fix: &str| format!("PostgreSQL refused the query{place}: {cause} ({code}); {fix}");
    // By the class of the SQLSTATE: a broken connection, a shutdown, a deadlock, a lack of resources, a lock.
    let failed = match code.get(..2) {
        Some("08" | "57" | "58") => StepError::new(said("retry, which is safe with `once: true`")).outcome_unknown(),
        Some("40" | "53") => StepError::new(said("nothing was written, so retry")),
        _ if code == "55P03" => StepError::new(said("nothing was written, so retry")),
        _ => refuse(said(refusal.hint().unwrap_or("correct the query or its values"))),
    };
    refusal.detail().into_iter().fold(failed, StepError::with_detail)
}

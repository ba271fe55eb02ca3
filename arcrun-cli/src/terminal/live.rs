//! A progress line that is redrawn while an execution runs.

use std::time::Duration;

use arcrun_core::internal::Report;
use arcrun_core::{Handle, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const REDRAW: Duration = Duration::from_millis(80);

/// Waits for an execution. The line is drawn only if `is_shown` and stderr is a terminal.
pub async fn follow(mut handle: Handle, is_shown: bool) -> Result<Report> {
    let bar = ProgressBar::with_draw_target(
        Some(100),
        if is_shown { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() },
    );
    if bar.is_hidden() {
        return handle.report().await;
    }
    let style = ProgressStyle::with_template("{spinner} {bar:24} {pos:>3}% {elapsed:>4}  {wide_msg}");
    let bar =
        bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(REDRAW);
    while let Some(progress) = handle.progress().await {
        bar.set_message(progress.to_string());
        bar.set_position(progress.percent.into());
    }
    handle.report().await
}

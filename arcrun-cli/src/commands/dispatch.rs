//! Makes the engine that a command needs, and calls the command.

use std::time::Duration;

use arcrun_components::Settings;
use arcrun_core::internal::IfGiven;
use arcrun_core::{Batch, ExecutionFilter};

use super::context::{Cli, Outcome};
use super::{catalog, content, operating, servers};
use crate::arguments::{
    AnyCommand, Command, ComponentCommand, CredentialCommand, EventCommand, FileCommand, Filter, Global, KeyCommand,
    RecipeCommand, RetryArguments, ScheduleCommand, Which,
};
use crate::config::Config;
use crate::output::Printer;
use crate::wiring::{self, BuiltEngine, StoreUse};

/// A locked store must not hold up a command that has done its work.
const TELEMETRY_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn run(command: AnyCommand, global: &Global, printer: &Printer) -> Outcome {
    let config = Config::load(global)?;
    match command {
        AnyCommand::Once(command) => once(command, &config, printer).await,
        AnyCommand::Server(command) => servers::run(command, config, printer).await,
        AnyCommand::Copy { to } => operating::copy(&config, &to).await,
        AnyCommand::Ui { listen, no_open } => servers::console(&listen, !no_open, &config, printer).await,
    }
}

async fn once(command: Command, config: &Config, printer: &Printer) -> Outcome {
    let store_use = match command {
        Command::Completions { .. } | Command::Examples { .. } | Command::Init { .. } => StoreUse::None,
        Command::Run(_)
        | Command::Push { .. }
        | Command::Event(_)
        | Command::Component(ComponentCommand::Add { .. })
        | Command::Recipe(RecipeCommand::Add { .. })
        | Command::File(FileCommand::Put { .. })
        | Command::Key(KeyCommand::Create { .. })
        | Command::Credential(CredentialCommand::Set { .. }) => StoreUse::Needed,
        _ => StoreUse::IfItExists,
    };
    let BuiltEngine { engine, warnings, is_durable, .. } =
        wiring::build_engine(config, store_use, Settings::personal()).await?;
    let warnings =
        warnings.into_iter().filter(|_| store_use == StoreUse::Needed).map(|warning| format!("warning: {warning}"));
    let warnings: Vec<_> =
        warnings.inspect(|warning| printer.note(warning)).filter(|_| printer.is_json).map(Into::into).collect();
    let cli = Cli { engine, is_durable, printer };
    let outcome = dispatch(&cli, command).await;
    let _ = tokio::time::timeout(TELEMETRY_TIMEOUT, cli.engine.store_telemetry()).await;
    // No later command can find what a store in memory held.
    let outcome = outcome.map(|response| if is_durable { response } else { response.without_later_commands() });
    Ok(outcome?.hinting(warnings))
}

async fn dispatch(cli: &Cli<'_>, command: Command) -> Outcome {
    match command {
        Command::Run(arguments) => cli.run(arguments).await,
        Command::Resume(arguments) => cli.resume(arguments).await,
        Command::Retry(RetryArguments { which: Which { id: None, filter, .. }, latest, dry_run, .. }) => {
            cli.retry_all(Batch::retry(filter.read()?).latest(latest).dry_run(dry_run)).await
        }
        Command::Retry(arguments) => cli.retry(arguments).await,
        Command::Cancel { which: Which { id: Some(id), .. }, no_undo, .. } => cli.cancel(&id, no_undo).await,
        Command::Cancel { which, dry_run, .. } => {
            cli.cancel_all(Batch::cancel(which.filter.read()?).dry_run(dry_run)).await
        }
        Command::Event(EventCommand::Send { name, data, id }) => cli.send_event(name, data, id).await,
        Command::Limits { paging } => cli.limits(paging).await,
        Command::Status { id } => cli.status(&id).await,
        Command::Progress { id } => cli.progress(&id).await,
        Command::Logs { id, follow, paging } => cli.logs(&id, follow, paging).await,
        Command::Trace { id, path: Some(path), .. } => cli.step(&id, &path).await,
        Command::Trace { id, path: None, history, paging } => cli.trace(&id, history, paging).await,
        Command::Executions { filter, workflow, paging } => {
            cli.executions(filter.read()?.if_given(workflow, ExecutionFilter::workflow), paging).await
        }
        Command::Prune { id: Some(id), .. } => cli.remove(&id).await,
        Command::Prune { older_than: Some(older_than), filter, dry_run: false, .. } if filter == Filter::default() => {
            cli.prune(older_than).await
        }
        Command::Prune { older_than, filter, dry_run, .. } => {
            cli.prune_all(Batch::prune(filter.read()?, older_than.unwrap_or_default()).dry_run(dry_run)).await
        }
        Command::Backup { path } => cli.back_up(&path).await,
        Command::Workers => cli.workers().await,
        Command::Schedules => cli.schedules().await,
        Command::Schedule(ScheduleCommand::Pause { name }) => cli.pause_schedule(&name).await,
        Command::Schedule(ScheduleCommand::Resume { name }) => cli.resume_schedule(&name).await,
        Command::History { name, paging } => cli.history(&name, paging.page()).await,
        Command::Rollback { name, to } => cli.rollback(&name, to).await,
        Command::Validate { file, unattended } => cli.validate(&file, unattended).await,
        Command::Push { files } => cli.push(&files).await,
        Command::Workflows { paging } => cli.workflows(paging.page()).await,
        Command::Get { name, version } => cli.get(&name, version).await,
        Command::Diff { file } => cli.diff(&file).await,
        Command::Delete { name } => cli.delete(&name).await,
        Command::Graph { workflow, execution, format } => cli.graph(workflow, execution, format).await,
        Command::Preview { target, read } => cli.preview(target, read).await,
        Command::Test { paths } => cli.test(&paths).await,
        Command::Component(ComponentCommand::List { query }) => cli.components(&query.join(" "), false).await,
        Command::Component(ComponentCommand::Show { id }) => cli.component(&id).await,
        Command::Component(ComponentCommand::Add { contract, wasm }) => cli.add_wasm(&contract, &wasm).await,
        Command::Component(ComponentCommand::Remove { id }) => cli.remove_component(&id).await,
        Command::Recipe(RecipeCommand::List) => cli.components("", true).await,
        Command::Recipe(RecipeCommand::Add { file }) => cli.add_recipe(&file).await,
        Command::Credential(CredentialCommand::Set { name, host }) => cli.set_credential(name, host).await,
        Command::Credential(CredentialCommand::List) => cli.credentials().await,
        Command::Credential(CredentialCommand::Delete { name }) => cli.delete_credential(&name).await,
        Command::File(FileCommand::Put { path }) => cli.put_file(&path).await,
        Command::File(FileCommand::Get { sha256 }) => cli.get_file(&sha256).await,
        Command::Search { query, document_type, limit } => cli.search(&query, document_type, limit).await,
        Command::Examples { query } => Ok(content::examples(&query.join(" "))),
        Command::Init { example } => content::init(&example),
        Command::Skills { slug: Some(slug), .. } => cli.skill(&slug).await,
        Command::Skills { approve: Some(slug), .. } => cli.approve_skill(&slug).await,
        Command::Skills { delete: Some(slug), .. } => cli.delete_skill(&slug).await,
        Command::Skills { .. } => cli.skills().await,
        Command::Key(KeyCommand::Create { scope, label }) => cli.create_key(scope, &label).await,
        Command::Key(KeyCommand::List) => cli.keys().await,
        Command::Key(KeyCommand::Revoke { id }) => cli.revoke_key(&id).await,
        Command::Schema => cli.schema().await,
        Command::Completions { shell } => Ok(catalog::completions(shell)),
    }
}

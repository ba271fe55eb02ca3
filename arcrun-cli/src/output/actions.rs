//! Words each next step as a command that can be pasted.

use std::borrow::Cow;

use arcrun_core::NextAction;

use crate::arguments::Global;

#[derive(Default)]
pub struct Wording {
    /// The flags that a later command needs to find the same execution and the same grants.
    flags: String,
}

impl Wording {
    pub fn new(global: &Global) -> Self {
        // A URL with an `@` in it may hold a password.
        let store = global
            .store
            .iter()
            .map(|url| ("store", if url.contains("://") && url.contains('@') { "URL".into() } else { url.clone() }));
        let flags = store
            .chain(global.namespace.iter().map(|name| ("namespace", name.clone())))
            .chain(global.config.iter().map(|path| ("config", path.display().to_string())))
            .chain(global.allow_dir.iter().map(|path| ("allow-dir", path.display().to_string())))
            .chain(global.allow_net.iter().map(|network| ("allow-net", network.to_string())));
        Self { flags: flags.map(|(flag, value)| format!(" --{flag} {}", quoted(&value))).collect() }
    }

    pub fn of(&self, action: &NextAction) -> String {
        let command = |words: &str| format!("`arcrun{} {words}`", self.flags);
        let on = |verb: &str, id: &str, options: &str| match id.starts_with('-') {
            true => command(&format!("{verb}{options} -- {}", quoted(id))),
            false => command(&format!("{verb} {}{options}", quoted(id))),
        };
        match action {
            NextAction::ListComponents => format!("list the components with {}", command("component list")),
            NextAction::ListExecutions => format!("list the executions with {}", command("executions")),
            NextAction::ListPauses(id) => self.of(&NextAction::Status(id.clone())),
            NextAction::ListWorkflows => format!(
                "list the stored workflows with {}, or store it with {}",
                command("workflows"),
                command("push FILE")
            ),
            NextAction::ListSkills => format!("list the skills with {}", command("skills")),
            NextAction::NextPage(cursor) => format!("there is more: add `--cursor {cursor}`"),
            NextAction::StartWorker => format!("start a worker with {}", command("worker")),
            NextAction::Follow(id) => {
                format!("it goes on in another process or a worker; follow it with {}", on("logs", id, " --follow"))
            }
            NextAction::ChooseStore => {
                "choose a store with `--store PATH`, `postgres://HOST/DATABASE`, `redis://HOST` or `memory:`".into()
            }
            NextAction::Status(id) => format!("look at it with {}", on("status", id, "")),
            NextAction::Trace(id) => format!("see each step with {}", on("trace", id, "")),
            NextAction::Resume(id) => format!("resume it with {}", on("resume", id, "")),
            NextAction::Retry(id) => format!(
                "redo what did not succeed, or was undone, with {}; add `--workflow FILE` for a fixed workflow, whose changed steps repeat their effects",
                on("retry", id, "")
            ),
            NextAction::Cancel(id) => format!("stop it with {}", on("cancel", id, "")),
            NextAction::SendEvent(name) => format!("send its event with {}", on("event send", name, " --data JSON")),
            NextAction::ListLimits => format!("see who holds the limit with {}", command("limits")),
            NextAction::Answer { execution_id, pause_id, .. } => {
                format!(
                    "answer with {}, or `--fail TEXT`",
                    on("resume", execution_id, &format!(" --pause {pause_id} --data JSON"))
                )
            }
            NextAction::SettleDoubt { execution_id, pause_id, .. } => format!(
                "check whether the step had its effect, then use {}, or `--data JSON` or `--fail TEXT` to give its result",
                on("resume", execution_id, &format!(" --pause {pause_id} --rerun"))
            ),
            advice => advice.to_string(),
        }
    }
}

fn quoted(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(word.into())
}

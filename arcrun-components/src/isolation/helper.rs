//! Both ends of the pipe to a helper process. A job is one line: its name, a space and its JSON. Each message back is a
//! line of JSON.

use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::process::Stdio;

use arcrun_core::StepContext;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::job::{Job, JobResult, Remark, Remarks, STACK_BYTES, run_catching_panics};

#[derive(Serialize, Deserialize)]
enum HelperMessage {
    Ready,
    Remark(Remark),
    Done(JobResult),
}

pub(super) struct Helper {
    process: Child,
    jobs: ChildStdin,
    messages: Lines<BufReader<ChildStdout>>,
}

impl Helper {
    /// Returns once the process is ready, so that its start takes nothing of a job's time.
    pub async fn start(program: &[OsString]) -> io::Result<Self> {
        let mut command = Command::new(program.first().ok_or(io::ErrorKind::NotFound)?);
        command.args(&program[1..]).env_clear().env("TZ", "UTC0");
        // In a group of its own, Ctrl-C does not reach it, and so fails no step.
        #[cfg(unix)]
        command.process_group(0);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
        let (jobs, messages) = process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut helper = Self { process, jobs, messages: BufReader::new(messages).lines() };
        helper.receive().await.map(|_| helper)
    }

    pub fn if_alive(mut self) -> Option<Self> {
        matches!(self.process.try_wait(), Ok(None)).then_some(self)
    }

    pub async fn run<J: Job>(&mut self, job: J, step: &StepContext) -> io::Result<JobResult> {
        self.jobs.write_all(&line(&format!("{} ", J::NAME), &job)?).await?;
        loop {
            match self.receive().await? {
                HelperMessage::Ready => {}
                HelperMessage::Remark(remark) => remark.add_to(step),
                HelperMessage::Done(result) => return Ok(result),
            }
        }
    }

    async fn receive(&mut self) -> io::Result<HelperMessage> {
        Ok(serde_json::from_str(&self.messages.next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?)?)
    }
}

/// A job that has been read, whatever its type.
type Task = Box<dyn FnOnce(Remarks) -> JobResult + Send>;

/// A kind of job that a helper process can run.
pub(crate) struct JobKind {
    name: &'static str,
    read: fn(&str) -> serde_json::Result<Task>,
}

impl JobKind {
    pub fn of<J: Job>() -> Self {
        let read = |json: &str| {
            let job: J = serde_json::from_str(json)?;
            Ok(Box::new(|remarks| run_catching_panics(job, remarks)) as Task)
        };
        Self { name: J::NAME, read }
    }
}

/// The helper's end. Jobs run on another thread, so that this one sees stdin close even in the middle of a job.
pub(crate) fn serve(kinds: &[JobKind]) -> io::Result<()> {
    let send = |message: HelperMessage| line("", &message).and_then(|line| io::stdout().write_all(&line));
    let (tasks, queue) = std::sync::mpsc::channel::<Task>();
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        queue.into_iter().try_for_each(|task| {
            send(HelperMessage::Done(task(Box::new(move |remark| drop(send(HelperMessage::Remark(remark)))))))
        })
    })?;
    send(HelperMessage::Ready)?;
    for line in io::stdin().lock().lines() {
        let line = line?;
        let (name, json) = line.split_once(' ').ok_or(io::ErrorKind::InvalidData)?;
        let kind = kinds.iter().find(|kind| kind.name == name).ok_or(io::ErrorKind::InvalidData)?;
        tasks.send((kind.read)(json)?).map_err(|_| io::ErrorKind::BrokenPipe)?;
    }
    Ok(())
}

fn line(prefix: &str, value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = Vec::from(prefix);
    serde_json::to_writer(&mut line, value)?;
    line.push(b'\n');
    Ok(line)
}

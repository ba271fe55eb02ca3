//! A scratch folder with its own store, and a mock API on loopback.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use serde_json::{Value, json};

pub struct Sandbox {
    pub folder: tempfile::TempDir,
    pub store: String,
    pub base: String,
    bodies: Arc<Mutex<Vec<String>>>,
    /// Each request's path and idempotency key.
    requests: Arc<Mutex<Vec<(String, String)>>>,
    hung: Arc<Mutex<HashSet<String>>>,
    server: tokio::runtime::Runtime,
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Killed when it is dropped, so that a failing test leaves no process.
pub struct Process(pub Option<Child>);

impl Sandbox {
    /// The mock answers with the request's path. It never answers the first request for a path with `hang` in it, takes
    /// N milliseconds over `/slow/N/…`, answers `/status/N` with that status, and answers `/pending/TASK` as a service that will call back.
    pub fn new() -> Self {
        let (requests, hung) = (Arc::<Mutex<Vec<_>>>::default(), Arc::<Mutex<HashSet<_>>>::default());
        let bodies = Arc::<Mutex<Vec<_>>>::default();
        let (log, body_log, has_hung) = (requests.clone(), bodies.clone(), hung.clone());
        let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
            body_log.lock().unwrap().push(body);
            let key = headers.get("idempotency-key").map_or("", |key| key.to_str().unwrap());
            log.lock().unwrap().push((uri.path().to_owned(), key.to_owned()));
            if uri.path().contains("hang") && has_hung.lock().unwrap().insert(uri.to_string()) {
                std::future::pending::<()>().await;
            }
            match uri.path().split('/').collect::<Vec<_>>()[1..] {
                ["pending", task] => return json!({"pending": true, "task_id": task}).to_string().into_response(),
                ["status", code] => {
                    return (code.parse::<StatusCode>().unwrap(), "the service says no").into_response();
                }
                ["slow", ms, ..] => tokio::time::sleep(Duration::from_millis(ms.parse().unwrap())).await,
                _ => {}
            }
            uri.path().to_owned().into_response()
        };
        let server = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let base = format!("http://{}", listener.local_addr().unwrap());
        server.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let folder = tempfile::tempdir().unwrap();
        Self {
            store: folder.path().join("runs.db").display().to_string(),
            folder,
            base,
            bodies,
            requests,
            hung,
            server,
        }
    }

    /// Serves another mock, and gives its base URL.
    pub fn serve_too(&self, router: axum::Router) -> String {
        let listener = self.server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let base = format!("http://{}", listener.local_addr().unwrap());
        self.server.spawn(axum::serve(listener, router).into_future());
        base
    }

    pub fn on(store: String) -> Self {
        Self { store, ..Self::new() }
    }

    pub fn stop_hanging(&self, path: &str) {
        self.hung.lock().unwrap().insert(path.into());
    }

    pub fn bodies(&self) -> Vec<String> {
        self.bodies.lock().unwrap().clone()
    }

    /// A server that may reach the mock. Its log goes to a file, which no test must keep reading.
    pub fn server(&self, line: &str) -> Command {
        let log = std::fs::File::options().create(true).append(true).open(self.path("server.log")).unwrap();
        let mut command = self.command(&format!("{line} --allow-net 127.0.0.1"));
        command.stderr(log);
        command
    }

    pub fn server_log(&self) -> String {
        std::fs::read_to_string(self.path("server.log")).unwrap()
    }

    pub fn status(&self, id: &str) -> Value {
        self.json(&format!("status {id}"), 0)["data"].take()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `$BASE` stands for the mock.
    pub fn write(&self, name: &str, text: &str) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text.replace("$BASE", &self.base)).unwrap();
        self
    }

    /// Writes `NAME.yaml`. A node whose config is text posts to that path of the mock.
    pub fn workflow(&self, name: &str, flow: &[&str], mut config: Value) -> &Self {
        for node in config.as_object_mut().unwrap().values_mut() {
            if let Some(path) = node.as_str() {
                *node = json!({"component": "http_request", "method": "POST", "url": format!("$BASE{path}")});
            }
        }
        self.write(&format!("{name}.yaml"), &json!({"name": name, "flow": flow, "config": config}).to_string())
    }

    /// Runs one node, with these flags and variables. Gives its `data`, or its error.
    pub fn step(&self, node: Value, flags: &str, variables: &[(&str, &str)]) -> Result<Value, String> {
        self.workflow("w", &["input >> ON_SUCCESS >> it"], json!({"it": node}));
        let ran =
            Process::of(self.command(&format!("--json run w.yaml {flags}")).envs(variables.iter().copied())).finish();
        let mut reply: Value = ran.stdout.parse().unwrap();
        match ran.status {
            0 => Ok(reply["data"]["output"]["data"].take()),
            _ => Err(format!("{} {}", reply["human_message"].as_str().unwrap(), reply["next_actions"])),
        }
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_arcrun"));
        command.args(shlex::split(line).unwrap()).current_dir(&self.folder).env_clear().env("HOME", self.folder.path());
        command.env("ARCRUN_STORE", &self.store).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn start(&self, line: &str) -> Process {
        Process::of(&mut self.command(line))
    }

    pub fn run(&self, line: &str) -> Ran {
        self.start(line).finish()
    }

    /// The reply of a command that must exit with `status`.
    #[track_caller]
    pub fn json(&self, line: &str, status: i32) -> Value {
        self.run(&format!("--json {line}")).reply(status)
    }

    /// The commands under `parent`, which is empty or ends with a space.
    pub fn commands(&self, parent: &str) -> Vec<String> {
        let help = self.run(&format!("{parent}--help")).stdout;
        let listed = help
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .map_while(|line| line.split_whitespace().next());
        let below: Vec<_> =
            listed.filter(|name| *name != "help").flat_map(|name| self.commands(&format!("{parent}{name} "))).collect();
        if below.is_empty() { vec![parent.trim().into()] } else { below }
    }

    pub fn set_credential(&self, arguments: &str, value: &str) -> Ran {
        let mut process =
            Process::of(self.command(&format!("--json credential set {arguments}")).stdin(Stdio::piped()));
        process.0.as_mut().unwrap().stdin.take().unwrap().write_all(value.as_bytes()).unwrap();
        process.finish()
    }

    pub fn requests(&self) -> Vec<(String, String)> {
        self.requests.lock().unwrap().clone()
    }

    pub fn paths(&self) -> Vec<String> {
        self.requests().into_iter().map(|(path, _)| path).collect()
    }
}

impl Process {
    pub fn of(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
    }

    pub fn finish(mut self) -> Ran {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { status: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    /// With SIGKILL.
    pub fn kill(self) {}
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn reply(&self, status: i32) -> Value {
        assert_eq!((self.status, &*self.stderr), (status, ""), "{}", self.stdout);
        let reply: Value = self.stdout.parse().unwrap();
        assert!(reply["ok"] == true || reply["next_actions"][0].is_string(), "{reply}");
        reply
    }
}

#[track_caller]
pub fn assert_says(result: Result<Value, String>, words: &str) {
    assert!(result.as_ref().is_err_and(|error| error.contains(words)), "should fail with `{words}`: {result:?}");
}

pub fn until(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came to pass");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

//! A real PostgreSQL, and a real PgBouncer, on free loopback ports. They are ended when they are dropped.

#![allow(dead_code, clippy::unwrap_used, reason = "each test program uses its own part, and fails by panicking")]

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// Neither program runs as root.
const NOBODY: u32 = 65_534;
const PASSWORD: &str = "p@ss/word";
const CREDENTIALS: &str = "shop:p%40ss%2Fword";

/// Writes `cert.pem` and `key.pem`, for 127.0.0.1.
pub fn certify(folder: &Path) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    fs::write(folder.join("cert.pem"), made.cert.pem()).unwrap();
    fs::write(folder.join("key.pem"), made.signing_key.serialize_pem()).unwrap();
    fs::set_permissions(folder.join("key.pem"), fs::Permissions::from_mode(0o600)).unwrap();
}

pub struct Postgres {
    /// Of its superuser.
    pub url: String,
    pub certificate: String,
    pub port: u16,
    settings: String,
    process: Option<Child>,
    folder: TempDir,
}

impl Postgres {
    /// It does not sync, which only a crash of the machine would show.
    pub fn start() -> Self {
        Self::start_with("--fsync=off")
    }

    pub fn start_with(settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        certify(folder.path());
        fs::write(folder.path().join("password"), PASSWORD).unwrap();
        for name in ["key.pem", ""].into_iter().filter(|_| is_root()) {
            chown(folder.path().join(name), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let initdb = "initdb -D data -U shop --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync";
        let made = command(folder.path(), initdb).status().expect("initdb is not on PATH; run scripts/test");
        assert!(made.success(), "{}", log(folder.path(), "initdb"));
        let certificate = folder.path().join("cert.pem").display().to_string();
        let mut server =
            Self { url: String::new(), certificate, port: 0, settings: settings.into(), process: None, folder };
        (server.port, server.process) = on_a_free_port(|port| server.launch(port));
        server.url = format!("postgres://{CREDENTIALS}@127.0.0.1:{}/postgres", server.port);
        server
    }

    fn launch(&self, port: u16) -> Option<Child> {
        let line = format!(
            "postgres -D data -h 127.0.0.1 -p {port} --unix_socket_directories= --deadlock_timeout=50ms --ssl=on \
             --ssl_cert_file=../cert.pem --ssl_key_file=../key.pem {}",
            self.settings
        );
        launch(self.folder.path(), &line, "ready to accept")
    }

    /// With no checkpoint and no word to its clients, as in a crash. SIGKILL would leave its children and its shared memory.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = Command::new("sh").args(["-c", &format!("kill -QUIT {}", process.id())]).status();
            let _ = process.wait();
        }
    }

    pub fn restart(&mut self) {
        self.kill();
        self.process = Some(self.launch(self.port).unwrap_or_else(|| panic!("{}", self.log())));
    }

    pub fn log(&self) -> String {
        log(self.folder.path(), "postgres")
    }

    /// Runs statements as the superuser, and gives the first column of their rows.
    pub fn sql(&self, statements: &str) -> Vec<String> {
        let run = async {
            let (client, connection) = tokio_postgres::connect(&self.url, tokio_postgres::NoTls).await.unwrap();
            tokio::spawn(connection);
            let first_column = |message| match message {
                tokio_postgres::SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
                _ => None,
            };
            client.simple_query(statements).await.unwrap().into_iter().filter_map(first_column).collect()
        };
        // On a thread of its own, so that async tests can call it too.
        std::thread::scope(|scope| {
            scope.spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(run)).join().unwrap()
        })
    }

    /// In transaction mode, with fewer connections to the server than its clients have.
    pub fn behind_pgbouncer(&self) -> PgBouncer {
        let folder = self.folder.path();
        fs::write(folder.join("users.txt"), format!("\"shop\" \"{PASSWORD}\"\n")).unwrap();
        let (port, process) = on_a_free_port(|port| {
            let settings = format!(
                "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
                 unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users.txt\npool_mode = transaction\ndefault_pool_size = 3\n",
                self.port
            );
            fs::write(folder.join("pgbouncer.ini"), settings).unwrap();
            launch(folder, "pgbouncer pgbouncer.ini", "process up")
        });
        PgBouncer { url: format!("postgres://{CREDENTIALS}@127.0.0.1:{port}/postgres"), process: process.unwrap() }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct PgBouncer {
    pub url: String,
    process: Child,
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn is_root() -> bool {
    tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0
}

fn command(folder: &Path, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let program = words.next().unwrap();
    let mut command = Command::new(program);
    command.args(words).current_dir(folder).stdout(Stdio::null());
    command.stderr(File::create(folder.join(format!("{program}.log"))).unwrap());
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn log(folder: &Path, program: &str) -> String {
    fs::read_to_string(folder.join(format!("{program}.log"))).unwrap()
}

/// `None` if it ended before its log said that it is ready.
fn launch(folder: &Path, line: &str, ready: &str) -> Option<Child> {
    let (program, deadline) = (line.split(' ').next().unwrap(), Instant::now() + Duration::from_secs(60));
    let mut process =
        command(folder, line).spawn().unwrap_or_else(|_| panic!("{program} is not on PATH; run scripts/test"));
    while !log(folder, program).contains(ready) {
        if process.try_wait().unwrap().is_some() || Instant::now() > deadline {
            let _ = (process.kill(), process.wait());
            eprintln!("{}", log(folder, program));
            return None;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Some(process)
}

/// Another program may take a port between its choice and its use.
fn on_a_free_port(launch: impl Fn(u16) -> Option<Child>) -> (u16, Option<Child>) {
    let ports = (0..5).map(|_| TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    ports.map(|port| (port, launch(port))).find(|(_, process)| process.is_some()).expect("the server did not start")
}

//! All that one test owns.

use std::path::{Path, PathBuf};
use std::process::Command;

use reconvene::store::{Store, new_secret};
use reconvene::wire::Scope;
use reqwest::Method;
use tempfile::TempDir;

use super::*;

pub struct World {
    /// The worker whose API the verbs use. It comes first, so that it ends before its database does.
    pub worker: Option<Worker>,
    pub repo: Repo,
    /// It has the scope `review` and the name `tester`, and counts as a private stack's own.
    pub token: String,
    pub database_url: String,
    pub amqp_url: String,
    /// Of the database and of the virtual host.
    pub name: String,
    pub servers: &'static Servers,
    folder: TempDir,
}

impl World {
    /// With one worker that has all roles.
    pub fn new() -> Self {
        Self::with_worker(&[])
    }

    pub fn with_worker(arguments: &[&str]) -> Self {
        let mut world = Self::without_worker();
        world.worker = Some(world.start_worker("home", arguments));
        world
    }

    pub fn without_worker() -> Self {
        Self::on(Servers::shared())
    }

    /// With no worker.
    pub fn on(servers: &'static Servers) -> Self {
        let (name, token) = (format!("test_{}", new_secret()), new_secret());
        sql(&servers.at.database_url, &format!("CREATE DATABASE {name}"));
        servers.console(Method::PUT, &format!("vhosts/{name}"), json!({}));
        let renamed = |url: &str| format!("{}/{name}", url.rsplit_once('/').unwrap().0);
        let (database_url, amqp_url) = (renamed(&servers.at.database_url), renamed(&servers.at.amqp_url));
        block_on(async {
            let store = Store::new(&database_url, 1).unwrap();
            store.migrate().await.unwrap();
            store.add_token(&"tester".into(), Scope::Review, &token).await.unwrap();
            store.adopt_token(&token).await.unwrap();
        });
        let folder = tempfile::Builder::new().prefix("reconvene-test-").tempdir().unwrap();
        std::fs::create_dir(folder.path().join("shared")).unwrap();
        let repo = Repo::new(folder.path(), "repo");
        Self { worker: None, repo, token, database_url, amqp_url, name, servers, folder }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A file in `$SHARED`, the one folder that a test and its agents can both write to.
    pub fn shared(&self, name: &str) -> PathBuf {
        self.folder().join("shared").join(name)
    }

    /// Waits until an agent has written the file, and returns its text.
    #[track_caller]
    pub fn told(&self, name: &str) -> String {
        let read = || std::fs::read_to_string(self.shared(name)).ok().filter(|text| !text.is_empty());
        eventually(&format!("an agent writes {name}"), read)
    }

    pub fn release(&self, name: &str) {
        std::fs::write(self.shared(name), "").unwrap();
    }

    /// Settings are variables here, so that a test's own arguments win.
    pub fn worker_command(&self, home: &str) -> Command {
        // The long fault tests take the release build.
        let program = std::env::var_os("FAULTS_WORKER").unwrap_or(env!("CARGO_BIN_EXE_reconvene-worker").into());
        let mut command = clean_command(program, self.folder());
        command.env("RECONVENE_HOME", self.folder().join(home)).env("RECONVENE_LISTEN", "127.0.0.1:0");
        command.env("RECONVENE_DATABASE_URL", &self.database_url).env("RECONVENE_AMQP_URL", &self.amqp_url);
        command.env("RECONVENE_ALLOW_REPO", "*").env("RECONVENE_WRITABLE", self.shared(""));
        command.env("RECONVENE_PASS_ENV", "SHARED").env("SHARED", self.shared(""));
        command
    }

    /// Workers with the same `home` share their caches and conversations.
    pub fn start_worker(&self, home: &str, arguments: &[&str]) -> Worker {
        self.start(self.worker_command(home).args(arguments))
    }

    pub fn start(&self, worker: &mut Command) -> Worker {
        Worker::start(worker, self.folder().join(format!("worker-{}.log", &new_secret()[..6])))
    }

    pub fn url(&self) -> &str {
        &self.worker.as_ref().expect("no worker serves the API").url
    }

    /// `reconvene`, in the repository.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = clean_command(env!("CARGO_BIN_EXE_reconvene"), self.folder());
        command.env("RECONVENE_HOME", self.folder().join("client")).env("RECONVENE_DATABASE_URL", &self.database_url);
        command.env("RECONVENE_URL", self.worker.as_ref().map_or("http://127.0.0.1:1", |worker| &worker.url));
        command.env("RECONVENE_TOKEN", &self.token).current_dir(&self.repo.path).args(arguments);
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    /// Writes a plan file, outside the repository, and returns its path.
    pub fn plan_file(&self, contents: impl AsRef<[u8]>) -> String {
        let path = self.folder().join(format!("plan-{}.toml", &new_secret()[..6]));
        std::fs::write(&path, contents).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// `reconvene run --detach`, on the plan that these pieces of TOML make.
    #[track_caller]
    pub fn submit(&self, pieces: &[&str]) -> Run<'_> {
        let run = self.cli(&["run", &self.plan_file(pieces.concat()), "--detach", "--json"]).json();
        Run { world: self, id: text(&run["id"]) }
    }

    /// The same plan as the body of a `run` message.
    pub fn message(&self, pieces: &[&str]) -> Value {
        let mut plan: Value = toml::from_str(&pieces.concat()).unwrap();
        plan["repo"] = self.repo.address().into();
        plan
    }

    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        reconvene::support::http::client(self.url()).unwrap().request(method, format!("{}{path}", self.url()))
    }

    /// The status and the body, as JSON if it is that and otherwise as a string.
    pub fn send(&self, request: reqwest::RequestBuilder) -> (u16, Value) {
        block_on(async {
            let response = request.send().await.unwrap();
            let (status, body) = (response.status().as_u16(), response.text().await.unwrap());
            (status, serde_json::from_str(&body).unwrap_or(body.into()))
        })
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        self.send(self.request(Method::GET, path).bearer_auth(&self.token))
    }

    /// Asks again while the answer is 202, as it can be on a busy machine.
    pub fn post(&self, path: &str, mut body: Value) -> (u16, Value) {
        body.as_object_mut().unwrap().entry("id").or_insert_with(|| new_secret().into());
        let ask = || self.send(self.request(Method::POST, path).bearer_auth(&self.token).json(&body));
        eventually("a coordinator answers", || Some(ask()).filter(|(status, _)| *status != 202))
    }

    pub fn sql(&self, statement: &str) -> Vec<String> {
        sql(&self.database_url, statement)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        drop(self.worker.take());
        let _ = reconvene::home::remove(self.folder.path());
        if !std::thread::panicking() {
            self.servers.console(Method::DELETE, &format!("vhosts/{}", self.name), json!({}));
        }
    }
}

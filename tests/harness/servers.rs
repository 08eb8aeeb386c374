//! A private stack, as `reconvene up --no-worker` starts it.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use reconvene::stack::Addresses;
use reqwest::Method;

use super::{Finished, Value, block_on, clean_command};

pub struct Servers {
    pub folder: PathBuf,
    pub at: Addresses,
    /// Stops the stack when its standard input closes, which it does however the suite ends.
    watcher: Child,
}

impl Servers {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Servers> = LazyLock::new(|| Servers::start(&["--no-worker"]));
        &SHARED
    }

    /// A stack for one test alone, which may then stop and start it.
    pub fn start(arguments: &[&str]) -> Self {
        use std::os::unix::process::CommandExt;
        let folder = tempfile::Builder::new().prefix("reconvene-stack-").tempdir().unwrap().keep();
        let mut watcher = clean_command("sh", &folder);
        watcher.args(["-c", r#"cat; "$0" down --home "$PWD/state"; rm -rf "$PWD""#, env!("CARGO_BIN_EXE_reconvene")]);
        let watcher =
            watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn().unwrap();
        let started = Finished::of(Self::command_in(&folder).args(["up", "--json"]).args(arguments));
        Self { at: serde_json::from_value(started.json()).unwrap(), folder, watcher }
    }

    /// The servers are looked for on the developer's `PATH`, so that the suite can be run on other versions of them.
    fn command_in(folder: &std::path::Path) -> Command {
        let servers = ["initdb", "rabbitmq-server"]
            .into_iter()
            .filter_map(|name| Some(which::which(name).ok()?.parent()?.to_owned()));
        let path = [folder.join("bin")].into_iter().chain(servers).chain(["/usr/bin".into(), "/bin".into()]);
        let mut command = clean_command(env!("CARGO_BIN_EXE_reconvene"), folder);
        command.env("PATH", std::env::join_paths(path).unwrap()).env("RECONVENE_HOME", folder.join("state"));
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Finished {
        Finished::of(self.command().args(arguments))
    }

    pub fn command(&self) -> Command {
        Self::command_in(&self.folder)
    }

    /// Calls the API behind RabbitMQ's console.
    pub fn console(&self, method: Method, path: &str, body: Value) -> Value {
        let login = url::Url::parse(&self.at.amqp_url).unwrap();
        let request = reconvene::support::http::client(&self.at.console_url)
            .unwrap()
            .request(method, format!("{}/api/{path}", self.at.console_url));
        block_on(async {
            let response = request.basic_auth(login.username(), login.password()).json(&body).send().await.unwrap();
            assert!(response.status().is_success(), "{path}: {}", response.text().await.unwrap());
            response.json().await.unwrap_or_default()
        })
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.watcher.wait().unwrap();
    }
}

/// Runs one statement, and returns the first column of each row as text.
pub fn sql(url: &str, statement: &str) -> Vec<String> {
    block_on(async {
        let (client, socket) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(socket);
        let first = |message| match message {
            tokio_postgres::SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or_default().to_owned()),
            _ => None,
        };
        client.simple_query(statement).await.unwrap().into_iter().filter_map(first).collect()
    })
}

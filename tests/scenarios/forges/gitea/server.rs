//! One Gitea for the whole suite, with an account for each `Who` and the organization `team`.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use reqwest::{Method, RequestBuilder};

use super::*;

const NOBODY: u32 = 65534;
const ADMIN: &str = "operator";
/// Small, so that most lists have several pages.
const PAGE_SIZE: usize = 3;

pub struct Server {
    pub url: String,
    pub admin: String,
    /// For each `Who`, with the fewest scopes that the client needs.
    pub tokens: Vec<String>,
    /// Another of the owner's, for git.
    pub git_token: String,
    password: String,
    http: reqwest::Client,
    /// Ends Gitea when its standard input closes, which it does however the suite ends.
    _watcher: Child,
}

impl Server {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Server> = LazyLock::new(Server::start);
        &SHARED
    }

    fn start() -> Self {
        let folder = tempfile::Builder::new().prefix("reconvene-gitea-").tempdir().unwrap().keep();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let (url, password) = (format!("http://127.0.0.1:{port}"), reconvene::store::new_secret());
        // The original may lie where `nobody` cannot reach it.
        let program = which::which("gitea").unwrap_or_else(|_| installed("gitea/bin/gitea"));
        std::fs::copy(program, folder.join("gitea")).unwrap();
        let mut watcher = shell(&folder, WATCHER);
        watcher.env("SETTINGS", settings(port)).env("ADMIN", ADMIN).env("PASSWORD", &password);
        let watcher = watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let _watcher = watcher.process_group(0).spawn().unwrap();
        let http = reconvene::support::http::builder(&url.parse().unwrap()).redirect(reqwest::redirect::Policy::none());
        let http = http.timeout(PATIENCE).build().unwrap();
        until("Gitea answers", || {
            assert!(!folder.join("ended").exists(), "{}", std::fs::read_to_string(folder.join("log")).unwrap());
            block_on(async { http.get(format!("{url}/api/v1/version")).send().await }).is_ok()
        });
        let (admin, tokens, git_token) = Default::default();
        let mut server = Self { url, admin, tokens, git_token, password, http, _watcher };
        server.admin = server.new_token(ADMIN, &["all"]);
        server.call(&server.admin, Method::POST, "orgs", json!({ "username": "team" }));
        server.tokens = Who::ALL.map(|who| server.new_account(who.login())).into();
        server.git_token = server.new_token(Who::Owner.login(), &["write:repository"]);
        server
    }

    fn new_account(&self, login: &str) -> String {
        let email = format!("{login}@example.com");
        let user =
            json!({ "username": login, "email": email, "password": self.password, "must_change_password": false });
        self.call(&self.admin, Method::POST, "admin/users", user);
        self.new_token(login, &["write:repository", "write:issue", "read:organization"])
    }

    fn new_token(&self, login: &str, scopes: &[&str]) -> String {
        let request = self.request(Method::POST, &format!("api/v1/users/{login}/tokens"));
        let token = json!({ "name": reconvene::store::new_secret(), "scopes": scopes });
        let (status, token) = send(request.basic_auth(login, Some(&self.password)).json(&token));
        assert_eq!(status, 201, "{token}");
        text(&token["sha1"])
    }

    pub fn try_call(&self, token: &str, method: Method, path: &str, body: &Value) -> (u16, Value) {
        let request = self.request(method, &format!("api/v1/{path}")).bearer_auth(token);
        send(if body.is_null() { request } else { request.json(body) })
    }

    #[track_caller]
    pub fn call(&self, token: &str, method: Method, path: &str, body: Value) -> Value {
        let (status, answer) = self.try_call(token, method, path, &body);
        assert!(status < 300, "{path}: {status} {answer}");
        answer
    }

    /// Signs in and sends a page's form, for what the API cannot do.
    pub fn submit_form(&self, who: Who, path: &str, fields: &[(&str, &str)]) {
        let mut cookies = std::collections::BTreeMap::<String, String>::new();
        let mut visit = |method, path: &str, fields: &[(&str, &str)]| {
            let mut form = url::form_urlencoded::Serializer::new(String::new());
            form.extend_pairs(fields).extend_pairs(cookies.get_key_value("_csrf"));
            let jar: Vec<_> = cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
            let request = self.request(method, path).header("cookie", jar.join("; "));
            let request = request.header("content-type", "application/x-www-form-urlencoded").body(form.finish());
            let response = block_on(async { request.send().await }).unwrap();
            for cookie in response.headers().get_all("set-cookie") {
                let (name, value) = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
                cookies.insert(name.into(), value.into());
            }
            response.status().as_u16()
        };
        assert_eq!(visit(Method::POST, "user/login", &[("user_name", who.login()), ("password", &self.password)]), 303);
        assert_eq!(visit(Method::GET, "user/settings", &[]), 200);
        assert_eq!(visit(Method::POST, path, fields), 200);
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/{path}", self.url))
    }
}

fn send(request: RequestBuilder) -> (u16, Value) {
    block_on(async {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap_or_default())
    })
}

/// Gitea does not run as root.
fn shell(folder: &Path, script: &str) -> Command {
    let mut shell = clean_command("sh", folder);
    shell.args(["-c", script]).env("GITEA_WORK_DIR", folder).env("HOME", folder).env_remove("USER");
    if rustix::process::geteuid().is_root() {
        for path in [folder, &folder.join("bin")] {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        shell.uid(NOBODY).gid(NOBODY);
    }
    shell
}

const WATCHER: &str = r#"exec > log 2>&1
mkdir -p custom/conf && echo "$SETTINGS" > custom/conf/app.ini
./gitea migrate
./gitea admin user create --admin --username "$ADMIN" --password "$PASSWORD" --email "$ADMIN@example.com"
(./gitea web & echo $! > pid; wait; touch ended) &
cat
[ -e ended ] || kill -KILL "$(cat pid)"
wait
rm -rf "$PWD""#;

fn settings(port: u16) -> String {
    format!(
        "[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = {PAGE_SIZE}
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn"
    )
}

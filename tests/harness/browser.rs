//! A headless Chromium, driven over WebDriver. Elements are named by CSS selectors, and each verb waits for its element.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Instant;

use base64::Engine;
use reqwest::Method;
use tempfile::TempDir;

use super::*;

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1280,900",
];

/// How WebDriver marks a reference to an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Browser {
    http: reqwest::Client,
    session: String,
    /// Leads the driver's and the browser's process group, and ends it when its standard input closes.
    watcher: Child,
    _folder: TempDir,
}

impl Browser {
    /// With a profile of its own.
    pub fn start() -> Self {
        let find = |name| which::which(name).unwrap_or_else(|_| panic!("{name} is missing; run scripts/test"));
        let folder = tempfile::Builder::new().prefix("reconvene-browser-").tempdir().unwrap();
        let log = folder.path().join("driver.log");
        let mut watcher = clean_command("sh", folder.path());
        // It exits at once if it cannot have the port that it picked.
        let script = r#"for try in 1 2 3; do "$0" --port=0 && break; done & cat; kill -KILL 0"#;
        watcher.args(["-c", script]).arg(find("chromedriver"));
        watcher.env("TMPDIR", folder.path()).stdin(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let watcher = watcher.stdout(File::create(&log).unwrap()).spawn().unwrap();
        let driver = eventually("chromedriver listens", || {
            let log = std::fs::read_to_string(&log).ok()?;
            Some(format!("http://127.0.0.1:{}", log.split_once("successfully on port ")?.1.split_once('.')?.0))
        });

        let mut flags = FLAGS.map(str::to_owned).to_vec();
        flags.push(format!("--user-data-dir={}", folder.path().join("profile").display()));
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let wanted = json!({
            "goog:chromeOptions": { "binary": find("chromium"), "args": flags },
            "goog:loggingPrefs": { "browser": "ALL" },
        });
        let http = reconvene::support::http::client(&driver).unwrap();
        let mut browser = Self { http, session: format!("{driver}/session"), watcher, _folder: folder };
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", text(&session["sessionId"]));
        browser
    }

    fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value, String> {
        let request = self.http.request(method, format!("{}{path}", self.session));
        let request = if let Some(body) = body { request.json(&body) } else { request };
        block_on(async {
            let response = request.send().await.unwrap();
            let is_done = response.status().is_success();
            let value = response.json::<Value>().await.unwrap()["value"].take();
            if is_done { Ok(value) } else { Err(text(&value["message"])) }
        })
    }

    /// Any WebDriver command of this session.
    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.call(Method::POST, path, Some(body)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.call(Method::GET, path, None).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Tries again while the page lacks the element, hides it or replaces it.
    #[track_caller]
    fn on<T>(&self, selector: &str, act: impl Fn(&str) -> Result<T, String>) -> T {
        let (query, started) = (json!({ "using": "css selector", "value": selector }), Instant::now());
        loop {
            let found = self.call(Method::POST, "/element", Some(query.clone()));
            match found.and_then(|element| act(&format!("/element/{}", text(&element[ELEMENT])))) {
                Ok(value) => return value,
                Err(error) if started.elapsed() > PATIENCE => {
                    let picture = Path::new(env!("CARGO_TARGET_TMPDIR")).join("last-failed-page.png");
                    self.screenshot(&picture);
                    eprintln!("the page is in {}", picture.display());
                    panic!(
                        "{selector}: {error}\n{}\n{:#?}",
                        self.script("return document.body.innerText"),
                        self.errors()
                    )
                }
                Err(_) => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }

    #[track_caller]
    pub fn visit(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    pub fn url(&self) -> String {
        text(&self.get("/url"))
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.on(selector, |element| self.call(Method::POST, &format!("{element}/click"), Some(json!({}))));
    }

    /// Adds to what the field holds. U+E007 is the Enter key.
    #[track_caller]
    pub fn type_into(&self, selector: &str, keys: &str) {
        self.on(selector, |element| {
            self.call(Method::POST, &format!("{element}/value"), Some(json!({ "text": keys })))
        });
    }

    /// Types wherever the focus is, as a keyboard does.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        self.strokes(keys.chars().flat_map(|key| [("keyDown", key), ("keyUp", key)]));
    }

    #[track_caller]
    pub fn press_control_enter(&self) {
        let (control, enter) = ('\u{e009}', '\u{e007}');
        self.strokes([("keyDown", control), ("keyDown", enter), ("keyUp", enter), ("keyUp", control)]);
    }

    #[track_caller]
    fn strokes(&self, strokes: impl IntoIterator<Item = (&'static str, char)>) {
        let actions: Value = strokes.into_iter().map(|(kind, key)| json!({ "type": kind, "value": key })).collect();
        self.post("/actions", json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": actions }] }));
    }

    /// What a person sees of the element.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        self.wait_for(selector, "")
    }

    /// Waits until the element shows `part`, and returns all that it shows.
    #[track_caller]
    pub fn wait_for(&self, selector: &str, part: &str) -> String {
        self.on(selector, |element| {
            let shown = text(&self.call(Method::GET, &format!("{element}/text"), None)?);
            if shown.contains(part) { Ok(shown) } else { Err(format!("expected {part:?} in {shown:?}")) }
        })
    }

    /// Runs the body of a function in the page. A promise that it returns is awaited.
    #[track_caller]
    pub fn script(&self, body: &str) -> Value {
        self.post("/execute/sync", json!({ "script": body, "args": [] }))
    }

    /// Waits for a second tab, and goes on in that one.
    pub fn follow_to_new_tab(&self) {
        let current = self.get("/window");
        let other = || self.get("/window/handles").as_array()?.iter().find(|&tab| *tab != current).cloned();
        self.post("/window", json!({ "handle": eventually("a tab opens", other) }));
    }

    /// A command of Chromium's DevTools protocol, such as one that makes it a phone.
    #[track_caller]
    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    /// The errors in the console since the last call.
    pub fn errors(&self) -> Vec<String> {
        let entries = self.post("/se/log", json!({ "type": "browser" }));
        let severe = entries.as_array().into_iter().flatten().filter(|entry| entry["level"] == "SEVERE");
        severe.map(|entry| text(&entry["message"])).collect()
    }

    /// Writes what the window shows as a PNG.
    pub fn screenshot(&self, path: impl AsRef<Path>) {
        let image = base64::engine::general_purpose::STANDARD.decode(text(&self.get("/screenshot")));
        std::fs::write(path, image.unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.watcher.wait().unwrap();
    }
}

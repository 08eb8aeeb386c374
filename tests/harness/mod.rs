//! The user's verbs, on the built programs. Each test has a database, a virtual host, a home and a repository of its own.

mod broker;
mod browser;
mod command;
mod repo;
mod run;
mod servers;
mod worker;
mod world;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use serde_json::{Value, json};

pub use self::broker::Broker;
pub use self::browser::Browser;
pub use self::command::{Finished, clean_command};
pub use self::repo::Repo;
pub use self::run::Run;
pub use self::servers::{Servers, sql};
pub use self::worker::Worker;
pub use self::world::World;

/// Generous, because it is only ever spent by a test that fails.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    RUNTIME.block_on(work)
}

/// Waits until `look` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// One key of each object in a list.
#[track_caller]
pub fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}")).iter().map(|item| item[key].clone()).collect()
}

/// A JSON string's text, or any other value written out.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[track_caller]
pub fn assert_contains(whole: impl std::fmt::Display, part: &str) {
    let whole = whole.to_string();
    assert!(whole.contains(part), "expected {part:?} in:\n{whole}");
}

/// An `[[agents]]` table for a shell script. `more` is further keys.
pub fn agent(name: &str, script: &str, more: &str) -> String {
    format!("\n[[agents]]\nname = \"{name}\"\ncommand = '''\n{script}\n'''\n{more}\n")
}

/// A `build-test` gate named `tests`.
pub fn tests(script: &str) -> String {
    format!("\n[[gates]]\nname = \"tests\"\nkind = \"build-test\"\ncommand = '''\n{script}\n'''\n")
}

/// A gate of this kind, and the scripted reviewer behind it. Both are named after the kind.
pub fn reviewer(kind: &str, script: &str) -> String {
    format!(
        "{}\n[[gates]]\nname = \"{kind}\"\nkind = \"{kind}\"\nagent = \"{kind}\"\n",
        agent(kind, script, "roles = []")
    )
}

/// A plan's goal and subtasks, from `a b:a c:a,b`: each id, with its dependencies after a colon.
pub fn subtasks(outline: &str) -> String {
    let table = |item: &str| {
        let (id, after) = item.split_once(':').unwrap_or((item, ""));
        let after: Vec<_> = after.split_terminator(',').collect();
        format!("\n[[subtasks]]\nid = \"{id}\"\nprompt = \"Do {id}.\"\ndepends_on = {after:?}\n")
    };
    format!("goal = \"A goal\"\n{}", outline.split_whitespace().map(table).collect::<String>())
}

/// An author that writes its name and turn into a file named after its subtask, and keeps its prompt in `$SHARED`.
pub const WRITES_ITS_FILE: &str = r#"cat > "$SHARED/prompt-$RECONVENE_SUBTASK-$RECONVENE_TURN"
echo "$RECONVENE_AGENT $RECONVENE_TURN" >> "$RECONVENE_SUBTASK.txt""#;

/// Shell that waits until the test has called `world.release(name)`.
pub fn held_until(name: &str) -> String {
    format!(r#"until [ -e "$SHARED/{name}" ]; do sleep 0.02; done"#)
}

/// The variable is a count, or a count and the first seed, as in `1@5077`.
pub fn seeds(variable: &str, usual: u64) -> std::ops::Range<u64> {
    let setting = std::env::var(variable).unwrap_or_else(|_| usual.to_string());
    let (count, first) = setting.split_once('@').unwrap_or((&setting, "0"));
    let number = |text: &str| text.parse::<u64>().unwrap_or_else(|_| panic!("{variable} is COUNT or COUNT@FIRST"));
    number(first)..number(first) + number(count)
}

//! The runbook in `docs/console.md`, typed into the real console. `SCREENSHOTS=docs/images` makes its pictures anew.

use uuid::Uuid;

use crate::harness::*;
use crate::scenarios::conversation::{A_ASKS, planner_and};

const PUBLISH: &str = "form[action='#/exchanges/publish']";

struct Console {
    browser: Browser,
    vhost: String,
}

impl Console {
    fn sign_in(world: &World) -> Self {
        let (browser, login) = (Browser::start(), url::Url::parse(&world.amqp_url).unwrap());
        browser.visit(&Servers::shared().at.console_url);
        browser.type_into("input[name=username]", login.username());
        browser.type_into("input[name=password]", login.password().unwrap());
        browser.click("input[value=Login]");
        browser.wait_for("#main", "Overview");
        browser.script(&format!("store_pref('vhost', '{}'); store_pref('interval', '')", world.name));
        Self { browser, vhost: world.name.clone() }
    }

    fn visit(&self, page: &str) {
        self.browser.visit("about:blank");
        self.browser.visit(&format!("{}/#/{page}", Servers::shared().at.console_url));
    }

    /// Goes to an exchange or a queue, and unfolds only the section that holds `form`.
    fn open(&self, kind: &str, name: &str, form: &str) {
        self.visit(&format!("{kind}/{}/{name}", self.vhost));
        self.browser.wait_for("#main h1", name);
        self.browser.script(&format!(
            "for (const part of document.querySelectorAll('#main > div > .hider, #main > div > .hider-section'))
               part.style.display = part.querySelector({form:?}) ? 'block' : 'none'"
        ));
    }

    fn fill(&self, key: Option<&str>, body: &Value) {
        if let Some(key) = key {
            self.open("exchanges", "reconvene", PUBLISH);
            self.browser.type_into(&format!("{PUBLISH} input[name=routing_key]"), key);
        }
        self.browser
            .script("Object.assign(document.querySelector('textarea').style, { width: '640px', height: '330px' })");
        self.browser.type_into(&format!("{PUBLISH} textarea"), &format!("{body:#}"));
    }

    fn publish(&self) {
        self.browser.click(&format!("{PUBLISH} input[type=submit]"));
        self.browser.wait_for(".form-popup-info", "Message published");
    }

    /// Makes a queue that hears every event.
    fn subscribe(&self, queue: &str) {
        let (add, bind) = ("form[action='#/queues']", "form[action='#/bindings']");
        let unfold = "document.querySelectorAll('.hider').forEach((part) => (part.style.display = 'block'))";
        self.visit("queues");
        self.browser.wait_for("#main table.list", "reconvene.runs");
        self.browser.script(unfold);
        self.browser.type_into(&format!("{add} input[name=name]"), queue);
        self.browser.click(&format!("{add} input[type=submit]"));
        self.browser.wait_for("#main table.list", queue);
        self.open("queues", queue, bind);
        self.browser.script(unfold);
        self.browser.type_into(&format!("{bind} input[type=text][name=source]"), "reconvene.events");
        self.browser.type_into(&format!("{bind} input[type=text][name=routing_key]"), "#");
        self.browser.click(&format!("{bind} input[type=submit]"));
        self.browser.wait_for("#main", "Bindings (2)");
    }

    /// The payload of the event, in that queue, with which a card has opened for this reason.
    fn card(&self, queue: &str, reason: &str) -> Value {
        let get = "form[action='#/queues/get']";
        eventually(reason, || {
            self.open("queues", queue, get);
            self.browser.type_into(&format!("{get} input[name=count]"), "00");
            self.browser.click(&format!("{get} input[type=submit]"));
            self.browser.text("pre.msg-payload, .form-popup-info");
            let shown = self
                .browser
                .script("return Array.from(document.querySelectorAll('pre.msg-payload'), (it) => it.textContent)");
            let mut events = shown.as_array()?.iter().map(|it| serde_json::from_str::<Value>(&text(it)).unwrap());
            events.find(|event| event["payload"]["reason"] == reason).map(|event| event["payload"].clone())
        })
    }

    fn picture(&self, name: &str) {
        if let Some(folder) = std::env::var_os("SCREENSHOTS") {
            self.browser.screenshot(std::path::Path::new(&folder).join(format!("console-{name}.png")));
        }
    }
}

#[test]
fn an_operator_takes_a_run_from_submission_to_delivery_in_the_console() {
    let world = World::with_worker(&["--slots=1"]);
    world.repo.commit(&[("reconvene.toml", &agent("one", &format!("{WRITES_ITS_FILE}\n{}", held_until("go")), ""))]);
    let (console, run) = (Console::sign_in(&world), Run { world: &world, id: Uuid::new_v4().to_string() });
    let parts = ["model", "endpoint", "manual"].map(|id| json!({ "id": id, "prompt": format!("Write the {id}.") }));
    let plan = json!({ "run_id": run.id, "repo": world.repo.address(), "goal": "Export invoices", "subtasks": parts });
    console.fill(Some("run"), &plan);
    console.picture("submit");
    console.publish();

    until("the console shows the backlog", || {
        console.visit("queues");
        let rows = console.browser.wait_for("#main table.list", "reconvene.jobs.turn");
        let words: Vec<_> = rows.split_whitespace().skip_while(|&word| word != "reconvene.jobs.turn").collect();
        words.iter().find_map(|word| word.parse::<u32>().ok()) == Some(2)
    });
    console.picture("backlog");
    world.release("go");
    run.card("gates_passed");

    let mut steer =
        json!({ "run_id": run.id, "kind": "ammend", "subtask_id": "manual", "instruction": "Add an example." });
    console.fill(Some("steer"), &steer);
    console.publish();
    until("it is rejected", || world.broker().depth("reconvene.rejected") == 1);
    console.open("queues", "reconvene.rejected", "form[action='#/queues/get']");
    console.browser.click("form[action='#/queues/get'] input[type=submit]");
    let rejection: Value = serde_json::from_str(&console.browser.wait_for("pre.msg-payload", "is not one of")).unwrap();
    console.browser.script("const shown = document.querySelector('pre.msg-payload'); shown.style.whiteSpace = 'pre-wrap'; shown.scrollIntoView(false)");
    console.picture("rejection");
    assert_eq!(rejection["json"], steer);
    steer["kind"] = "amend".into();
    console.fill(rejection["routing_key"].as_str(), &steer);
    console.picture("steer");
    console.publish();
    until("it is applied", || run.status()["human_review_round_trips"] == 1);

    console.open("queues", "reconvene.reviews", PUBLISH);
    console
        .fill(None, &json!({ "run_id": run.id, "approved": true, "tree_hash": run.card("gates_passed")["tree_hash"] }));
    console.picture("approve");
    console.publish();
    until("it is delivered", || run.status()["status"] == "completed");
    assert_eq!(world.repo.file("manual.txt"), "one 1\none 2");
}

#[test]
fn a_ticket_becomes_a_plan_a_question_an_answer_and_a_delivery_with_nothing_but_the_console() {
    let world = World::new();
    world.repo.commit(&[("reconvene.toml", &planner_and(&format!("{WRITES_ITS_FILE}\n{A_ASKS}")))]);
    let (console, id) = (Console::sign_in(&world), Uuid::new_v4());
    let publish = |key: &str, body: Value| {
        console.fill(Some(key), &body);
        console.publish();
    };
    console.subscribe("mine");
    publish("run", json!({ "run_id": id, "repo": world.repo.address(), "goal": "Export invoices", "draft": "review" }));
    assert_contains(&console.card("mine", "plan_review")["detail"], "`c`: Do c.");
    publish("steer", json!({ "run_id": id, "kind": "start" }));
    assert_contains(&console.card("mine", "question")["detail"], "Tabs or <spaces>?");
    publish("steer", json!({ "run_id": id, "kind": "answer", "subtask_id": "a", "instruction": "Tabs." }));
    publish(
        "review",
        json!({ "run_id": id, "approved": true, "tree_hash": console.card("mine", "gates_passed")["treeHash"] }),
    );
    until("it is delivered", || world.repo.git(&["ls-tree", "--name-only", "main"]).contains("a.txt"));
    assert_eq!(world.repo.file("a.txt"), "one 1\none 2");
}

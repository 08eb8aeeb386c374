//! One run, through the command line and the API.

use super::*;

pub struct Run<'a> {
    pub world: &'a World,
    pub id: String,
}

impl Run<'_> {
    /// `reconvene COMMAND RUN ARGUMENTS...`
    pub fn cli(&self, command: &str, arguments: &[&str]) -> Finished {
        self.world.cli(&[&[command, &self.id], arguments].concat())
    }

    pub fn path(&self, rest: &str) -> String {
        format!("/api/runs/{}{rest}", self.id)
    }

    pub fn status(&self) -> Value {
        self.world.get(&self.path("")).1
    }

    /// The run resource, once the run is at a card or has ended.
    #[track_caller]
    pub fn wait(&self) -> Value {
        let waited = self.cli("wait", &["--json", "--timeout", &format!("{}s", PATIENCE.as_secs())]);
        assert_eq!(waited.status, Some(0), "{}\n{}", waited.stderr, self.timeline());
        waited.json()
    }

    /// Waits, and expects a card with this reason.
    #[track_caller]
    pub fn card(&self, reason: &str) -> Value {
        let run = self.wait();
        assert_eq!(run["review"]["reason"], reason, "{}\n{}", self.timeline(), run["review"]["detail"]);
        run
    }

    /// Approves the open card, and expects the work to be delivered.
    #[track_caller]
    pub fn deliver(&self) -> Value {
        self.cli("approve", &["--yes"]).ok();
        let run = self.wait();
        assert_eq!(run["status"], "completed", "{}\n{}", self.timeline(), run["review"]["detail"]);
        run
    }

    #[track_caller]
    pub fn request_changes(&self, feedback: &str, more: &[&str]) {
        self.cli("request-changes", &[&["-m", feedback], more].concat()).ok();
    }

    #[track_caller]
    pub fn steer(&self, arguments: &[&str]) {
        self.cli("steer", arguments).ok();
    }

    pub fn timeline(&self) -> String {
        self.cli("events", &[]).stdout
    }

    pub fn all_events(&self) -> Vec<Value> {
        self.cli("events", &["--json"]).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The payloads of the events of one type.
    pub fn events(&self, kind: &str) -> Value {
        self.all_events().iter().filter(|event| event["type"] == kind).map(|event| event["payload"].clone()).collect()
    }

    /// Each steering decision, as its direction and its rationale's keyword.
    pub fn decisions(&self) -> Vec<String> {
        let brief = |made: &Value| {
            format!("{} {}", text(&made["decision"]), text(&made["rationale"]).split(':').next().unwrap())
        };
        self.events("coordinator.steering_decision").as_array().unwrap().iter().map(brief).collect()
    }
}

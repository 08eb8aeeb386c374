//! A user who submits runs and answers their cards. Nothing that was once accepted is sent again.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use reqwest::Method;

use super::{Order, Origin};
use crate::harness::*;

/// The way by which requests go in.
pub enum Door {
    Http,
    /// As bare JSON, with no id.
    Queue(Box<Broker>),
}

pub struct Client<'a> {
    pub world: &'a World,
    pub origin: &'a Origin,
    pub orders: Vec<Order>,
    /// The routing key and the body of each request that was accepted.
    pub accepted: Vec<(&'static str, Value)>,
    /// The cards that opened for any cause but passing gates: the run, and the cause.
    pub troubles: Vec<(String, String)>,
    door: Door,
    /// The workers that serve the API just now.
    urls: Box<dyn Fn() -> Vec<String> + 'a>,
    http: reqwest::Client,
    favourite: usize,
    /// For each run that has not been seen to end: its place in `orders`.
    open: HashMap<String, usize>,
    sent: HashSet<String>,
    moved_at: Instant,
}

impl<'a> Client<'a> {
    pub fn new(world: &'a World, origin: &'a Origin, door: Door, urls: impl Fn() -> Vec<String> + 'a) -> Self {
        Self {
            world,
            origin,
            orders: Vec::new(),
            accepted: Vec::new(),
            troubles: Vec::new(),
            door,
            urls: Box::new(urls),
            http: reconvene::support::http::client("http://127.0.0.1").unwrap(),
            favourite: 0,
            open: HashMap::new(),
            sent: HashSet::new(),
            moved_at: Instant::now(),
        }
    }

    pub fn open_runs(&self) -> usize {
        self.open.len()
    }

    pub fn place(&mut self, order: Order) {
        if self.open.is_empty() {
            self.moved_at = Instant::now();
        }
        self.open.insert(order.id.to_string(), self.orders.len());
        self.orders.push(order);
    }

    /// Goes on until every run has ended.
    pub fn finish(&mut self) {
        while self.open_runs() > 0 {
            self.step();
        }
    }

    /// Does whatever can be done now. Fails if no run has ended for a long time.
    pub fn step(&mut self) {
        if self.try_step().is_none() {
            self.favourite += 1;
        }
        if let Some(id) = self.open.keys().next().filter(|_| self.moved_at.elapsed() > 2 * PATIENCE) {
            let [run, events] = ["", "/events"].map(|rest| self.get(&format!("/api/runs/{id}{rest}")));
            panic!("{} runs are stuck or lost, such as {id}:\n{}\n{}", self.open.len(), json!(run), json!(events));
        }
        std::thread::sleep(Duration::from_millis(50));
    }

    fn try_step(&mut self) -> Option<()> {
        let busy = each(&self.get("/api/runs?status=in_progress&limit=1000")?["runs"], "id");
        for (id, place) in self.open.clone() {
            let order = self.orders[place].clone();
            self.send("run", &id, "plan", order.plan(self.world, self.origin))?;
            if !busy.as_array().unwrap().contains(&json!(id)) {
                let run = self.get(&format!("/api/runs/{id}"))?;
                if run["coordinator_steerable"] == false {
                    self.open.remove(&id);
                    self.moved_at = Instant::now();
                } else if run["review"].is_object() {
                    self.answer(&order, &run)?;
                }
            }
        }
        Some(())
    }

    fn answer(&mut self, order: &Order, run: &Value) -> Option<()> {
        let (id, card) = (order.id.to_string(), &run["review"]);
        let occasion = text(&card["opened_at"]);
        let has_note = run["directives"].as_array().unwrap().iter().any(|directive| directive["kind"] == "send");
        if card["reason"] != "gates_passed" {
            if self.send("steer", &id, &occasion, json!({ "kind": "retry" }))? {
                self.troubles.push((id, format!("{}: {}", text(&card["reason"]), text(&card["detail"]))));
            }
        } else if order.has_note && !has_note {
            self.send("steer", &id, "note", json!({ "kind": "send", "instruction": "A note" }))?;
        } else if order.is_approved {
            self.send("review", &id, &occasion, json!({ "approved": true, "tree_hash": card["tree_hash"] }))?;
        } else {
            self.send("review", &id, &occasion, json!({ "declined": true }))?;
        }
        Some(())
    }

    /// False if it was accepted earlier, and None if it is not known to have been.
    fn send(&mut self, key: &'static str, run: &str, occasion: &str, mut body: Value) -> Option<bool> {
        let id = format!("{run} {occasion}");
        if self.sent.contains(&id) {
            return Some(false);
        }
        body["run_id"] = run.into();
        if let Door::Queue(broker) = &self.door {
            broker.publish(key, &body);
        } else {
            body["id"] = id.as_str().into();
            let path = match key {
                "run" => "/api/runs".to_owned(),
                "steer" => format!("/api/runs/{run}/steer"),
                _ => format!("/api/runs/{run}/assembly/review"),
            };
            let (status, answer) = self.call(Method::POST, &path, Some(&body))?;
            assert!(status < 300, "{status} {answer} for {body}");
        }
        self.accepted.push((key, body));
        Some(self.sent.insert(id))
    }

    pub fn get(&self, path: &str) -> Option<Value> {
        Some(self.call(Method::GET, path, None)?.1)
    }

    /// None if the worker is away, or says that a server is.
    fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Option<(u16, Value)> {
        let urls = (self.urls)();
        let url = &urls[self.favourite.checked_rem(urls.len())?];
        let request = self.http.request(method, format!("{url}{path}")).bearer_auth(&self.world.token);
        let request = body.into_iter().fold(request, |request, body| request.json(body));
        block_on(async {
            let response = request.timeout(Duration::from_secs(5)).send().await.ok()?;
            Some((response.status().as_u16(), response.json().await.ok()?)).filter(|(status, _)| *status != 503)
        })
    }
}

//! The HTTP API.

use reconvene::run::view::DirectiveView;
use reconvene::run::{Refusal, RunId};
use reconvene::wire::*;

use super::*;

const ERRORS: [(&str, &str); 7] = [
    ("400", "A bad body, query or verb."),
    ("401", "No token, or an unknown one."),
    ("403", "The token's scope is too narrow."),
    ("404", "There is no such thing."),
    ("409", "No open card, no round, another tree, an unaccepted risk, or too late."),
    ("413", "Past a limit, which the message names."),
    ("503", "Postgres or the repository cannot be reached."),
];

fn answer(description: &str, media: &str, schema: Value) -> Value {
    json!({ "description": description, "content": { media: { "schema": schema } } })
}

impl Components {
    fn json<T: JsonSchema>(&mut self, description: &str) -> Value {
        answer(description, "application/json", self.read::<T>())
    }

    /// The run is in the path. A body may repeat it, which is not worth promising.
    fn less_run_id<T: JsonSchema>(&mut self) -> Value {
        json!({ "allOf": [self.sent::<T>(), { "properties": { "run_id": { "type": "null" } } }] })
    }

    /// A parameter for each of `T`'s fields.
    fn query<T: JsonSchema>(&mut self) -> Vec<Value> {
        let mut settings = dialect();
        settings.inline_subschemas = true;
        let whole = Value::from(settings.into_generator().into_root_schema_for::<T>());
        let parameter = |(name, schema): (&String, &Value)| {
            // A query leaves a parameter out. It has no way to write null.
            let mut schema = schema.get("anyOf").map_or(schema, |choices| &choices[0]).clone();
            for key in ["type", "enum"] {
                schema.get_mut(key).and_then(Value::as_array_mut).into_iter().for_each(|listed| {
                    listed.retain(|item| !item.is_null() && item != "null");
                });
            }
            schema.as_object_mut().unwrap().remove("default");
            json!({ "name": name, "in": "query", "schema": schema })
        };
        whole["properties"].as_object().unwrap().iter().map(parameter).collect()
    }

    fn operation(
        &mut self,
        id: &str,
        summary: &str,
        parameters: Vec<Value>,
        mut answers: Value,
        errors: &str,
    ) -> Value {
        for (status, meaning) in ERRORS.into_iter().filter(|(status, _)| format!("401 503 {errors}").contains(status)) {
            answers[status] = self.json::<Refusal>(meaning);
        }
        json!({ "operationId": id, "summary": summary, "parameters": parameters, "responses": answers })
    }

    fn post(&mut self, kind: RequestKind, summary: &str, body: Value, mut answers: Value) -> Value {
        answers["202"] = self.json::<Reply>("No coordinator answered within 2 s. It is stored, and will be applied.");
        let errors = if kind == RequestKind::Run { "400 403 413" } else { "400 403 404 409 413" };
        let mut operation = self.operation(&format!("send_{kind}"), summary, Vec::new(), answers, errors);
        operation["description"] = format!("Needs the scope `{}`.", kind.scope()).into();
        operation["requestBody"] = json!({ "required": true, "content": { "application/json": { "schema": body } } });
        operation
    }
}

pub fn openapi() -> Value {
    let mut c = Components::new(dialect());
    let (text, mut paths) = (json!({ "type": "string" }), json!({}));
    let label = json!({
        "name": "label", "in": "query", "description": "KEY=VALUE. Give it again to require several.",
        "schema": { "type": "array", "items": { "type": "string", "pattern": "=" } },
    });
    let resume =
        json!({ "name": "Last-Event-ID", "in": "header", "schema": { "type": "string", "pattern": "^[0-9]{1,18}$" } });

    #[rustfmt::skip]
    let reads = [
        ("/api/runs", "list_runs", "Runs, newest first", [c.query::<RunQuery>(), vec![label]].concat(),
            json!({ "200": c.json::<RunPage>("One page.") }), "400"),
        ("/api/runs/{id}", "get_run", "One run", Vec::new(), json!({ "200": c.json::<RunView>("The run.") }), "404"),
        ("/api/runs/{id}/events", "list_events", "A run's events, in order", c.query::<EventQuery>(),
            json!({ "200": c.json::<EventPage>("One page.") }), "400 404"),
        ("/api/runs/{id}/stream", "stream_events", "A run's events as they happen",
            [c.query::<EventQuery>(), vec![resume]].concat(),
            json!({
                "200": answer("Each event's `id` is its sequence. The stream ends with the run.", "text/event-stream", json!({})),
                "204": { "description": "The run has ended, and no event is left." },
            }), "400 404"),
        ("/api/runs/{id}/logs", "list_logs", "What agents and gates printed", c.query::<LogQuery>(),
            json!({ "200": c.json::<LogPage>("One page.") }), "400 404"),
        ("/api/runs/{id}/diff", "get_diff", "A round's changes", c.query::<DiffQuery>(),
            json!({ "200": answer("A patch.", "text/plain", text.clone()) }), "400 404 409"),
        ("/api/runs/{id}/bundle", "get_bundle", "The work, as commits", c.query::<BundleQuery>(),
            json!({ "200": answer("A git bundle.", "application/octet-stream", json!({})) }), "400 404 409"),
        ("/api/notes", "list_notes", "The scribe's lessons", c.query::<NoteQuery>(),
            json!({ "200": c.json::<NoteList>("The newest notes.") }), "400"),
    ];
    for (path, id, summary, parameters, answers, errors) in reads {
        paths[path]["get"] = c.operation(id, summary, parameters, answers, errors);
    }

    let directive = json!({ "201": c.json::<DirectiveView>("The directive that it was stored as.") });
    #[rustfmt::skip]
    let writes = [
        ("/api/runs", RequestKind::Run, "Submit a plan", c.sent_with::<Plan>("repo"),
            json!({ "201": c.json::<RunView>("The run.") })),
        ("/api/runs/{id}/signals", RequestKind::Signal, "Send feedback", c.less_run_id::<Signal>(), directive.clone()),
        ("/api/runs/{id}/steer", RequestKind::Steer, "Steer a run", c.less_run_id::<Steer>(), directive),
        ("/api/runs/{id}/assembly/review", RequestKind::Review, "Decide a card", c.less_run_id::<Review>(),
            json!({ "200": c.json::<RunView>("The run, with the decision applied.") })),
    ];
    for (path, kind, summary, body, answers) in writes {
        paths[path]["post"] = c.post(kind, summary, body, answers);
    }
    let gone = json!({ "204": { "description": "It is deleted." } });
    paths["/api/notes/{id}"]["delete"] = c.operation("delete_note", "Forget a lesson", Vec::new(), gone, "403 404");

    let (round, started) = (c.query::<RoundQuery>(), json!({ "200": c.json::<RunView>("The run.") }));
    let summary = "Start a preview of the open card; `review.preview_url` says when it is ready";
    paths["/api/runs/{id}/preview"]["post"] =
        c.operation("start_preview", summary, round, started.clone(), "400 403 404 409");
    let summary = "Stop the run's preview, if it has one";
    paths["/api/runs/{id}/preview"]["delete"] =
        c.operation("stop_preview", summary, vec![], started, "400 403 404 409");
    let made = json!({ "200": c.json::<SignIn>("The secret, and when it expires.") });
    let ended = json!({ "204": { "description": "The session has ended." } });
    #[rustfmt::skip]
    let sign_ins = [
        ("/api/sign-in/link", "post", "make_link", "Make a code that can sign in once, within 5 minutes", made.clone()),
        ("/api/sign-in", "post", "sign_in", "Exchange a token or a code for a session, which serves as a token", made),
        ("/api/sign-in", "delete", "sign_out", "End the session that is sent", ended),
    ];
    for (path, method, id, summary, answers) in sign_ins {
        paths[path][method] = c.operation(id, summary, Vec::new(), answers, "");
    }

    for (path, item) in paths.as_object_mut().unwrap().iter_mut().filter(|(path, _)| path.contains("{id}")) {
        let id = if path.contains("runs") { c.sent::<RunId>() } else { c.sent::<i64>() };
        item["parameters"] = json!([{ "name": "id", "in": "path", "required": true, "schema": id }]);
    }
    let open =
        [("healthz", "Whether it runs"), ("readyz", "Whether it reaches both servers"), ("metrics", "For Prometheus")];
    for (id, summary) in open {
        let answers = json!({ "200": answer("All is well.", "text/plain", text.clone()) });
        paths[format!("/{id}")]["get"] =
            json!({ "operationId": id, "summary": summary, "security": [], "responses": answers });
    }
    paths["/readyz"]["get"]["responses"]["503"] = c.json::<Refusal>("It is draining, or cannot reach a server.");

    json!({
        "openapi": "3.1.0",
        "info": { "title": "Reconvene", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": { "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } }, "schemas": c.schemas() },
    })
}

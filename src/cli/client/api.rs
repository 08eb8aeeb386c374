//! The HTTP API, as the commands use it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::cli::misuse;
use crate::cli::render::output;
use crate::plan::without_password;
use crate::run::view::RunView;
use crate::run::{CardDecision, Refusal, RefusalKind, Review, RunId};
use crate::stack::Addresses;
use crate::support::limits;
use crate::support::text::list;
use crate::wire::{RunPage, RunQuery, SignIn};

/// How long a command waits for a coordinator to apply what it sent.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Api {
    http: reqwest::Client,
    url: String,
    token: String,
    /// Whether the address and the token are the private stack's, for which the cures differ.
    is_private: bool,
}

impl Api {
    pub fn new(url: &str, token: &str) -> Result<Self> {
        Ok(Self {
            http: crate::support::http::client(url).map_err(misuse)?,
            url: url.to_owned(),
            token: token.trim().to_owned(),
            is_private: false,
        })
    }

    pub fn private(stack: &Addresses) -> Result<Self> {
        Ok(Self { is_private: true, ..Self::new(&stack.api_url, &stack.token)? })
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/api/{path}", self.url)).bearer_auth(&self.token)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let url = without_password(&self.url);
        let response = request.send().await.map_err(|error| {
            let cause = anyhow!(error).root_cause().to_string();
            let cure = if self.is_private {
                "it needs a worker with the web role, which `reconvene up --forget-settings` starts"
            } else {
                "check RECONVENE_URL, or run `reconvene up`"
            };
            anyhow!("cannot reach Reconvene at {url} ({cause}); {cure}")
        })?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(match response.json::<Refusal>().await {
                Ok(Refusal { error, .. }) if status == StatusCode::UNAUTHORIZED && self.is_private => {
                    error.because("the private stack's token is revoked; `reconvene up` makes a new one").into()
                }
                Ok(Refusal { error: error @ RefusalKind::UnknownRun, message, .. }) => {
                    error.because(format!("{message}; `reconvene list` shows the runs that have started")).into()
                }
                Ok(Refusal { error: error @ RefusalKind::NotFound, message, .. }) if self.url.ends_with("/api") => {
                    error.because(format!("{message}; give RECONVENE_URL without /api at its end")).into()
                }
                Ok(refusal) => refusal.into(),
                Err(_) => anyhow!("{url} answered {status}, and not as Reconvene does; check RECONVENE_URL"),
            }),
        }
    }

    pub async fn open(&self, path: &str, query: &impl Serialize) -> Result<Response> {
        self.send(self.request(Method::GET, path).query(query)).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        self.open(path, query).await?.json().await.context("the answer cannot be read; check RECONVENE_URL")
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        self.send(self.request(Method::DELETE, path)).await.map(drop)
    }

    /// Returns once the request is applied. It has an id, so asking again is how its answer is fetched.
    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        let mut body = serde_json::json!(body);
        if body["id"].is_null() {
            body["id"] = Uuid::new_v4().to_string().into();
        }
        let (body, started) = (body.to_string(), Instant::now());
        if body.len() > limits::MESSAGE_BYTES {
            return Err(misuse(format!("the request is {} bytes, which is over the limit of 4 MiB", body.len())));
        }
        for round in 0.. {
            let request = self.request(Method::POST, path).header("content-type", "application/json");
            let response = self.send(request.body(body.clone())).await?;
            if response.status() != StatusCode::ACCEPTED {
                return Ok(response.json().await?);
            }
            if round == 0 {
                output::note("The request is stored. Waiting for a coordinator to apply it.");
            } else if started.elapsed() > PATIENCE {
                break;
            }
        }
        bail!("no coordinator has answered. The request is stored, and is applied when a worker with that role starts")
    }

    /// The address of a page, with a code that signs a browser in.
    pub async fn sign_in_link(&self, page: &str) -> Result<String> {
        let link: SignIn = self.send(self.request(Method::POST, "sign-in/link")).await?.json().await?;
        Ok(format!("{}/{page}#sign-in={}", without_password(&self.url), link.secret))
    }

    pub async fn view(&self, id: RunId) -> Result<RunView> {
        self.get(&format!("runs/{id}"), &()).await
    }

    pub async fn review(&self, id: RunId, review: Review) -> Result<RunView> {
        CardDecision::try_from(review.clone()).map_err(misuse)?;
        self.post(&format!("runs/{id}/assembly/review"), &review).await
    }

    /// The run whose id is `name`, or starts with it. The name of its branch and the address of its page end in the id.
    pub async fn resolve(&self, name: &str) -> Result<RunId> {
        let name = name.rsplit('/').next().unwrap_or(name);
        if let Ok(id) = name.parse() {
            return Ok(RunId(id));
        }
        let unknown =
            || RefusalKind::UnknownRun.because(format!("there is no run {name:?}; `reconvene list` shows them"));
        if name.is_empty() || name.len() > 36 || !name.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
            bail!(unknown());
        }
        let page: RunPage =
            self.get("runs", &RunQuery { id_prefix: Some(name.to_owned()), ..RunQuery::default() }).await?;
        match &page.runs[..] {
            [] => bail!(unknown()),
            [run] => Ok(run.id),
            several => bail!("{name} is ambiguous; type more of {}", list(several.iter().map(|run| run.id.short()))),
        }
    }
}

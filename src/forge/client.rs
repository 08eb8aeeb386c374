//! HTTP to one forge: its token, its rate limits, and what each failure means.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::ensure;
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Origin, Url};

use super::address::{ForgeAddress, ForgeKind};
use super::cache::Cache;
use super::error::{ForgeError, Result};
use crate::run::Time;
use crate::support::http;
use crate::support::text::Text;

const TIMEOUT: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 5;
const MOST_ANSWER_BYTES: usize = 16 << 20;

pub(super) struct Client {
    http: reqwest::Client,
    origin: Origin,
    /// The forge's name in messages.
    site: String,
    token: String,
    limited_until: Mutex<Option<Time>>,
    cache: Mutex<Cache>,
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub body: Vec<u8>,
    headers: HeaderMap,
    /// The method and the path.
    asked: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Both forges explain in `message`, and GitHub goes on in `errors`.
    fn explanation(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let detail = |error: &Value| error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
        let details = body["errors"].as_array().into_iter().flatten().map(detail);
        body["message"].as_str().map(str::to_owned).into_iter().chain(details).collect::<Vec<_>>().join("; ")
    }

    fn is_rate_limit(&self) -> bool {
        let says_so = || self.explanation().to_lowercase().contains("rate limit");
        match self.status {
            StatusCode::TOO_MANY_REQUESTS => true,
            StatusCode::FORBIDDEN => self.is_quota_spent() || self.header("retry-after").is_some() || says_so(),
            _ => false,
        }
    }

    fn is_quota_spent(&self) -> bool {
        self.header("x-ratelimit-remaining") == Some("0")
    }

    fn retry_time(&self) -> Option<Time> {
        let now = Utc::now().trunc_subsecs(0) + TimeDelta::seconds(1);
        let time = match self.header("retry-after") {
            Some(text) => match text.parse::<u32>() {
                Ok(seconds) => now + TimeDelta::seconds(seconds.into()),
                Err(_) => DateTime::parse_from_rfc2822(text).ok()?.to_utc(),
            },
            None if self.is_quota_spent() => Time::from_timestamp(self.header("x-ratelimit-reset")?.parse().ok()?, 0)?,
            None => return None,
        };
        // No limit lasts over an hour, and the two clocks may differ.
        Some(time.clamp(now, now + TimeDelta::hours(1)))
    }
}

impl Client {
    pub fn new(address: &ForgeAddress, token: &str) -> anyhow::Result<Self> {
        let token = token.trim();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the forge's token is empty, or holds more than the token; set RECONVENE_FORGE_TOKEN to the token alone"
        );
        let mut headers = HeaderMap::new();
        if address.kind == ForgeKind::GitHub {
            headers.insert(header::ACCEPT, HeaderValue::from_static("application/vnd.github+json"));
            // Every Enterprise Server has this version.
            headers.insert("x-github-api-version", HeaderValue::from_static("2022-11-28"));
        }
        let api = address.rest_url();
        let http = http::builder(&api).user_agent(concat!("reconvene/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            http: http.default_headers(headers).redirect(redirect::Policy::none()).timeout(TIMEOUT).build()?,
            origin: api.origin(),
            site: address.url.as_str().trim_end_matches('/').to_owned(),
            token: token.to_owned(),
            limited_until: Mutex::default(),
            cache: Mutex::default(),
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<T> {
        self.read(&*self.fetch(url).await?)
    }

    pub async fn write<T: DeserializeOwned>(&self, method: Method, url: &Url, body: &Value) -> Result<T> {
        self.read(&self.send(method, url, Some(body), None).await?)
    }

    /// GraphQL fails with the status 200, also at its rate limit.
    pub async fn query<T: DeserializeOwned>(&self, url: &Url, body: &Value) -> Result<T> {
        let answer = self.send(Method::POST, url, Some(body), None).await?;
        let errors = self.read::<Value>(&answer)?["errors"].take();
        let Some(error) = errors.get(0) else { return self.read(&answer) };
        let words = self.words(&answer);
        Err(match error["type"].as_str() {
            _ if answer.is_quota_spent() || words.to_lowercase().contains("rate limit") => self.start_waiting(&answer),
            Some("RATE_LIMITED") => self.start_waiting(&answer),
            // Such as a timeout. An error in the query itself has `extensions`.
            None if error.get("extensions").is_none() => self.failing(&answer),
            _ => ForgeError::refused(format!("{} refused a query{words}. Check the token's permissions", self.site)),
        })
    }

    /// A conditional GET. A refusal is an answer here, and becomes an error in `read`.
    pub async fn fetch(&self, url: &Url) -> Result<Arc<Answer>> {
        let known = locked(&self.cache).get(url);
        let answer = self.send(Method::GET, url, None, known.as_ref().and_then(|it| it.header("etag"))).await?;
        if let Some(known) = known.filter(|_| answer.status == StatusCode::NOT_MODIFIED) {
            return Ok(known);
        }
        let answer = Arc::new(answer);
        if answer.status == StatusCode::OK && answer.header("etag").is_some() {
            locked(&self.cache).keep(url, Arc::clone(&answer));
        }
        Ok(answer)
    }

    pub fn forget(&self, url: &Url) {
        locked(&self.cache).forget(url);
    }

    pub fn read<T: DeserializeOwned>(&self, answer: &Answer) -> Result<T> {
        let (site, Answer { asked, status, .. }) = (&self.site, answer);
        if !status.is_success() {
            let cure = match *status {
                StatusCode::FORBIDDEN => ". Check the token's scopes, and that its account may write to the repository",
                StatusCode::NOT_FOUND => ". Check that it exists, and that the token's account may see it",
                _ => "",
            };
            return Err(ForgeError::refused(format!(
                "{site} refused {asked} with {status}{}{cure}",
                self.words(answer)
            )));
        }
        serde_json::from_slice(&answer.body).map_err(|error| {
            let error = self.fit_to_show(&error.to_string());
            ForgeError::refused(format!(
                "the answer of {site} to {asked} cannot be read: {error}. Check the kind and the URL in --forge"
            ))
        })
    }

    /// Redirects are followed here, since the library would turn a POST to a renamed repository into a GET.
    async fn send(&self, method: Method, url: &Url, body: Option<&Value>, etag: Option<&str>) -> Result<Answer> {
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let answer = self.send_once(method.clone(), &url, body, etag).await?;
            match (answer.status.as_u16(), answer.header("location").and_then(|to| url.join(to).ok())) {
                (301 | 302 | 307 | 308, Some(to)) => url = to,
                _ => return self.unless_unavailable(answer),
            }
        }
        Err(ForgeError::refused(format!("{} redirects without end. Check the URL in --forge", self.site)))
    }

    async fn send_once(&self, method: Method, url: &Url, body: Option<&Value>, etag: Option<&str>) -> Result<Answer> {
        let site = &self.site;
        if url.origin() != self.origin {
            let other = self.fit_to_show(&url.origin().ascii_serialization());
            return Err(ForgeError::refused(format!(
                "{site} points to {other}, which gets no token. If the forge has moved, give its new URL in --forge"
            )));
        }
        if let Some(until) = locked(&self.limited_until).filter(|until| *until > Utc::now()) {
            return Err(self.limited(until));
        }
        let asked = format!("{method} {}", self.fit_to_show(url.path()));
        let mut request = self.http.request(method, url.clone()).bearer_auth(&self.token);
        if let Some(body) = body {
            request = request.json(body);
        }
        if let Some(etag) = etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        let mut response = request.send().await.map_err(|error| self.unreachable(error))?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MOST_ANSWER_BYTES {
                return Err(ForgeError::refused(format!("the answer of {site} to {asked} is too long to read")));
            }
        }
        Ok(Answer { status: response.status(), body, headers: response.headers().clone(), asked })
    }

    fn unless_unavailable(&self, answer: Answer) -> Result<Answer> {
        match answer.status.as_u16() {
            _ if answer.is_rate_limit() => Err(self.start_waiting(&answer)),
            401 => Err(ForgeError::unavailable(format!(
                "{} does not accept the token{}. Start the worker with a valid one in RECONVENE_FORGE_TOKEN",
                self.site,
                self.words(&answer)
            ))),
            408 | 500.. => Err(self.failing(&answer)),
            _ => Ok(answer),
        }
    }

    /// GitHub asks for a minute's wait where it names no time.
    fn start_waiting(&self, answer: &Answer) -> ForgeError {
        let until = answer.retry_time().unwrap_or_else(|| Utc::now().trunc_subsecs(0) + TimeDelta::seconds(61));
        let mut limited_until = locked(&self.limited_until);
        *limited_until = limited_until.max(Some(until));
        self.limited(limited_until.unwrap_or(until))
    }

    fn limited(&self, until: Time) -> ForgeError {
        let reason = format!("the token has met the rate limit of {}, which ends at {until}", self.site);
        ForgeError::Unavailable { reason: reason.into(), until: Some(until) }
    }

    fn failing(&self, answer: &Answer) -> ForgeError {
        let (site, words, Answer { asked, status, .. }) = (&self.site, self.words(answer), answer);
        let reason = format!("{site} failed at {asked} with {status}{words}. Check that the forge is up");
        ForgeError::Unavailable { reason: reason.into(), until: answer.retry_time() }
    }

    fn unreachable(&self, error: reqwest::Error) -> ForgeError {
        let cause = self.fit_to_show(&anyhow::Error::from(error.without_url()).root_cause().to_string());
        ForgeError::unavailable(format!("{} cannot be reached: {cause}. Check the network and --forge", self.site))
    }

    fn words(&self, answer: &Answer) -> String {
        let words = self.fit_to_show(answer.explanation().trim_end_matches('.'));
        if words.is_empty() { words } else { format!(": {words}") }
    }

    /// Some forges repeat a token that they do not know.
    fn fit_to_show(&self, words: &str) -> String {
        Text::from(words.replace(&self.token, "[token]").replace('\n', " ")).headline(500)
    }
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

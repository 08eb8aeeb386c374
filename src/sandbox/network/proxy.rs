//! The HTTP proxy that is a job's only way out: `CONNECT`, and plain requests.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use http_body_util::{Either, Empty, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{CONNECTION, HOST, HeaderValue, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use hyper::http::uri::Scheme;
use hyper::service::service_fn;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::destination::Destination;
use super::policy::Policy;
use super::relay;
use super::route::{self, Route};
use super::traffic::Traffic;
use crate::sandbox::init::control::Control;

type Answer = Response<Either<Incoming, Full<Bytes>>>;

pub(super) struct Proxy {
    pub policy: Policy,
    pub job: Control,
    pub traffic: Traffic,
}

/// A `CONNECT` that has been granted.
struct Tunnel {
    near: OnUpgrade,
    far: TcpStream,
    /// What the far end has said already.
    said: Bytes,
}

impl Proxy {
    /// Serves one connection of the job's.
    pub async fn serve(self: Arc<Self>, stream: TcpStream) -> Result<()> {
        let tunnel = Mutex::new(None);
        let service = service_fn(|request| async {
            let (answer, granted) = self.answer(request).await;
            *tunnel.lock().unwrap_or_else(PoisonError::into_inner) = granted;
            Ok::<_, Infallible>(answer)
        });
        let mut server = hyper::server::conn::http1::Builder::new();
        server.preserve_header_case(true).auto_date_header(false);
        server.serve_connection(TokioIo::new(stream), service).with_upgrades().await?;
        let Some(Tunnel { near, mut far, said }) = tunnel.into_inner().ok().flatten() else { return Ok(()) };
        let (mut near, early) = unwrapped(near.await?)?;
        near.write_all(&said).await?;
        far.write_all(&early).await?;
        Ok(relay::join(near, far).await?)
    }

    async fn answer(&self, request: Request<Incoming>) -> (Answer, Option<Tunnel>) {
        let own = |status, words: String| (own_answer(status, format!("Reconvene: {words}\n")), None);
        let Some((scheme, to)) = wanted(&request) else {
            return own(StatusCode::BAD_REQUEST, "this proxy takes CONNECT HOST:PORT, and http:// addresses".into());
        };
        let carried = match route::open(&self.policy, &self.job, scheme, &to).await {
            Ok(Ok(route)) => {
                if !matches!(route, Route::Inside(_)) {
                    self.traffic.note_success();
                }
                carry(request, route, &to).await
            }
            Ok(Err(refusal)) => {
                let notice = refusal.notice(&to);
                if !to.is_in(&self.policy.hosts.needless) {
                    self.traffic.note_refusal(notice.clone());
                }
                return own(StatusCode::FORBIDDEN, notice.detail.to_string());
            }
            Err(error) => Err(error),
        };
        carried.unwrap_or_else(|error| {
            tracing::info!("a job cannot reach {to}: {error:#}");
            own(StatusCode::BAD_GATEWAY, format!("cannot reach {to}: {error:#}"))
        })
    }
}

fn own_answer(status: StatusCode, body: String) -> Answer {
    let mut answer = Response::new(Either::Right(body.into()));
    *answer.status_mut() = status;
    answer
}

/// The scheme only picks among the worker's own proxies.
fn wanted(request: &Request<Incoming>) -> Option<(Scheme, Destination)> {
    let uri = request.uri();
    if request.method() == Method::CONNECT {
        Some((Scheme::HTTPS, Destination::new(uri.host()?, uri.port_u16()?)?))
    } else {
        let scheme = uri.scheme().filter(|&scheme| *scheme == Scheme::HTTP)?;
        Some((scheme.clone(), Destination::new(uri.host()?, uri.port_u16().unwrap_or(80))?))
    }
}

async fn carry(mut request: Request<Incoming>, route: Route, to: &Destination) -> Result<(Answer, Option<Tunnel>)> {
    if request.method() != Method::CONNECT {
        return Ok((forward(request, route, to).await?.map(Either::Left), None));
    }
    let (far, said) = match route {
        Route::Inside(stream) | Route::Direct(stream) => (stream, Bytes::new()),
        Route::Upstream(stream, login) => {
            let mut onward =
                Request::connect(to.to_string()).header(HOST, to.to_string()).body(Empty::<Bytes>::new())?;
            onward.headers_mut().extend(login.map(|login| (PROXY_AUTHORIZATION, login)));
            let answer = exchange(stream, onward).await?;
            ensure!(answer.status().is_success(), "the worker's own proxy answers {}", answer.status());
            unwrapped(hyper::upgrade::on(answer).await?)?
        }
    };
    Ok((own_answer(StatusCode::OK, String::new()), Some(Tunnel { near: hyper::upgrade::on(&mut request), far, said })))
}

async fn forward(mut request: Request<Incoming>, route: Route, to: &Destination) -> Result<Response<Incoming>> {
    // The host that was checked, whatever the job wrote: one address may serve many sites.
    let server = to.to_string();
    let server = server.strip_suffix(":80").unwrap_or(&server);
    let path = request.uri().path_and_query().map_or("/", |path| path.as_str()).to_owned();
    let headers = request.headers_mut();
    [PROXY_AUTHORIZATION.as_str(), CONNECTION.as_str(), "proxy-connection", "upgrade"]
        .into_iter()
        .for_each(|name| drop(headers.remove(name)));
    headers.insert(HOST, HeaderValue::from_str(server)?);
    let (stream, uri) = match route {
        Route::Inside(stream) | Route::Direct(stream) => (stream, path),
        Route::Upstream(stream, login) => {
            headers.extend(login.map(|login| (PROXY_AUTHORIZATION, login)));
            (stream, format!("http://{server}{path}"))
        }
    };
    *request.uri_mut() = Uri::try_from(uri)?;
    let answer = exchange(stream, request).await?;
    ensure!(!answer.headers().contains_key(PROXY_AUTHENTICATE), "the worker's own proxy answers {}", answer.status());
    Ok(answer)
}

/// The connection ends with the answer's body.
async fn exchange<B>(stream: TcpStream, request: Request<B>) -> Result<Response<Incoming>>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + Unpin + 'static,
{
    stream.set_nodelay(true)?;
    let mut client = hyper::client::conn::http1::Builder::new();
    let (mut sender, connection) = client.preserve_header_case(true).handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender.send_request(request).await?)
}

/// With what was read beyond the request or its answer.
fn unwrapped(upgraded: Upgraded) -> Result<(TcpStream, Bytes)> {
    let parts = upgraded.downcast::<TokioIo<TcpStream>>().ok().context("it is not a TCP connection")?;
    Ok((parts.io.into_inner(), parts.read_buf))
}

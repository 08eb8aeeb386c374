//! Asking opencode's own server whether it waits for its provider. Over ACP it says nothing of that.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::Request;
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, HOST};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::peer::Peer;
use super::retry::{Retries, Retry};
use crate::agent::presets::opencode::Server;
use crate::sandbox::network::Network;

const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Status {
    Retry {
        message: String,
        next: f64,
    },
    #[serde(other)]
    Other,
}

/// `network` is None for an agent that is not confined.
pub(super) async fn watch(
    server: &Server,
    network: Option<Network>,
    workspace: &Path,
    peer: &Peer,
    retries: &Retries,
) -> Infallible {
    loop {
        sleep(BETWEEN_LOOKS).await;
        if peer.has_prompted()
            && let Ok(Ok(retry)) = timeout(PATIENCE, look(server, network.as_ref(), workspace)).await
        {
            retries.send_replace(retry);
        }
    }
}

async fn look(server: &Server, network: Option<&Network>, workspace: &Path) -> Result<Option<Retry>> {
    let stream = match network {
        Some(network) => network.connect(server.address).await?,
        None => TcpStream::connect(server.address).await?,
    };
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let folder = utf8_percent_encode(&workspace.to_string_lossy(), NON_ALPHANUMERIC).to_string();
    let request = Request::get(format!("/session/status?directory={folder}"))
        .header(HOST, server.address.to_string())
        .header(AUTHORIZATION, server.authorization())
        .body(Empty::<Bytes>::new())?;
    let body = Limited::new(sender.send_request(request).await?.into_body(), 1 << 20);
    let body = body.collect().await.map_err(anyhow::Error::from_boxed)?.to_bytes();
    // A subagent has a conversation of its own.
    let conversations: HashMap<String, Status> = serde_json::from_slice(&body)?;
    let retries = conversations.into_values().filter_map(|status| match status {
        Status::Retry { message, next } => Some(Retry::new(&message, Some(next as i64))),
        Status::Other => None,
    });
    Ok(retries.max_by_key(|retry| retry.at))
}

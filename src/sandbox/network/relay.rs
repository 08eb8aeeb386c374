//! Carrying connections, for as long as a job lasts.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

/// For each listener. Further connections wait, so that no job can use up the worker's descriptors.
const MOST_CONNECTIONS: usize = 512;

const BUFFER: usize = 128 << 10;

/// Gives each connection to `handle`, in a task that ends when this future is dropped.
pub async fn serve<F: Future<Output: Send> + Send + 'static>(
    listener: TcpListener,
    handle: impl Fn(TcpStream) -> F,
) -> ! {
    let (room, mut tasks) = (Arc::new(Semaphore::new(MOST_CONNECTIONS)), JoinSet::new());
    loop {
        let place = Arc::clone(&room).acquire_owned().await;
        while tasks.try_join_next().is_some() {}
        match listener.accept().await {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                let handled = handle(stream);
                tasks.spawn(async move { drop((handled.await, place)) });
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

/// Copies both ways until both are done.
pub async fn join(mut near: TcpStream, mut far: TcpStream) -> std::io::Result<()> {
    far.set_nodelay(true)?;
    tokio::io::copy_bidirectional_with_sizes(&mut near, &mut far, BUFFER, BUFFER).await.map(drop)
}

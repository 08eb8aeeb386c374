//! A stand-in for all that lies outside: one server on loopback, which is the worker's own proxy and every site too.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::*;

/// The only names that the worker can look up. Those with public addresses are reached through the proxy alone.
const HOSTS: &str =
    "127.0.0.1 localhost intranet.test\n10.1.2.3 inward.test\n169.254.0.7 link.test\n192.0.2.1 public.test\n";

type Site = dyn Fn(&str) -> Option<Vec<u8>> + Send + Sync;

pub struct Internet {
    pub port: u16,
    heard: Arc<Mutex<String>>,
}

impl Internet {
    /// Every site greets with its name.
    pub fn new() -> Self {
        Self::serving(|address| Some(format!("hello from {address}").into()))
    }

    /// `site` gets `HOST/PATH`.
    pub fn serving(site: impl Fn(&str) -> Option<Vec<u8>> + Send + Sync + 'static) -> Self {
        let (listener, heard, site) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<String>>::default(), Arc::new(site));
        let internet = Self { port: listener.local_addr().unwrap().port(), heard: Arc::clone(&heard) };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (heard, site) = (Arc::clone(&heard), Arc::clone(&site));
                std::thread::spawn(move || answer(&stream, &heard, &*site));
            }
        });
        internet
    }

    /// The heads of all requests so far.
    pub fn heard(&self) -> String {
        self.heard.lock().unwrap().clone()
    }

    /// Starts the world's worker behind it. `adjust` gives it its flags and variables.
    pub fn start_worker(&self, world: &mut World, adjust: impl FnOnce(&mut Command) -> &mut Command) {
        let (folder, proxy) = (Repo::at(world.folder(), ""), format!("http://worker:hunter2@127.0.0.1:{}", self.port));
        folder.write("hosts", HOSTS);
        folder.write("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n");
        let mut worker = world.worker_command("home");
        worker.env("HTTP_PROXY", &proxy).env("HTTPS_PROXY", &proxy).env("NO_PROXY", "intranet.test");
        let mounts = ["--ro-bind", "hosts", "/etc/hosts", "--ro-bind", "nsswitch.conf", "/etc/nsswitch.conf"];
        world.worker = None;
        world.worker = Some(world.start(&mut with_mounts(adjust(&mut worker), &mounts)));
    }
}

/// A tunnel to the port 80 carries a plain request. It has no certificate, and so refuses any other.
fn answer(mut stream: &TcpStream, heard: &Mutex<String>, site: &Site) -> Option<()> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    loop {
        let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
        *heard.lock().unwrap() += &(head.join("\n") + "\n");
        let target = head.first()?.split(' ').nth(1)?;
        if head[0].starts_with("CONNECT") && target.ends_with(":80") {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
            continue;
        }
        let host = head.iter().find_map(|line| Some(line.to_lowercase().strip_prefix("host: ")?.to_owned()));
        let address =
            target.strip_prefix("http://").map_or(format!("{}{target}", host.unwrap_or_default()), str::to_owned);
        let found = site(&address).filter(|_| !head[0].starts_with("CONNECT"));
        let (status, body) = found.map_or((404, Vec::new()), |body| (200, body));
        let head = format!(
            "HTTP/1.1 {status} \r\nContent-Type: text/html\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        return stream.write_all(&[head.as_bytes(), &body].concat()).ok();
    }
}

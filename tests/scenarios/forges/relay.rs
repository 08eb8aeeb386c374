//! Stands between a worker and its forge, and kills the worker once a write has been made and before it hears so.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};

#[derive(Default)]
pub struct Ambush {
    /// None while nobody is to be killed.
    pub victim: Option<u32>,
    /// Each of these writes has had its kill.
    pub sprung: HashSet<String>,
    pub kills: usize,
}

pub struct Relay {
    /// The forge's `HOST:PORT`, and its own.
    addresses: [String; 2],
    pub ambush: Arc<Mutex<Ambush>>,
}

impl Relay {
    pub fn before(flag: &str) -> Self {
        let forge = url::Url::parse(flag.split_once('=').unwrap().1).unwrap().authority().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { addresses: [forge, listener.local_addr().unwrap().to_string()], ambush: Arc::default() };
        let (addresses, ambush) = (relay.addresses.clone(), Arc::clone(&relay.ambush));
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| connect(client, &addresses, &ambush))
        });
        relay
    }

    /// The same address, by way of the relay.
    pub fn through(&self, address: &str) -> String {
        address.replace(&self.addresses[0], &self.addresses[1])
    }
}

fn connect(client: TcpStream, [forge, own]: &[String; 2], ambush: &Arc<Mutex<Ambush>>) {
    let Ok(server) = TcpStream::connect(forge) else { return };
    let (write, ambush) = (Arc::new(Mutex::new(None)), Arc::clone(ambush));
    let (asked, link) =
        (Arc::clone(&write), regex::bytes::Regex::new(&format!("<http://{}", regex::escape(forge))).unwrap());
    pump(&client, &server, move |bytes| {
        let line = String::from_utf8_lossy(bytes).lines().next().unwrap_or_default().to_owned();
        let only_reads = line.contains("graphql") || line.contains("upload-pack");
        if (line.starts_with("POST ") || line.starts_with("PATCH ")) && !only_reads {
            *asked.lock().unwrap() = Some(line);
        }
        bytes.to_vec()
    });
    let own = format!("<http://{own}");
    pump(&server, &client, move |bytes| {
        let mut ambush = ambush.lock().unwrap();
        if let Some((line, victim)) = write.lock().unwrap().take().zip(ambush.victim)
            && ambush.sprung.insert(line)
        {
            kill_process(Pid::from_raw(victim as i32).unwrap(), Signal::KILL).unwrap();
            (ambush.victim, ambush.kills) = (None, ambush.kills + 1);
        }
        link.replace_all(bytes, own.as_bytes()).into_owned()
    });
}

fn pump(from: &TcpStream, to: &TcpStream, pass: impl Fn(&[u8]) -> Vec<u8> + Send + 'static) {
    let (mut from, mut to, mut buffer) = (from.try_clone().unwrap(), to.try_clone().unwrap(), vec![0; 1 << 16]);
    std::thread::spawn(move || {
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && to.write_all(&pass(&buffer[..length])).is_ok()
        {}
        let _ = to.shutdown(Shutdown::Write);
    });
}

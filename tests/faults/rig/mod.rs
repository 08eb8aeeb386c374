//! The means to break things, a user who keeps working meanwhile, and a judge of the outcome.

mod audit;
mod checker;
mod client;
mod member;
mod order;
mod outage;
mod protocol;
mod proxy;

use rustix::process::{Pid, Signal, kill_process};

pub use self::audit::Audit;
pub use self::checker::{check, processes_of};
pub use self::client::{Client, Door};
pub use self::member::{Disk, Member, readiness};
pub use self::order::{Order, Origin};
pub use self::outage::{OwnServers, Server};
pub use self::protocol::Act;
pub use self::proxy::{Proxy, Side, Trap};

/// The variable `FAULTS_<name>`, by which scripts/faults makes a test longer.
pub fn size(name: &str, usual: usize) -> usize {
    std::env::var(format!("FAULTS_{name}")).map_or(usual, |given| given.parse().expect("a size is a whole number"))
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

//! Each kind of harm, and its end.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;

use self::Fault::*;
use super::super::rig::*;
use super::{LEASE, Storm};
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Freeze,
    Terminate,
    WipeCache,
    FillDisk,
    CutPostgres,
    CutRabbitMq,
    StallPostgres,
    StallRabbitMq,
    KillPostgres,
    KillRabbitMq,
    EmptyRabbitMq,
    PurgeQueues,
    DeleteQueues,
    MemoryAlarm,
    RepeatMessages,
}

pub const TO_WORKERS: &[Fault] =
    &[Kill, Freeze, Terminate, WipeCache, FillDisk, CutPostgres, CutRabbitMq, StallPostgres, StallRabbitMq];
pub const TO_SERVERS: &[Fault] =
    &[KillPostgres, KillRabbitMq, EmptyRabbitMq, PurgeQueues, DeleteQueues, MemoryAlarm, RepeatMessages];

const LANES: [&str; 5] = ["turn", "assemble", "gate", "steer", "merge"];

impl Storm<'_> {
    /// Returns when the cause is gone, but not its effects. False if there was nothing to harm.
    pub(super) fn strike(&self, fault: Fault, random: &mut Rng) -> bool {
        let (member, servers) = (self.victim(random), self.world.servers);
        let a_while = LEASE.mul_f64(random.f64() * 1.5);
        match fault {
            Kill => {
                signal(member.pid(), Signal::KILL);
                sleep(a_while);
                member.restart();
            }
            Freeze => {
                signal(member.pid(), Signal::STOP);
                sleep(LEASE * 3 / 2 + a_while);
                signal(member.pid(), Signal::CONT);
            }
            Terminate => {
                signal(member.pid(), Signal::TERM);
                assert_eq!(member.worker().as_mut().unwrap().ended(), Some(0));
                member.restart();
            }
            WipeCache => return self.members.iter().filter(|member| member.wipe_cache()).count() > 0,
            FillDisk => {
                let _full = self.members[2].fill_disk();
                sleep(LEASE + a_while);
            }
            CutPostgres => return member.postgres.cut() > 0,
            CutRabbitMq => return member.rabbitmq.cut() > 0,
            StallPostgres => return member.postgres.stall() > 0,
            StallRabbitMq => return member.rabbitmq.stall() > 0,
            KillPostgres | KillRabbitMq => {
                servers.kill(if fault == KillPostgres { Server::Postgres } else { Server::RabbitMq });
                sleep(a_while);
                servers.revive();
            }
            EmptyRabbitMq => {
                // The subscriber's queue goes too. It is read to its end first, and is back before any worker is.
                self.members.iter().for_each(|member| member.rabbitmq.refuse(true));
                self.audit.catch_up();
                servers.kill(Server::RabbitMq);
                servers.revive_empty(self.world);
                self.audit.subscribe();
                self.members.iter().for_each(|member| member.rabbitmq.refuse(false));
            }
            PurgeQueues => {
                return self.on_each_queue(async |it, name| it.queue_purge(name.into(), Default::default()).await);
            }
            DeleteQueues => {
                return self.on_each_queue(async |it, name| it.queue_delete(name.into(), Default::default()).await);
            }
            MemoryAlarm => {
                let _alarm = servers.memory_alarm();
                let broker = self.world.broker();
                until("the alarm blocks a publisher", || {
                    let publish = broker.channel.basic_publish(
                        "".into(),
                        "nowhere".into(),
                        Default::default(),
                        b"",
                        Default::default(),
                    );
                    block_on(async { drop(tokio::time::timeout(Duration::from_millis(100), publish).await) });
                    broker.is_blocked()
                });
                sleep(a_while);
            }
            RepeatMessages => return self.repeat_messages(),
        }
        true
    }

    /// A worker that has a turn running, if one has within a lease.
    fn victim(&self, random: &mut Rng) -> &Member<'_> {
        let (started, first) = (Instant::now(), random.usize(..self.members.len()));
        let mut members = self.members.iter().cycle().skip(first);
        members.find(|member| member.runs_a_turn() || started.elapsed() > LEASE).unwrap()
    }

    /// False if none of them exists just now.
    fn on_each_queue(&self, act: impl AsyncFn(&lapin::Channel, String) -> lapin::Result<u32>) -> bool {
        let requests = ["runs", "steers", "reviews", "rejected"].map(|name| format!("reconvene.{name}"));
        let queues = LANES.map(|lane| format!("reconvene.jobs.{lane}")).into_iter().chain(requests);
        let done = queues.filter(|name| {
            let broker = self.world.broker();
            block_on(act(&broker.channel, name.clone())).is_ok()
        });
        done.count() > 0
    }

    /// The latest requests again, and for their runs a message for each early job, in every queue.
    fn repeat_messages(&self) -> bool {
        let latest: Vec<_> = self.accepted.lock().unwrap().iter().rev().take(12).cloned().collect();
        let broker = self.world.broker();
        let publish = |exchange: &str, key: &str, body: &Value| {
            let (body, options) = (body.to_string(), Default::default());
            let publish =
                broker.channel.basic_publish(exchange.into(), key.into(), options, body.as_bytes(), Default::default());
            block_on(publish).is_ok()
        };
        let repeat = |(key, body): &(&str, Value)| {
            let job = |lane: &str, job| json!({ "run_id": body["run_id"], "job": job, "lane": lane, "subject": "a" });
            let in_lane = |lane: &&str| (1..6).all(|n| publish("", &format!("reconvene.jobs.{lane}"), &job(lane, n)));
            publish("reconvene", key, body) && (*key != "run" || LANES.iter().all(in_lane))
        };
        !latest.is_empty() && latest.iter().all(repeat) && block_on(broker.channel.wait_for_confirms()).is_ok()
    }
}

//! As much of the two wire protocols as it takes to tell where a commit, a publish or an acknowledgement is.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};
use uuid::Uuid;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Postgres,
    Amqp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    /// The end of any transaction that names the run, be it one statement or many, a read or a write.
    Commit,
    Publish,
    Acknowledge,
}

impl Protocol {
    /// A client's first message has a shape of its own.
    pub async fn read(self, from: &mut (impl AsyncRead + Unpin), is_greeting: bool) -> io::Result<Vec<u8>> {
        let head = match (self, is_greeting) {
            (Self::Postgres, true) => 4,
            (Self::Postgres, false) => 5,
            (Self::Amqp, true) => 8,
            (Self::Amqp, false) => 7,
        };
        let mut message = vec![0; head];
        from.read_exact(&mut message).await?;
        let length = u32::from_be_bytes(message[head - 4..].try_into().unwrap()) as usize;
        let rest = match (self, is_greeting) {
            (Self::Postgres, _) => length - 4,
            (Self::Amqp, true) => 0,
            (Self::Amqp, false) => length + 1,
        };
        message.resize(head + rest, 0);
        from.read_exact(&mut message[head..]).await?;
        Ok(message)
    }
}

/// What has passed on one connection.
#[derive(Default)]
pub struct Dialogue {
    is_in_transaction: bool,
    names_the_run: bool,
}

impl Dialogue {
    pub fn server_says(&mut self, protocol: Protocol, message: &[u8]) {
        if let (Protocol::Postgres, [b'Z', .., status]) = (protocol, message) {
            self.is_in_transaction = *status != b'I';
        }
    }

    /// The act that this message completes, if it does.
    pub fn client_says(&mut self, protocol: Protocol, message: &[u8], run: Uuid) -> Option<Act> {
        let holds = |part: &[u8]| memchr::memmem::find(message, part).is_some();
        let names_the_run = holds(run.as_bytes()) || holds(run.to_string().as_bytes());
        match (protocol, message) {
            // A body frame, and the method `basic.ack`.
            (Protocol::Amqp, [3, ..]) => names_the_run.then_some(Act::Publish),
            (Protocol::Amqp, [1, _, _, _, _, _, _, 0, 60, 0, 80, ..]) => Some(Act::Acknowledge),
            (Protocol::Amqp, _) => None,
            (Protocol::Postgres, _) => {
                self.names_the_run |= names_the_run;
                let is_end = match message[0] {
                    b'Q' | b'S' if !self.is_in_transaction => true,
                    b'Q' => holds(b"COMMIT"),
                    _ => false,
                };
                (is_end && std::mem::take(&mut self.names_the_run)).then_some(Act::Commit)
            }
        }
    }
}

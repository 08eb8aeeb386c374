//! A pipe whose closing ends a sandbox, however the worker let go of it.
//!
//! `--die-with-parent` takes hold only once the sandbox is set up. One whose worker or outer process is killed in those
//! milliseconds would otherwise run on for ever.

use std::io::{PipeReader, PipeWriter};
use std::os::fd::AsRawFd;

use rustix::io::{FdFlags, fcntl_setfd};

pub(super) struct Lifeline {
    watched: PipeReader,
    held: PipeWriter,
}

impl Lifeline {
    pub fn new() -> std::io::Result<Self> {
        let (watched, held) = std::io::pipe()?;
        // Another child that starts meanwhile inherits this end too, which keeps nothing alive.
        fcntl_setfd(&watched, FdFlags::empty())?;
        Ok(Self { watched, held })
    }

    /// The words to put before a command, only ever inside a process namespace of its own: `-1` is all that is in there.
    /// The shell goes by bubblewrap's name, so that a missing program is reported as the sandbox's failure to start it.
    pub fn watcher(&self) -> [String; 4] {
        let wait = format!("while read -r _; do :; done </proc/self/fd/{}", self.watched.as_raw_fd());
        let script = format!(r#"( ({wait} && kill -KILL -1) & ) >/dev/null 2>&1; exec "$@""#);
        ["/bin/sh".into(), "-c".into(), script, "bwrap".into()]
    }

    pub fn into_held_end(self) -> PipeWriter {
        self.held
    }
}

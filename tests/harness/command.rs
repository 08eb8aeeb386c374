//! Running programs with nothing of the developer's environment.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use super::Value;

/// `folder/user` is its home, and `folder/bin` leads its `PATH`.
pub fn clean_command(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let (bin, home) = (folder.join("bin"), folder.join("user"));
    if std::fs::create_dir(&bin).is_ok() {
        std::fs::create_dir_all(&home).unwrap();
        let bubblewrap = which::which("bwrap").expect("bubblewrap is missing; run scripts/setup");
        std::os::unix::fs::symlink(bubblewrap, bin.join("bwrap")).unwrap();
    }
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home).env("PATH", format!("{}:/usr/bin:/bin", bin.display())).env("USER", "tester");
    command.current_dir(folder).stdin(Stdio::null());
    command
}

#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status: output.status.code(), stdout, stderr }
    }

    /// What it printed, given that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        let printed = self.ok();
        serde_json::from_str(&printed).unwrap_or_else(|error| panic!("{error} in {printed}"))
    }

    /// Its complaint, given that it failed with this status.
    #[track_caller]
    pub fn fails(self, status: i32) -> String {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

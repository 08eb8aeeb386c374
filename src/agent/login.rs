//! Giving a preset's agent the user's login and settings, and nothing else of the home.
//!
//! It gets copies in a folder of its conversation. With the real folder it could read every other project's history,
//! and plant a hook that runs unconfined the next time the user starts it.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rustix::fs::{Mode, OFlags};
use uuid::Uuid;

use super::Talk;
use super::presets::{ModelChoice, PresetData, SignedOut};
use crate::home::{remove, write_private};
use crate::sandbox::{Mount, Place, inherited};

/// The copies of the login files. When dropped, a refreshed login is carried back and the copies are deleted.
#[derive(Default)]
pub(super) struct Logins(Vec<Login>);

struct Login {
    original: PathBuf,
    copy: PathBuf,
    contents: Vec<u8>,
}

impl PresetData {
    /// The agent's command line. `place` gains its program, its variables and its state folders.
    pub(super) fn equip(&self, talk: &Talk, place: &mut Place) -> Result<(Vec<String>, Logins)> {
        let name = self.command[0];
        let program = which::which(name)
            .map_err(|_| anyhow!("{name} is not on the worker's PATH; run `{}`", self.install_command()))?;
        let install = install_folder(&program.canonicalize()?, |folder| !talk.sandbox.holds_secrets(folder, place));
        place.mounts.push(Mount::read_only(&install, &install));

        if self.signed_out == SignedOut::CarriesOn && talk.agent.model.is_none() {
            self.require_login(talk)?;
        }
        self.defaults.iter().for_each(|(name, value)| place.set(name, value));
        place.env.extend(inherited(self.variables.iter().copied())?);
        self.password_variable.into_iter().for_each(|name| place.set(name, Uuid::new_v4().to_string()));
        if let Some((name, contents)) = self.defaults_file {
            write_private(&talk.session.file("defaults.json"), contents)?;
            let path = talk
                .sandbox
                .share(place, Mount::read_only(talk.session.file("defaults.json"), "/reconvene/defaults.json"));
            place.set(name, path);
        }

        let mut words: Vec<String> = self.command.iter().map(ToString::to_string).collect();
        match (&self.model, talk.agent.model.as_deref()) {
            (ModelChoice::Variable(name), Some(model)) => place.set(name, model),
            (ModelChoice::JsonVariable(name), Some(model)) => {
                place.set(name, serde_json::json!({ "model": model }).to_string())
            }
            (ModelChoice::Flag(flag), Some(model)) => words.push(format!("{flag}={model}")),
            (ModelChoice::ConfigOption, _) | (_, None) => {}
        }
        if talk.sandbox.confines() {
            return Ok((words, self.lend_state(talk, place)?));
        }
        place.env.extend(inherited(self.state_variable)?);
        Ok((words, Logins::default()))
    }

    /// Fails if there is nothing at all that could hold a login.
    pub(super) fn require_login(&self, talk: &Talk) -> Result<()> {
        let (home, variables) = (talk.sandbox.user_home(), inherited(self.variables.iter().copied())?);
        let mut names =
            variables.iter().map(|(name, _)| name.to_string_lossy()).chain(talk.agent.env.keys().map(Into::into));
        let has_key = names.any(|name| ["KEY", "TOKEN", "_USE_", "CONFIG"].iter().any(|sign| name.contains(sign)));
        let has_file = self.logins.iter().chain(self.settings).any(|file| self.users_own(home, file).exists());
        ensure!(has_key || has_file, "it is not signed in; {}", self.sign_in);
        Ok(())
    }

    /// Where the user has a file that is usually below the home.
    fn users_own(&self, home: &Path, file: &str) -> PathBuf {
        let moved = self.state_variable.and_then(std::env::var_os).filter(|folder| !folder.is_empty());
        match (moved, Path::new(file).strip_prefix(self.state[0])) {
            (Some(folder), Ok(name)) => Path::new(&folder).join(name),
            _ => home.join(file),
        }
    }

    fn lend_state(&self, talk: &Talk, place: &mut Place) -> Result<Logins> {
        let (home, mut logins) = (talk.sandbox.user_home(), Logins::default());
        for state in self.state {
            let folder = talk.session.state_folder(state)?;
            for file in self.logins.iter().chain(self.settings) {
                let original = self.users_own(home, file);
                let (Ok(name), Ok(contents)) = (Path::new(file).strip_prefix(state), fs::read(&original)) else {
                    continue;
                };
                let copy = folder.join(name);
                remove(&copy)?;
                write_private(&copy, &contents)?;
                if self.logins.contains(file) {
                    logins.0.push(Login { original: original.canonicalize()?, copy, contents });
                }
            }
            place.mounts.push(Mount::writable(folder, home.join(state)));
        }
        self.state_variable.into_iter().for_each(|name| place.set(name, home.join(self.state[0])));
        Ok(logins)
    }
}

/// What must be visible for the program to run: its npm tree, or else its own folder.
fn install_folder(program: &Path, may_show: impl Fn(&Path) -> bool) -> PathBuf {
    let npm_tree = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    npm_tree.into_iter().chain(program.parent()).find(|folder| may_show(folder)).unwrap_or(program).to_owned()
}

impl Logins {
    /// Refreshing a token can void the old one, so the user's file and the other turns must get the new one, and soon.
    pub async fn keep_in_step(&mut self) -> Infallible {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.carry_back();
            self.carry_in();
        }
    }

    fn carry_in(&mut self) {
        for login in &mut self.0 {
            let newer = read_json_file(&login.original).filter(|theirs| *theirs != login.contents);
            if let Some(newer) = newer.filter(|newer| write_private(&login.copy, newer).is_ok()) {
                login.contents = newer;
            }
        }
    }

    fn carry_back(&mut self) {
        for login in &mut self.0 {
            let Some(now) = read_json_file(&login.copy).filter(|now| *now != login.contents) else { continue };
            let user_has_not_changed_it = fs::read(&login.original).is_ok_and(|theirs| theirs == login.contents);
            if user_has_not_changed_it && write_private(&login.original, &now).is_ok() {
                login.contents = now;
            }
        }
    }
}

impl Drop for Logins {
    fn drop(&mut self) {
        self.carry_back();
        self.0.iter().for_each(|login| drop(remove(&login.copy)));
    }
}

/// The agent controls this path. Through a link it could have the worker hand it any file on the machine.
fn read_json_file(path: &Path) -> Option<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut contents = Vec::new();
    File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?).take(1 << 20).read_to_end(&mut contents).ok()?;
    let fields: serde_json::Map<_, _> = serde_json::from_slice(&contents).ok()?;
    (!fields.is_empty()).then_some(contents)
}

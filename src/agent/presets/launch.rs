//! Giving a preset's agent the user's login and settings, and nothing else of the home.
//!
//! It gets copies in a folder of its conversation. With the real folder it could read every other project's history,
//! and plant a hook that runs unconfined the next time the user starts it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use uuid::Uuid;

use super::login::LentLogin;
use super::opencode;
use super::table::{ModelChoice, PresetData};
use crate::agent::{AgentCall, hosts};
use crate::home::{remove, write_private};
use crate::sandbox::{Mount, Place, inherited};

/// How to start an ACP agent once.
pub(crate) struct Launch {
    pub words: Vec<String>,
    /// To be chosen over ACP.
    pub model: Option<String>,
    pub login: Option<LentLogin>,
}

impl PresetData {
    /// `place` gains its program, its variables, its hosts and its state folders.
    pub(crate) fn equip(&self, call: &AgentCall, place: &mut Place) -> Result<Launch> {
        let name = self.command[0];
        let program = which::which(name)
            .map_err(|_| anyhow!("{name} is not on the worker's PATH; run `{}`", self.install_command()))?;
        let install = install_folder(&program.canonicalize()?, |folder| !call.sandbox.holds_secrets(folder, place));
        place.mounts.push(Mount::read_only(&install, &install));

        self.defaults.iter().for_each(|(name, value)| place.set(name, value));
        let variables = inherited(self.variables.iter().copied())?;
        place.hosts.operators.extend(hosts::in_variables(&variables));
        for file in self.settings.iter().flat_map(|file| fs::read(self.users_own(call.sandbox.user_home(), file))) {
            place.hosts.operators.extend(hosts::in_settings(&String::from_utf8_lossy(&file)));
        }
        place.hosts.public.extend(self.hosts.iter().filter_map(|host| hosts::from_template(host)));
        place.hosts.needless.extend(self.needless_hosts.iter().filter_map(|host| hosts::from_template(host)));
        place.env.extend(variables);
        self.password_variable.into_iter().for_each(|name| place.set(name, Uuid::new_v4().to_string()));
        if let Some((name, contents)) = self.defaults_file {
            write_private(&call.session.file("defaults.json"), contents)?;
            let path = call
                .sandbox
                .share(place, Mount::read_only(call.session.file("defaults.json"), "/reconvene/defaults.json"));
            place.set(name, path);
        }

        let mut words: Vec<String> = self.command.iter().map(ToString::to_string).collect();
        let mut model = None;
        match (&self.model, call.agent.model.as_deref()) {
            (ModelChoice::Variable(name), Some(model)) => place.set(name, model),
            (ModelChoice::JsonVariable(name), Some(model)) => {
                place.set(name, serde_json::json!({ "model": model }).to_string())
            }
            (ModelChoice::Flag(flag), Some(model)) => words.push(format!("{flag}={model}")),
            (ModelChoice::Opencode, chosen) => {
                if chosen.is_none() {
                    self.require_login(call)?;
                }
                model = Some(opencode::confine(chosen, call.sandbox.user_home(), place)?);
            }
            (ModelChoice::ConfigOption, chosen) => model = chosen.map(str::to_owned),
            (_, None) => {}
        }
        if call.sandbox.confines() {
            return Ok(Launch { words, model, login: self.lend_state(call, place)? });
        }
        place.env.extend(inherited(self.state_variable)?);
        Ok(Launch { words, model, login: None })
    }

    fn files(&self) -> impl Iterator<Item = &'static str> {
        self.login.map(|login| login.path).into_iter().chain(self.settings.iter().copied())
    }

    /// Fails if there is nothing at all that could hold a login.
    pub(crate) fn require_login(&self, call: &AgentCall) -> Result<()> {
        let (home, variables) = (call.sandbox.user_home(), inherited(self.variables.iter().copied())?);
        let mut names =
            variables.iter().map(|(name, _)| name.to_string_lossy()).chain(call.agent.env.keys().map(Into::into));
        let has_key = names.any(|name| ["KEY", "TOKEN", "_USE_", "CONFIG"].iter().any(|sign| name.contains(sign)));
        let has_file = self.files().any(|file| self.users_own(home, file).exists());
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

    fn lend_state(&self, call: &AgentCall, place: &mut Place) -> Result<Option<LentLogin>> {
        let (home, mut lent) = (call.sandbox.user_home(), None);
        for state in self.state {
            let folder = call.session.state_folder(state)?;
            for file in self.files() {
                let original = self.users_own(home, file);
                let (Ok(name), Ok(contents)) = (Path::new(file).strip_prefix(state), fs::read(&original)) else {
                    continue;
                };
                let copy = folder.join(name);
                remove(&copy)?;
                write_private(&copy, &contents)?;
                if let Some(login) = self.login.filter(|login| login.path == file) {
                    lent = Some(LentLogin::new(login, &original, copy, &contents)?);
                }
            }
            place.mounts.push(Mount::writable(folder, home.join(state)));
        }
        self.state_variable.into_iter().for_each(|name| place.set(name, home.join(self.state[0])));
        Ok(lent)
    }
}

/// What must be visible for the program to run: its npm tree, or else its own folder.
fn install_folder(program: &Path, may_show: impl Fn(&Path) -> bool) -> PathBuf {
    let npm_tree = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    npm_tree.into_iter().chain(program.parent()).find(|folder| may_show(folder)).unwrap_or(program).to_owned()
}

//! Starting a preset's agent: its program, variables, hosts and model.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::login::LentLogin;
use super::opencode::{self, Server};
use super::table::{ModelChoice, PresetData};
use crate::agent::{AgentCall, hosts};
use crate::home::write_private;
use crate::sandbox::{Mount, Place, inherited};

/// How to start an ACP agent once.
pub(crate) struct Launch {
    pub words: Vec<String>,
    /// To be chosen over ACP.
    pub model: Option<String>,
    pub login: Option<LentLogin>,
    pub server: Option<Server>,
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
        if let Some((name, contents)) = self.defaults_file {
            write_private(&call.session.file("defaults.json"), contents)?;
            let path = call
                .sandbox
                .share(place, Mount::read_only(call.session.file("defaults.json"), "/reconvene/defaults.json"));
            place.set(name, path);
        }

        let mut words: Vec<String> = self.command.iter().map(ToString::to_string).collect();
        let (mut model, mut server) = (None, None);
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
                server = Some(Server::arrange(&mut words, place)?);
            }
            (ModelChoice::ConfigOption, chosen) => model = chosen.map(str::to_owned),
            (_, None) => {}
        }
        if call.sandbox.confines() {
            return Ok(Launch { words, model, server, login: self.lend_state(call, place)? });
        }
        place.env.extend(inherited(self.state_variable)?);
        Ok(Launch { words, model, server, login: None })
    }
}

/// What must be visible for the program to run: its npm tree, or else its own folder.
fn install_folder(program: &Path, may_show: impl Fn(&Path) -> bool) -> PathBuf {
    let npm_tree = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    npm_tree.into_iter().chain(program.parent()).find(|folder| may_show(folder)).unwrap_or(program).to_owned()
}

//! Giving a preset's agent the user's login and settings, and nothing else of the home.
//!
//! It gets copies in a folder of its conversation. With the real folder it could read every other project's history,
//! and plant a hook that runs unconfined the next time the user starts it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};

use super::hooks::{self, Script, Scripts};
use super::login::LentLogin;
use super::settings::{self, Settings};
use super::table::{OtherLogin, PresetData};
use super::{claude, gemini};
use crate::agent::AgentCall;
use crate::home::{private_dir, remove, write_private};
use crate::sandbox::{Mount, Place, inherited};

/// What a hook's command may call the workspace.
const PROJECT_VARIABLES: [&str; 3] = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "QWEN_PROJECT_DIR"];

impl PresetData {
    fn files(&self) -> impl Iterator<Item = &'static str> {
        self.login.map(|login| login.path).into_iter().chain(self.settings.iter().copied())
    }

    fn moved_state(&self) -> Option<PathBuf> {
        self.state_variable.and_then(std::env::var_os).filter(|folder| !folder.is_empty()).map(PathBuf::from)
    }

    /// Where the user has a file that is usually below the home.
    pub(super) fn users_own(&self, home: &Path, file: &str) -> PathBuf {
        match (self.moved_state(), Path::new(file).strip_prefix(self.state[0])) {
            (Some(folder), Ok(name)) => folder.join(name),
            _ => home.join(file),
        }
    }

    fn has_login_file(&self, home: &Path) -> bool {
        self.login.is_some_and(|login| self.users_own(home, login.path).exists())
    }

    fn console_login(&self, home: &Path) -> Option<serde_json::Value> {
        let folder = self.moved_state().unwrap_or_else(|| home.to_owned());
        (self.other_login == OtherLogin::ClaudeConsole).then(|| claude::console_login(folder))?
    }

    /// Fails if there is nothing at all that could hold a login.
    pub(crate) fn require_login(&self, call: &AgentCall) -> Result<()> {
        let (home, variables) = (call.sandbox.user_home(), inherited(self.variables.iter().copied())?);
        let mut names = Vec::from_iter(variables.iter().map(|(name, _)| name.to_string_lossy().into_owned()));
        names.extend(call.agent.env.keys().cloned());
        let has_file = if self.other_login == OtherLogin::ClaudeConsole {
            names.extend(claude::variables(&self.users_own(home, self.settings[0])));
            self.has_login_file(home) || self.console_login(home).is_some()
        } else {
            self.files().any(|file| self.users_own(home, file).exists())
        };
        let is_key = |name: &String| {
            ["_KEY", "_TOKEN", "_CONFIG_CONTENT"].iter().any(|end| name.ends_with(end))
                || ["_TOKEN_", "_USE_"].iter().any(|sign| name.contains(sign))
        };
        ensure!(has_file || names.iter().any(is_key), "it is not signed in; {}", self.sign_in);
        Ok(())
    }

    /// The user's main settings, fitted to the sandbox. None if they are to be copied as they are.
    pub(super) fn own_settings(&self, call: &AgentCall) -> Option<(Settings, Scripts)> {
        let home = call.sandbox.user_home();
        let file = self.users_own(home, self.hooks_file?);
        let mut settings = if file.exists() { settings::read(&file)? } else { Settings::new() };
        if self.other_login == OtherLogin::GeminiKey {
            let saved = fs::read_to_string(home.join(self.state[0]).join(".env")).unwrap_or_default();
            gemini::choose_sign_in(&mut settings, self.has_login_file(home), |name| {
                let given = call.agent.env.get(name).cloned().or_else(|| std::env::var(name).ok());
                given.or_else(|| gemini::in_env_file(&saved, name)).filter(|value| !value.is_empty())
            });
        }
        let scripts = hooks::gather(&mut settings, |word| self.locate(call, word));
        (file.exists() || !settings.is_empty()).then_some((settings, scripts))
    }

    /// The file that a word in a hook's command names.
    fn locate(&self, call: &AgentCall, word: &str) -> Option<Script> {
        let (home, workspace) = (call.sandbox.user_home(), &call.place.workspace);
        let (start, rest) = word.split_once('/')?;
        let variable = start.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
        let (host, inside) = match variable {
            None if start.is_empty() => ("/".into(), "/".into()),
            None if start == "~" => (home.to_owned(), home.to_owned()),
            Some("HOME") => (home.to_owned(), home.to_owned()),
            Some(name) if PROJECT_VARIABLES.contains(&name) => (workspace.clone(), workspace.clone()),
            Some(_) if variable == self.state_variable => {
                (self.users_own(home, self.state[0]), home.join(self.state[0]))
            }
            None if start == self.state[0] => (workspace.join(start), workspace.join(start)),
            _ => return None,
        };
        let is_plain = !rest.contains(['$', '*', '`'])
            && Path::new(rest).components().all(|it| matches!(it, Component::Normal(_)));
        is_plain.then(|| Script { host: host.join(rest), inside: inside.join(rest) })
    }

    pub(super) fn lend_state(&self, call: &AgentCall, place: &mut Place) -> Result<Option<LentLogin>> {
        let (home, mut lent) = (call.sandbox.user_home(), None);
        for state in self.state {
            let folder = call.session.state_folder(state)?;
            for file in self.files() {
                let original = self.users_own(home, file);
                let (Ok(name), Ok(contents)) = (Path::new(file).strip_prefix(state), fs::read(&original)) else {
                    continue;
                };
                let copy = folder.join(name);
                replace(&copy, &contents)?;
                if let Some(login) = self.login.filter(|login| login.path == file) {
                    lent = Some(LentLogin::new(login, &original, copy, &contents)?);
                }
            }
            place.mounts.push(Mount::writable(folder, home.join(state)));
        }
        let folder = call.session.state_folder(self.state[0])?;
        if let Some(login) = self.console_login(home) {
            replace(&folder.join(claude::STATE_FILE), login.to_string().as_bytes())?;
        }
        if let (Some(file), Some((settings, scripts))) = (self.hooks_file, self.own_settings(call)) {
            self.lend_scripts(call, &scripts, place)?;
            replace(
                &folder.join(Path::new(file).strip_prefix(self.state[0])?),
                &serde_json::to_vec_pretty(&settings)?,
            )?;
        }
        self.state_variable.into_iter().for_each(|name| place.set(name, home.join(self.state[0])));
        Ok(lent)
    }

    fn lend_scripts(&self, call: &AgentCall, scripts: &Scripts, place: &mut Place) -> Result<()> {
        for Script { host, .. } in &scripts.missing {
            let shown = host.strip_prefix(&place.workspace).unwrap_or(host).display();
            call.log.write(format!("[notice] A hook is left out, since {shown} does not exist.\n").as_bytes());
        }
        let (state, folder) = (call.sandbox.user_home().join(self.state[0]), call.session.state_folder(self.state[0])?);
        // What is in the workspace is there already, and an agent may have made it a link to anything.
        for Script { host, inside } in scripts.found.iter().filter(|it| !it.host.starts_with(&call.place.workspace)) {
            if let Ok(name) = inside.strip_prefix(&state) {
                copy_script(host, &folder, name)?;
            } else if !call.sandbox.shows(inside) {
                place.mounts.push(Mount::read_only(host, inside));
            } else if let Some(target) = host.canonicalize().ok().filter(|target| !call.sandbox.shows(target)) {
                place.mounts.push(Mount::read_only(&target, &target));
            }
        }
        Ok(())
    }
}

fn replace(copy: &Path, contents: &[u8]) -> Result<()> {
    remove(copy)?;
    write_private(copy, contents)
}

/// An earlier turn may have left a link in place of any folder on the way.
fn copy_script(original: &Path, folder: &Path, name: &Path) -> Result<()> {
    let mut copy = folder.to_owned();
    for part in name {
        if !copy.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            remove(&copy)?;
            private_dir(copy.clone())?;
        }
        copy.push(part);
    }
    replace(&copy, &fs::read(original)?)?;
    Ok(fs::set_permissions(&copy, Permissions::from_mode(original.metadata()?.permissions().mode() & 0o700))?)
}

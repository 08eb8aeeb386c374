//! What `doctor` says of a preset's agent beside whether it starts.

use semver::Version;

use super::settings;
use super::table::PresetData;
use crate::agent::AgentCall;

impl PresetData {
    /// `version` is the one in the agent's greeting, if it got that far.
    pub(crate) fn advice(&self, call: &AgentCall, version: Option<Version>) -> Vec<String> {
        let older = version.or_else(|| self.installed_version()).filter(|version| version < self.version_tried);
        let mut advice = Vec::from_iter(older.map(|version| {
            let (tried, install) = (self.version_tried, self.install_command());
            format!("its version {version} is older than {tried}, the one tried: run `{install}@latest`")
        }));
        // The workspace is empty here, so a script in the repository cannot be looked for.
        let missing = self.own_settings(call).filter(|_| call.sandbox.confines()).map(|(_, scripts)| scripts.missing);
        let missing = missing.into_iter().flatten().filter(|script| !script.host.starts_with(&call.place.workspace));
        advice.extend(missing.map(|script| {
            format!(
                "a hook is left out, since {} does not exist: restore it, or remove the hook",
                script.host.display()
            )
        }));
        advice
    }

    fn installed_version(&self) -> Option<Version> {
        let program = which::which(self.command[0]).ok()?.canonicalize().ok()?;
        let package = program.ancestors().find(|folder| folder.ends_with(self.npm_package))?;
        settings::read(&package.join("package.json"))?.get("version")?.as_str()?.parse().ok()
    }
}

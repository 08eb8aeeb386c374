//! What the sandbox shows of this machine. It lists what is shown, since any list of what to hide misses a secret.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::environment::{PATH_VARIABLES, stand_in};
use super::place::Mount;
use crate::home::{Home, private_dir, write_private};

const SYSTEM: [&str; 12] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/nix/store", "/snap"];

/// Readable by root alone, which a worker may be.
const ROOTS_SECRETS: [&str; 6] =
    ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"];

/// Settings that any worker may be able to read, and that can hold a token or a server's password.
const SETTINGS: [&str; 3] = ["/etc/gitconfig", "/etc/environment", "/etc/reconvene"];

/// Where version managers keep their toolchains, below the home.
const TOOLCHAINS: [&str; 16] = [
    ".rustup",
    ".nvm",
    ".volta",
    ".bun/install/global",
    ".pyenv",
    ".rbenv",
    ".asdf",
    ".tool-versions",
    ".sdkman/candidates",
    ".local/lib",
    ".local/pipx",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/mise",
    ".local/share/fnm",
];

/// Where test tools keep their browsers, below the home. Each browser is shown and the folder is not, since the tools
/// write locks there, and keep profiles that hold cookies.
const BROWSERS: [&str; 4] = [".cache/ms-playwright", ".cache/puppeteer", ".cache/Cypress", ".cache/selenium"];

/// What Homebrew's links lead to, and its programs read. Its `var` holds servers' data.
const OF_HOMEBREW: [&str; 7] = ["Cellar", "opt", "share", "sbin", "Homebrew", "etc/ca-certificates", "etc/openssl@3"];

/// What a program in `PREFIX/bin` expects beside it.
const BESIDE_BIN: [&str; 5] = ["lib", "lib64", "libexec", "include", "pyvenv.cfg"];

/// Covers a hidden file. `/dev/null` cannot be opened through such a mount, and git would stop at that.
const EMPTY_FILE: &str = "sandbox-empty";

pub(super) struct Layout {
    user_home: PathBuf,
    state: PathBuf,
    tools: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    /// For a worker that is root: the `/etc/passwd` that names its stand-in.
    passwd: Option<PathBuf>,
}

impl Layout {
    pub fn discover(home: &Home, readable: &[PathBuf], writable: &[PathBuf]) -> Result<Self> {
        let user_home =
            std::env::home_dir().filter(|path| path.is_absolute() && path.is_dir() && path.parent().is_some());
        let user_home = user_home.unwrap_or_else(|| "/home/agent".into());
        let state = private_dir(home.path().to_owned())?;
        // Replaced only if need be: another worker with this home may be mounting it.
        let provide = |path: &Path, text: &str| match std::fs::read_to_string(path) {
            Ok(present) if present == text => Ok(()),
            _ => write_private(path, text),
        };
        provide(&state.join(EMPTY_FILE), "")?;
        let write_passwd = |name| {
            let path = state.join("sandbox-passwd");
            let others = "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false";
            provide(&path, &format!("{others}\n{name}:x:1000:1000::{}:/bin/sh\n", user_home.display())).map(|()| path)
        };
        let passwd = stand_in().map(write_passwd).transpose()?;
        let existing = |flag: &str, paths: &[PathBuf]| {
            let found = |path: &PathBuf| path.metadata().and_then(|_| std::path::absolute(path));
            paths
                .iter()
                .map(|path| found(path).with_context(|| format!("{flag} {}", path.display())))
                .collect::<Result<Vec<_>>>()
        };
        let tools = [tools(&user_home), existing("--readable", readable)?].concat();
        let writable = existing("--writable", writable)?;
        Ok(Self { tools, user_home, state, writable, passwd })
    }

    pub fn user_home(&self) -> &Path {
        &self.user_home
    }

    pub fn state(&self) -> &Path {
        &self.state
    }

    pub fn writable(&self) -> &[PathBuf] {
        &self.writable
    }

    /// What is mounted beside the system's folders.
    pub fn shown(&self) -> impl Iterator<Item = &Path> + Clone {
        self.tools.iter().chain(&self.writable).map(PathBuf::as_path)
    }

    pub fn shows(&self, path: &Path) -> bool {
        let is_system = SYSTEM.iter().any(|system| path.starts_with(system)) && !path.starts_with(&self.user_home);
        is_system || self.shown().any(|folder| path.starts_with(folder))
    }

    /// A cache must not cover a `--writable` folder or a tool, and no place can be made for it in a read-only folder.
    pub fn has_room_for(&self, cache: &Path) -> bool {
        let is_in_the_way = |tool: &PathBuf| tool.starts_with(cache) || cache.starts_with(tool) && !cache.exists();
        !self.writable.iter().any(|folder| cache.starts_with(folder)) && !self.tools.iter().any(is_in_the_way)
    }

    /// Later mounts cover earlier ones, so the order is the policy.
    pub fn arguments(&self, checkout: Option<&Path>) -> Arguments {
        let mut arguments = Arguments { words: Vec::new(), empty: self.state.join(EMPTY_FILE) };
        arguments.flags("--unshare-user --unshare-pid --unshare-ipc --unshare-net");
        arguments.flags("--die-with-parent --new-session --cap-drop ALL");
        for path in SYSTEM.map(Path::new) {
            match path.read_link() {
                Ok(target) => arguments.add("--symlink", &[&target, path]),
                Err(_) => arguments.show(path),
            }
        }
        if let Some(passwd) = &self.passwd {
            arguments.flags("--uid 1000 --gid 1000");
            arguments.add("--ro-bind-try", &[passwd, Path::new("/etc/passwd")]);
            ROOTS_SECRETS.iter().for_each(|path| arguments.hide(Path::new(path)));
        }
        SETTINGS.iter().for_each(|path| arguments.hide(Path::new(path)));
        arguments.flags("--dev /dev --proc /proc --tmpfs /tmp --tmpfs /var/tmp");
        arguments.add("--tmpfs", &[&self.user_home]);
        self.tools.iter().for_each(|path| arguments.show(path));

        let system = SYSTEM.iter().map(Path::new);
        let read_only = system.clone().chain(self.tools.iter().map(PathBuf::as_path));
        checkout.into_iter().for_each(|path| arguments.hide_within(read_only.clone(), path));
        self.writable.iter().for_each(|path| arguments.add("--bind-try", &[path, path]));
        arguments.hide_within(system.chain(self.shown()), &self.state);
        arguments
    }
}

/// Bubblewrap's options.
pub(super) struct Arguments {
    pub words: Vec<OsString>,
    empty: PathBuf,
}

impl Arguments {
    fn flags(&mut self, flags: &str) {
        self.words.extend(flags.split(' ').map(OsString::from));
    }

    pub fn add(&mut self, flag: &str, paths: &[&Path]) {
        self.words.push(flag.into());
        self.words.extend(paths.iter().map(OsString::from));
    }

    pub fn mount(&mut self, mount: &Mount) {
        self.add(if mount.writable { "--bind" } else { "--ro-bind" }, &[&mount.host, &mount.inside]);
    }

    fn show(&mut self, path: &Path) {
        self.add("--ro-bind-try", &[path, path]);
    }

    /// Hides `secret` wherever one of the shown folders holds it, by whatever links either was named.
    fn hide_within<'a>(&mut self, shown: impl Iterator<Item = &'a Path>, secret: &Path) {
        let Ok(secret) = secret.canonicalize() else { return };
        let is_mounted = |folder: &&Path| !(folder.is_symlink() && SYSTEM.iter().any(|it| Path::new(it) == *folder));
        for folder in shown.filter(is_mounted) {
            if let Some(rest) = folder.canonicalize().ok().and_then(|real| secret.strip_prefix(real).ok()) {
                self.hide(&folder.join(rest));
            }
        }
    }

    fn hide(&mut self, path: &Path) {
        if path.is_dir() {
            self.add("--tmpfs", &[path]);
        } else if path.is_file() {
            self.add("--ro-bind", &[&self.empty.clone(), path]);
        }
    }
}

/// The user's programs and toolchains that lie outside the system's folders.
fn tools(home: &Path) -> Vec<PathBuf> {
    let mut paths: BTreeSet<PathBuf> = TOOLCHAINS.iter().map(|path| home.join(path)).collect();
    paths.extend(PATH_VARIABLES.iter().filter_map(std::env::var_os).map(PathBuf::from));
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()) {
        let prefix = folder.parent().unwrap_or(&folder);
        let is_whole_install = ["conda-meta", "pkg/tool"].iter().any(|sign| prefix.join(sign).is_dir());
        if is_whole_install || prefix.ends_with("node_modules") {
            paths.insert(prefix.to_owned());
        } else if folder.ends_with("bin") {
            let homebrews = OF_HOMEBREW.iter().filter(|_| prefix.join("Cellar").is_dir());
            paths.extend(BESIDE_BIN.iter().chain(homebrews).map(|name| prefix.join(name)));
        }
        paths.insert(folder);
    }
    let is_browser =
        |name: &str| !name.starts_with('.') && !["mcp", "daemon", "profile"].iter().any(|it| name.contains(it));
    let entries = BROWSERS.iter().flat_map(|folder| std::fs::read_dir(home.join(folder))).flatten().flatten();
    let browsers = entries.filter(|entry| entry.path().is_dir() && is_browser(&entry.file_name().to_string_lossy()));
    paths.extend(browsers.map(|entry| entry.path()));

    let is_too_wide = |path: &Path| home.starts_with(path) || path == Path::new("/tmp");
    let is_system = |path: &Path| SYSTEM.iter().any(|system| path.starts_with(system)) && !path.starts_with(home);
    let mut tools: Vec<PathBuf> = Vec::new();
    for path in paths.into_iter().filter(|path| path.is_absolute() && !is_system(path)) {
        let is_fit = path.canonicalize().is_ok_and(|real| !is_too_wide(&real));
        if is_fit && !tools.last().is_some_and(|above| path.starts_with(above)) {
            tools.push(path);
        }
    }
    tools
}

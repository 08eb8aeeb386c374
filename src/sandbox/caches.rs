//! The caches that package managers write. The user's own are never shared: what an agent put there would later run
//! unconfined.
//!
//! Bubblewrap reads the whole mount table again for each mount, so the caches share one, and the home has links into it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::place::{Mount, Place};
use super::visible::{Arguments, Layout};
use crate::home::private_dir;

/// Below the home.
const FOLDERS: [&str; 14] = [
    ".cargo/registry",
    ".cargo/git",
    ".npm",
    ".cache/pip",
    ".cache/uv",
    ".cache/yarn",
    ".cache/go-build",
    ".cache/node",
    ".cache/ccache",
    SCCACHE,
    ".local/share/pnpm/store",
    "go/pkg",
    ".m2/repository",
    ".gradle/caches",
];

/// Only one of its servers may use a folder at a time, so each place has its own.
const SCCACHE: &str = ".cache/sccache";

/// Cargo locks these, beside its cache. Jobs that share the cache must share them, or they unpack over each other.
const LOCKS: [&str; 2] = [".cargo/.package-cache", ".cargo/.package-cache-mutate"];

const LINKED_INSIDE: &str = "/reconvene/packages";

/// Returns the folders, as the job sees them.
pub(super) fn add(arguments: &mut Arguments, layout: &Layout, place: &Place) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    // Jobs can put links in this folder, so nothing in it is ever the source of a mount, or opened by the worker.
    let linked = private_dir(place.caches.join("linked"))?;
    arguments.mount(&Mount::writable(&linked, LINKED_INSIDE));
    for path in FOLDERS.iter().chain(&LOCKS) {
        let name = path.replace('/', "-") + if *path == SCCACHE { &place.name } else { "" };
        let (inside, is_lock) = (layout.user_home().join(path), LOCKS.contains(path));
        if !layout.has_room_for(&inside) {
            continue;
        }
        folders.extend((!is_lock).then(|| inside.clone()));
        // A link cannot cover what is there already, and no mount may be made through one.
        let mut others = layout.shown().chain(place.mounts.iter().map(|mount| mount.inside.as_path()));
        if others.any(|other| other.starts_with(&inside) || inside.starts_with(other)) {
            let own = place.caches.join(name);
            if is_lock {
                File::options().create(true).append(true).open(&own)?;
            } else {
                private_dir(own.clone())?;
            }
            arguments.mount(&Mount::writable(own, inside));
            continue;
        }
        let entry = linked.join(&name);
        if !is_lock && !entry.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            // Another job may be doing the same, and a tool says for itself if it has no cache.
            let _ = (fs::remove_file(&entry), fs::create_dir(&entry));
        }
        arguments.add("--symlink", &[&Path::new(LINKED_INSIDE).join(name), &inside]);
    }
    Ok(folders)
}

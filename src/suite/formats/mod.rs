//! The forms in which runners and linters give their results.

pub mod go;
pub mod jest;
pub mod junit;
pub mod libtest;
pub mod sarif;

/// From the top of the repository, so that a name is the same in every workspace.
fn relative<'a>(path: &'a str, workspace: &str) -> &'a str {
    path.strip_prefix(workspace).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path)
}

/// What many tests' names start with is cut short, or a small report could take very long to read.
fn prefix(name: &str) -> &str {
    &name[..name.floor_char_boundary(500)]
}

/// Less the frames of Node's own code and of packages, which are most of a stack and say nothing of the work.
fn own_frames(message: &str) -> String {
    let is_foreign = |line: &&str| {
        line.trim_start().starts_with("at ") && (line.contains("node:") || line.contains("/node_modules/"))
    };
    message.lines().filter(|line| !is_foreign(line)).flat_map(|line| [line, "\n"]).collect()
}

//! The user's repository.

use std::path::{Path, PathBuf};

use super::{Finished, clean_command};

pub struct Repo {
    pub path: PathBuf,
    /// The test's folder, which holds the home.
    folder: PathBuf,
}

impl Repo {
    /// A repository that exists already.
    pub fn at(folder: &Path, name: &str) -> Self {
        Self { path: folder.join(name), folder: folder.to_owned() }
    }

    /// A checkout of `main`, with one commit.
    pub fn new(folder: &Path, name: &str) -> Self {
        let repo = Self::at(folder, name);
        std::fs::create_dir_all(&repo.path).unwrap();
        repo.git(&["init", "--initial-branch=main"]);
        repo.commit(&[("README.md", "A project\n")]);
        repo
    }

    pub fn address(&self) -> &str {
        self.path.to_str().unwrap()
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = clean_command("git", &self.folder);
        git.args(["-c", "user.name=Tester", "-c", "user.email=tester@localhost"])
            .args(arguments)
            .current_dir(&self.path);
        Finished::of(&mut git).ok().trim_end().to_owned()
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.path.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (path, contents) in files {
            self.write(path, contents);
            self.git(&["add", "--force", "--", path]);
        }
        self.git(&["commit", "-m", "The user's commit"]);
        self.tip()
    }

    pub fn tip(&self) -> String {
        self.git(&["rev-parse", "main"])
    }

    /// The file as it is on `main`, without its last line break.
    #[track_caller]
    pub fn file(&self, path: &str) -> String {
        self.git(&["show", &format!("main:{path}")])
    }

    /// The subjects on `main`, oldest first.
    pub fn history(&self) -> Vec<String> {
        self.git(&["log", "--reverse", "--format=%s", "main"]).lines().map(str::to_owned).collect()
    }

    /// Whether any object at all holds the text, reachable or not.
    pub fn holds_anywhere(&self, text: &str) -> bool {
        self.objects().contains(text)
    }

    pub fn objects(&self) -> String {
        self.git(&["cat-file", "--batch-all-objects", "--batch"])
    }
}

//! The identifiers of a run and of its parts.

use std::fmt::{self, Debug, Display};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::rows::RowId;

macro_rules! uuids {
    ($($(#[$meta:meta])* $name:ident;)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[schemars(inline)]
        pub struct $name(pub Uuid);

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                Display::fmt(&self.0, f)
            }
        }
    )+};
}

uuids! {
    RunId;
    /// One author's conversation on one subtask.
    ChildRunId;
    /// One `RECONVENE_HOME`: the workers that share it share their conversations.
    HostId;
}

impl RunId {
    /// Enough of the id to name the run on the command line.
    pub fn short(self) -> String {
        self.to_string()[..8].to_owned()
    }

    pub fn integration_branch(self) -> String {
        format!("reconvene/{self}")
    }

    /// Git does not allow every use of a dot in a branch's name.
    pub fn subtask_branch(self, subtask: &crate::plan::SubtaskId) -> String {
        format!("{}-{}", self.integration_branch(), subtask.as_str().replace('.', "-"))
    }

    /// The same for every worker that computes it, so the core needs no random numbers.
    pub(crate) fn child_run(self, first_job: JobId) -> ChildRunId {
        ChildRunId(Uuid::new_v5(&self.0, &first_job.0.to_be_bytes()))
    }
}

macro_rules! numbers {
    ($($(#[$meta:meta])* $name:ident;)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[schemars(inline)]
        pub struct $name(pub u32);

        impl RowId for $name {
            fn from_index(index: usize) -> Self {
                Self(index as u32 + 1)
            }

            fn index(self) -> usize {
                (self.0 as usize).wrapping_sub(1)
            }
        }

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                Display::fmt(&self.0, f)
            }
        }
    )+};
}

numbers! {
    /// Counts from 1 in each run, in the order of the plan.
    SubtaskNo;
    /// A gate's place in the configuration, from 1.
    GateNo;
    /// Counts from 1 in each run.
    DirectiveId;
    /// Counts from 1 in each run.
    RoundNo;
    /// Counts from 1 in each run.
    JobId;
}

macro_rules! hashes {
    ($($(#[$meta:meta])* $name:ident;)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String", into = "String")]
        #[schemars(inline, description = "The hash of a git object.")]
        pub struct $name(pub [u8; 20]);

        impl $name {
            pub fn short(self) -> String {
                hex::encode(&self.0[..6])
            }
        }

        impl FromStr for $name {
            type Err = hex::FromHexError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                hex::FromHex::from_hex(text).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = hex::FromHexError;

            fn try_from(text: String) -> Result<Self, hex::FromHexError> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(hash: $name) -> Self {
                hex::encode(hash.0)
            }
        }

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&String::from(*self))
            }
        }

        impl Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.short())
            }
        }
    )+};
}

hashes! {
    CommitId;
    TreeId;
    /// A file's contents.
    BlobId;
}

impl TreeId {
    /// Whether a hash that someone typed is this one.
    pub fn is(self, typed: &str) -> bool {
        typed.trim().parse() == Ok(self)
    }
}

/// A path in the repository, as shown: control characters and bytes that are not UTF-8 are escaped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct RepoPath(String);

impl RepoPath {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut shown = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            for c in chunk.valid().chars() {
                if c.is_control() || c == '\\' { shown.extend(c.escape_default()) } else { shown.push(c) }
            }
            shown.extend(chunk.invalid().escape_ascii().map(char::from));
        }
        Self(shown)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The path itself and each folder above it.
    pub fn with_folders(&self) -> impl Iterator<Item = &str> {
        self.0.match_indices('/').map(|(at, _)| &self.0[..at]).chain([self.as_str()])
    }
}

impl Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

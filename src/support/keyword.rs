//! Enums that are written as one word in files, messages and table columns.

/// Declares an enum together with the spelling of each variant. Reading accepts any letter case, and `-` for `_`.
macro_rules! keywords {
    (
        $(#[$meta:meta])*
        pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(!try_from)]
        pub enum $name { $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::support::keyword::UnknownKeyword;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                $crate::support::keyword::position(&[$($word),+], word).map(|at| Self::ALL[at])
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::support::keyword::UnknownKeyword;

            fn try_from(word: String) -> Result<Self, $crate::support::keyword::UnknownKeyword> {
                word.parse()
            }
        }
    };
}
pub(crate) use keywords;

#[derive(Debug, thiserror::Error)]
#[error("{word:?} is not one of {}", .known.join(", "))]
pub struct UnknownKeyword {
    word: String,
    known: &'static [&'static str],
}

pub(crate) fn position(known: &'static [&'static str], word: &str) -> Result<usize, UnknownKeyword> {
    let fold = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
    known
        .iter()
        .position(|candidate| candidate.bytes().map(fold).eq(word.trim().bytes().map(fold)))
        .ok_or_else(|| UnknownKeyword { word: word.chars().take(60).collect(), known })
}

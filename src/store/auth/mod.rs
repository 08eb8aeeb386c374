//! Who may call the API.

pub(crate) mod sign_ins;
pub(crate) mod tokens;

//! From an approval to the repository: onto the target, alone or in a batch, or into a pull request.

pub(crate) mod batch;
pub(crate) mod landing;
pub(crate) mod pull_request;

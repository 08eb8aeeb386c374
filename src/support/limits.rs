//! The sizes past which input is refused.

pub const SUBTASKS: usize = 2_000;
pub const MESSAGE_BYTES: usize = 4 << 20;
pub const FEEDBACK_BYTES: usize = 256 << 10;
pub const FILE_HINTS: usize = 1_000;
pub const REQUEST_ID_BYTES: usize = 255;

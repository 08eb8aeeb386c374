//! What this process's jobs share: its settings, its disk and its memory.

pub(crate) mod disk;
pub(crate) mod forge;
pub(crate) mod heap;
pub(crate) mod housekeeping;
pub(crate) mod worker;

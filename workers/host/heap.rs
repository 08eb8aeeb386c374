//! Keeping a long-lived worker's memory near what it uses.

/// By default glibc makes up to eight heaps a core, and each keeps its own high-water mark. Blocking jobs land on any
/// of them, so memory would go on rising for tens of thousands of runs. To be called before any thread starts.
#[allow(unsafe_code)]
pub fn share_among_threads() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes two numbers and sets one of the allocator's limits, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2);
    }
}

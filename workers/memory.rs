//! Giving freed memory back to the system.
//!
//! glibc keeps a heap for each busy thread, and by itself shrinks one only from its end. Over thousands of jobs each
//! would creep up to the most that it ever held.

use std::time::Duration;

#[allow(unsafe_code)]
unsafe extern "C" {
    safe fn malloc_trim(slack: usize) -> std::ffi::c_int;
}

pub async fn return_freed() {
    loop {
        tokio::time::sleep(Duration::from_secs(10)).await;
        let _ = tokio::task::spawn_blocking(|| malloc_trim(0)).await;
    }
}

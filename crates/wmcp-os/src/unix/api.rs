//! The calls of the C library that the standard library has no safe form of.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::MaybeUninit;

pub fn is_ignored(signal: c_int) -> bool {
    let mut present = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action, this only fills in `present`, for which zeroes are valid too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), present.as_mut_ptr());
        present.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Has freed blocks of a megabyte or more go back to the system. After the first such block, glibc would keep them.
pub fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a parameter of the allocator, under the allocator's lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}

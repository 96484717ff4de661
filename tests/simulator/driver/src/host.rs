//! Reads host memory that may not be there.

use std::io::Read;
use std::os::fd::AsRawFd;

/// The `len` bytes at `start`. Copying them through a pipe makes unmapped memory an error instead of a crash.
pub fn copy_if_mapped(start: *const u8, len: usize) -> Option<Vec<u8>> {
    unsafe extern "C" {
        fn write(fd: i32, buffer: *const u8, len: usize) -> isize;
    }
    let (mut reader, writer) = std::io::pipe().ok()?;
    let mut bytes = Vec::new();
    while bytes.len() < len {
        let done = bytes.len();
        // SAFETY: the operating system validates the source range.
        let count = unsafe { write(writer.as_raw_fd(), start.wrapping_add(done), (len - done).min(4096)) };
        bytes.resize(done + usize::try_from(count).ok().filter(|&count| count > 0)?, 0);
        reader.read_exact(&mut bytes[done..]).ok()?;
    }
    Some(bytes)
}

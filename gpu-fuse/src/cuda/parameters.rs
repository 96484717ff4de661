//! Passes a kernel its words and its argument table. What does not fit its parameters is uploaded to scratch memory.
//!
//! | What fits | The parameters are | The upload is |
//! | --- | --- | --- |
//! | All | The words, and then a zero and the table, if there is one | |
//! | Only the words | The words, and the upload's address | The table |
//! | Not even those | The upload's address | The words, and then the table |

use super::abi::ARGUMENT_WORDS;
use super::module::{LaunchShape, LoadedKernel};
use super::stream::Stream;
use crate::contract::is_uploaded;
use crate::error::Result;
use crate::kernel::Arguments;

#[inline]
pub(super) fn are_words_uploaded(arguments: &Arguments) -> bool {
    is_uploaded(arguments.words.len(), arguments.plan.table.is_some())
}

#[inline]
pub(super) fn uploaded_bytes(arguments: &Arguments) -> usize {
    let (words, table) = (&*arguments.words, arguments.plan.table.map_or(&[][..], |_| arguments.table));
    match are_words_uploaded(arguments) {
        true => size_of_val(words) + size_of_val(table),
        false if is_uploaded(words.len() + table.len(), true) => size_of_val(table),
        false => 0,
    }
}

/// # Safety
///
/// As for [`Stream::launch`]. Unless [`uploaded_bytes`] is 0, `room` is the address of that much device memory, which
/// is the caller's until the launch is queued.
#[inline]
pub(super) unsafe fn launch(
    stream: &Stream,
    kernel: LoadedKernel,
    shape: LaunchShape,
    arguments: &mut Arguments,
    room: Option<u64>,
) -> Result<bool> {
    let (address, mut all);
    let parameters: &[u64] = match room {
        Some(room) if are_words_uploaded(arguments) => {
            // SAFETY: the caller's promise.
            unsafe { upload_all(stream, arguments, room) }?;
            address = [room];
            &address
        }
        _ if arguments.plan.table.is_none() => arguments.words,
        _ => {
            all = [0; ARGUMENT_WORDS];
            let (own, rest) = all.split_at_mut(arguments.words.len());
            own.copy_from_slice(arguments.words);
            if let Some(room) = room {
                stream.forbid_capture("pass so long a list")?;
                // SAFETY: the caller's promise.
                unsafe { stream.upload(room, arguments.table) }?;
                rest[0] = room;
            } else {
                rest[1..=arguments.table.len()].copy_from_slice(arguments.table);
            }
            &all
        }
    };
    // SAFETY: the caller's promise.
    unsafe { stream.launch(kernel, shape, parameters) }
}

/// # Safety
///
/// `room` is the address of [`uploaded_bytes`] of device memory, which the caller may write.
#[cold]
unsafe fn upload_all(stream: &Stream, arguments: &mut Arguments, room: u64) -> Result<()> {
    stream.forbid_capture("pass more than 4 KB of arguments")?;
    if let Some(word) = arguments.plan.table {
        arguments.words[word] = room + size_of_val(arguments.words) as u64;
        // SAFETY: the room has the table after the words.
        unsafe { stream.upload(arguments.words[word], arguments.table) }?;
    }
    // SAFETY: the room begins with the words.
    unsafe { stream.upload(room, arguments.words) }
}

//! Checks that the host leaves the source of a copy alone until it has waited for that copy.
//!
//! Work runs at once, so the right bytes arrive here even where hardware would have read them too late.

use super::Handle;
use super::ordering::Progress;
use crate::host::copy_if_mapped;
use crate::memory::Owner;
use std::collections::VecDeque;
use std::ops::Range;

/// Beyond this many, the oldest source goes unchecked.
const MAX_WATCHED: usize = 4096;

struct Source {
    owner: Owner,
    stream: Handle,
    position: u64,
    range: Range<u64>,
    bytes: Option<Vec<u8>>,
}

fn read(range: &Range<u64>) -> Option<Vec<u8>> {
    copy_if_mapped(range.start as *const u8, (range.end - range.start) as usize)
}

/// Host memory that copies have read, as far as the host knows not yet.
#[derive(Default)]
pub struct Sources(VecDeque<Source>);

impl Sources {
    pub fn watch(&mut self, owner: Owner, stream: Handle, position: u64, range: Range<u64>) {
        if self.0.len() == MAX_WATCHED {
            self.0.pop_front();
        }
        self.0.push_back(Source { owner, stream, position, bytes: read(&range), range });
    }

    /// Stops watching what the device itself has written since.
    pub fn forget(&mut self, written: &Range<u64>) {
        self.0.retain(|source| source.range.end <= written.start || written.end <= source.range.start);
    }

    /// Stops watching the copies that the host has waited for, and describes one whose source has changed.
    pub fn check(&mut self, host: &Progress) -> Option<(Owner, String)> {
        let mut changed = None;
        self.0.retain(|Source { owner, stream, position, range, bytes }| {
            let pending = *position > host.of(*stream);
            if !pending && changed.is_none() && read(range) != *bytes {
                let problem = "changed or freed the source of a copy before it waited for that copy";
                changed = Some((*owner, format!("the host {problem}: {range:#x?}")));
            }
            pending
        });
        changed
    }
}

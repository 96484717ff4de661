//! Makes a stream and drops it. Both touch every kind of memory that a stream holds.

use super::bindings;
use super::context::Context;
use super::driver::{call, query};
use super::stream::{STREAMS, Stream};
use crate::error::{Result, error};
use crate::lock::lock;
use cudarc::driver::sys;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, Weak};
use std::thread;

/// The driver's second name for the null stream.
const LEGACY: usize = 1;
/// The handle that means a different stream on each thread.
const PER_THREAD: usize = 2;

impl Stream {
    /// This crate's own stream on a GPU, which lives as long as the process.
    pub(crate) fn own(ordinal: usize) -> Result<Arc<Self>> {
        static OWN: Mutex<Vec<Arc<Stream>>> = Mutex::new(Vec::new());
        let mut own = lock(&OWN);
        if let Some(stream) = own.iter().find(|stream| stream.ordinal() == ordinal) {
            return Ok(stream.clone());
        }
        let context = Context::get(ordinal)?;
        let _current = context.enter()?;
        // SAFETY: the context is current.
        let handle = unsafe { query!(cuStreamCreate(sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
        let stream = Self::new(context, handle, false, None).set_up(&mut lock(&STREAMS))?;
        own.push(stream.clone());
        Ok(stream)
    }

    /// # Safety
    ///
    /// `handle` is a stream, and outlives the result.
    pub(crate) unsafe fn borrow(ordinal: usize, handle: *mut c_void) -> Result<Arc<Self>> {
        let context = Context::get(ordinal)?;
        let handle: sys::CUstream = if handle.addr() == LEGACY { std::ptr::null_mut() } else { handle.cast() };
        let thread = (handle.addr() == PER_THREAD).then(|| thread::current().id());
        let mut streams = lock(&STREAMS);
        let same = |known: &Arc<Self>| (known.ordinal(), known.handle, known.thread) == (ordinal, handle, thread);
        if let Some(known) = streams.iter().filter_map(Weak::upgrade).find(same) {
            return Ok(known);
        }
        let stream = Self::new(context, handle, true, thread);
        let _current = stream.enter()?;
        stream.forbid_capture("make a device")?;
        let mut owner = std::ptr::null_mut();
        // SAFETY: the caller vouches for the handle.
        unsafe { call!(cuStreamGetCtx(handle, &mut owner)) }?;
        if owner != context.handle {
            return Err(error!(
                InvalidArgument,
                "the stream {handle:?} does not belong to the primary context of cuda:{ordinal}; create it there"
            ));
        }
        stream.set_up(&mut streams)
    }

    fn set_up(mut self, streams: &mut Vec<Weak<Self>>) -> Result<Arc<Self>> {
        self.create_barrier()?;
        self.listed = true;
        let stream = Arc::new(self);
        streams.retain(|known| known.strong_count() > 0);
        streams.push(Arc::downgrade(&stream));
        Ok(stream)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.release_scratch();
        self.release_barrier();
        self.release_staging();
        // A mailbox that cannot be given back in order is leaked, since a kernel may still be using it.
        if let (Ok(_current), Ok(false)) = (self.enter(), self.is_capturing()) {
            let _ = self.free_deferred();
            self.retire_all_mailboxes();
            if !self.borrowed {
                // SAFETY: the stream is ours, and nothing refers to it any more.
                let _ = unsafe { bindings::cuStreamDestroy_v2(self.handle) };
            }
        }
        self.orphan_deferred();
    }
}

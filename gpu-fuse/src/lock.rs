//! Locking that cannot panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poison: what this crate keeps under a mutex is valid between any two statements.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

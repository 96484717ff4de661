//! Ends the process if a step hangs, since nothing else can interrupt a wait for a kernel.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

/// Steps are sized to take a few seconds at most.
const PATIENCE: Duration = Duration::from_secs(90);

pub fn guard<T>(name: &str, step: impl FnOnce() -> T) -> T {
    let (running, ended) = channel::<()>();
    let name = name.to_string();
    std::thread::spawn(move || {
        if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            crate::complain(format_args!("{name}: FAILED: no answer from the GPU in {PATIENCE:?}"));
            std::process::exit(1);
        }
    });
    let value = step();
    drop(running);
    value
}

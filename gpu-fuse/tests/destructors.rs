//! The API works from a thread-local's destructor, where the runtime's own thread-locals may be gone already.
//! A panic there aborts the process.

use gpu_fuse::{Device, Result, Vector, explain, fuse};
use std::cell::Cell;
use std::sync::mpsc::{Sender, channel};
use std::thread;

/// Its running sums go through scratch memory.
#[fuse]
fn last_running_sum(x: &Vector<i64>) -> i64 {
    max(cumsum(cumsum(x)))
}

/// A result, and how many kernels an inner and an outer `explain` saw.
type Outcome = Result<(i64, usize, usize)>;

/// Touches all that the runtime keeps for a thread: the report, the scratch and the pool of threads.
fn use_the_runtime() -> Outcome {
    let device = Device::cpu();
    let (inner, outer) = explain(|| {
        Vector::full(&device, [1 << 20], 1i64)?;
        let x = Vector::from_slice(&device, &[1, 2, 3])?;
        let (total, report) = explain(|| last_running_sum(&x));
        total.map(|total| (total, report.kernels().len()))
    });
    device.trim()?;
    inner.map(|(total, inner)| (total, inner, outer.kernels().len()))
}

struct AtExit(Sender<Outcome>);

impl Drop for AtExit {
    fn drop(&mut self) {
        _ = self.0.send(use_the_runtime());
    }
}

thread_local!(static AT_EXIT: Cell<Option<AtExit>> = const { Cell::new(None) });

#[test]
fn calls_and_reports_work_while_a_thread_ends() {
    // Destructors run in an order that depends on which thread-local was used first, so each order is tried.
    for (uses_before, uses_after) in [(false, false), (true, false), (false, true)] {
        let (sender, receiver) = channel();
        let life = move || {
            uses_before.then(use_the_runtime);
            AT_EXIT.set(Some(AtExit(sender)));
            uses_after.then(use_the_runtime);
        };
        thread::spawn(life).join().unwrap();
        assert_eq!(receiver.recv().unwrap(), Ok((10, 1, 2)));
    }
}

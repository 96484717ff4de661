//! A pool of threads for short, frequent sweeps.
//!
//! A loop inside a kernel sweeps several times an iteration, so a sweep must start in about a microsecond and must not
//! allocate. That rules out rayon, whose scopes box every job.

use std::any::Any;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, fence};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a thread spins before it offers its core, which the thread it waits for may need.
const SPIN: Duration = Duration::from_micros(20);
/// How many such spins an idle worker makes before it sleeps.
const IDLE_SPINS: u32 = 4;
/// Waking a thread takes microseconds, so each wakes only this many others.
const FAN_OUT: usize = 4;
const MAX_THREADS: usize = 1024;
/// A kernel keeps its blocks on the stack, and should fit a worker's as it fits the main thread's.
const STACK_BYTES: usize = 8 << 20;

static POOL: LazyLock<&Pool> = LazyLock::new(|| Pool::start(thread_count(|name| std::env::var(name).ok())));

/// Runs `task(0)` to `task(tasks - 1)`, and returns when all are done.
///
/// If the pool is in use, the caller runs them itself, in order. A task's panic resumes here.
pub(super) fn parallel(tasks: usize, task: &(dyn Fn(usize) + Sync)) {
    if tasks <= 1 { (0..tasks).for_each(task) } else { POOL.run(tasks, task) }
}

/// The most tasks that [`parallel_map`] takes.
pub(super) const MAX_RESULTS: usize = 256;
/// The most that their results take on the stack. Only a sweep with dozens of reductions needs more, and allocates.
const STACKED_BYTES: usize = 256 << 10;

/// Where one task leaves its result.
#[repr(transparent)]
struct ResultCell<T>(UnsafeCell<MaybeUninit<T>>);

// SAFETY: each task writes only its own cell, and none is read until all tasks are done.
unsafe impl<T: Send> Sync for ResultCell<T> {}

impl<T> ResultCell<T> {
    const fn new() -> Self {
        ResultCell(UnsafeCell::new(MaybeUninit::uninit()))
    }
}

/// As [`parallel`], and then gives `finish` what the tasks have returned, in order.
#[inline]
pub(super) fn parallel_map<T: Copy + Send>(
    tasks: usize,
    task: impl Fn(usize) -> T + Sync,
    finish: &mut dyn FnMut(&mut [T]),
) {
    /// A function of its own, so that a caller that does not call it has no such array in its stack frame.
    #[inline(never)]
    fn on_stack<T>(run: &mut dyn FnMut(&mut [ResultCell<T>])) {
        run(&mut [const { ResultCell::new() }; MAX_RESULTS]);
    }

    let mut run = |cells: &mut [ResultCell<T>]| {
        let shared = &cells[..tasks];
        parallel(tasks, &|index| {
            let value = task(index);
            // SAFETY: each task runs once, so nothing else touches this cell.
            unsafe { (*shared[index].0.get()).write(value) };
        });
        // SAFETY: every task has written its cell, or else `parallel` has panicked. A cell has the layout of `T`.
        finish(unsafe { std::slice::from_raw_parts_mut(cells.as_mut_ptr().cast(), tasks) })
    };
    if const { MAX_RESULTS * size_of::<T>() <= STACKED_BYTES } {
        on_stack(&mut run)
    } else {
        run(&mut Vec::from_iter(std::iter::repeat_with(ResultCell::new).take(tasks)))
    }
}

/// How many threads [`parallel`] has.
pub(super) fn threads() -> usize {
    POOL.seats.len()
}

/// Whether that is only the caller's.
pub(super) fn is_single() -> bool {
    threads() == 1
}

fn thread_count(variable: impl Fn(&str) -> Option<String>) -> usize {
    let setting = |name| variable(name)?.trim().parse().ok();
    let count = setting("GPU_FUSE_THREADS").or_else(|| setting("RAYON_NUM_THREADS"));
    count.or_else(|| thread::available_parallelism().ok()).map_or(1, |count| count.get().min(MAX_THREADS))
}

/// One call's work, on its caller's stack.
struct Job<'a> {
    task: &'a (dyn Fn(usize) + Sync),
    /// How many seats were dealt tasks.
    seats: usize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// One thread's place in the pool. Seat 0 is the caller's.
///
/// It has a page to itself. A write can make the processor prefetch the next lines of its page for writing too, which
/// would keep taking a small array that lay there out of the other cores' caches.
#[derive(Default)]
#[repr(align(4096))]
struct Seat {
    /// The tasks that nobody has claimed: their start in the low half, their end in the high half.
    share: AtomicU64,
    asleep: AtomicBool,
    thread: OnceLock<Thread>,
}

fn pack(tasks: Range<u64>) -> u64 {
    tasks.start | tasks.end << 32
}

fn unpack(share: u64) -> Range<u64> {
    share & u64::from(u32::MAX)..share >> 32
}

impl Seat {
    /// The owner claims from the front and thieves from the back, so the owner keeps the same data between sweeps.
    fn claim(&self, end: fn(&mut Range<u64>) -> Option<u64>) -> Option<usize> {
        let without_one = |share| {
            let mut tasks = unpack(share);
            end(&mut tasks).map(|_| pack(tasks))
        };
        let before = self.share.fetch_update(Acquire, Relaxed, without_one).ok()?;
        end(&mut unpack(before)).map(|task| task as usize)
    }

    fn has_tasks(&self) -> bool {
        !unpack(self.share.load(Relaxed)).is_empty()
    }
}

/// A job stays alive until `unfinished` is zero, and a thread looks at it only between claiming a task and counting
/// that task finished. So the caller waits for no thread but those that hold a task.
///
/// Every thread writes to it, so it has a page to itself, as a [`Seat`] has.
#[repr(align(4096))]
struct Pool {
    seats: Box<[Seat]>,
    busy: AtomicBool,
    job: AtomicPtr<Job<'static>>,
    unfinished: AtomicUsize,
}

impl Pool {
    fn start(threads: usize) -> &'static Self {
        let seats = (0..threads).map(|_| Seat::default()).collect();
        let pool = Self { seats, busy: false.into(), job: AtomicPtr::default(), unfinished: 0.into() };
        let pool: &Self = Box::leak(Box::new(pool));
        // The share of a thread that could not start is stolen like any other.
        let spawn = |&seat: &usize| {
            let builder = thread::Builder::new().name(format!("gpu-fuse-{seat}")).stack_size(STACK_BYTES);
            builder.spawn(move || pool.serve(seat)).is_ok()
        };
        // A thread allocates as it starts, which must not spill into later calls.
        for seat in 1..=(1..threads).take_while(spawn).count() {
            pool.seats[seat].thread.wait();
        }
        pool
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let seats = self.seats.len().min(tasks);
        if seats <= 1 || u32::try_from(tasks).is_err() || self.busy.swap(true, Acquire) {
            return (0..tasks).for_each(task);
        }
        let job = Job { task, seats, panic: Mutex::new(None) };
        self.job.store((&raw const job).cast_mut().cast(), Relaxed);
        self.unfinished.store(tasks, Relaxed);
        // Backwards, so that a thread finds the shares of those it wakes already dealt.
        let boundary = |seat: usize| seat as u64 * tasks as u64 / seats as u64;
        for (index, seat) in self.seats[..seats].iter().enumerate().rev() {
            seat.share.store(pack(boundary(index)..boundary(index + 1)), Release);
        }
        let finished = self.work(&job, 0, None);
        self.unfinished.fetch_sub(finished, Relaxed);
        while !spin_until(|| self.unfinished.load(Acquire) == 0) {}
        self.busy.store(false, Release);
        if let Some(panic) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(panic);
        }
    }

    /// A worker's life.
    fn serve(&self, index: usize) {
        let seat = &self.seats[index];
        seat.thread.get_or_init(thread::current);
        loop {
            if !(0..IDLE_SPINS).any(|_| spin_until(|| seat.has_tasks())) {
                seat.asleep.store(true, Relaxed);
                // With the fence in `work`: either this thread sees its tasks, or its waker sees it asleep.
                fence(SeqCst);
                if !seat.has_tasks() {
                    thread::park();
                }
                seat.asleep.store(false, Relaxed);
            }
            if let Some(first) = seat.claim(Range::next) {
                // SAFETY: the claim acquired the store that dealt the task, which came after the store of its job.
                // That job's caller stays in `run` until the task is counted below, after the last use of the job.
                let finished = self.work(unsafe { &*self.job.load(Relaxed) }, index, Some(first));
                self.unfinished.fetch_sub(finished, Release);
            }
        }
    }

    /// Runs `claimed`, then the rest of this seat's share, then what it can steal, and counts them. Never unwinds.
    fn work(&self, job: &Job<'_>, index: usize, claimed: Option<usize>) -> usize {
        let seats = &self.seats[..job.seats];
        fence(SeqCst);
        for seat in seats.iter().skip(index * FAN_OUT + 1).take(FAN_OUT) {
            if seat.asleep.load(Relaxed) && seat.asleep.swap(false, Relaxed) {
                seat.thread.get().inspect(|thread| thread.unpark());
            }
        }
        let own = std::iter::from_fn(|| seats[index].claim(Range::next));
        let others = seats[index + 1..].iter().chain(&seats[..index]);
        let stolen = others.flat_map(|seat| std::iter::from_fn(|| seat.claim(Range::next_back)));
        let mut finished = 0;
        for task in claimed.into_iter().chain(own).chain(stolen) {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (job.task)(task))) {
                // Dropping a displaced payload could itself panic.
                std::mem::forget(job.panic.lock().unwrap_or_else(PoisonError::into_inner).replace(panic));
            }
            finished += 1;
        }
        finished
    }
}

/// Whether `ready` came true within [`SPIN`]. Yields if not.
fn spin_until(ready: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN {
            thread::yield_now();
            return false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    fn runs_each_task_once(run: impl Fn(usize, &(dyn Fn(usize) + Sync)), tasks: usize) {
        let runs: Vec<AtomicUsize> = (0..tasks).map(|_| 0.into()).collect();
        run(tasks, &|task| _ = runs[task].fetch_add(1, Relaxed));
        assert!(runs.into_iter().all(|count| count.into_inner() == 1));
    }

    #[test]
    fn callers_can_race() {
        let pool = Pool::start(3);
        let calls = || (0..3000).map(|call| call * 7 % 40);
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| calls().for_each(|tasks| runs_each_task_once(|n, task| pool.run(n, task), tasks)));
            }
        });
        calls().for_each(|tasks| runs_each_task_once(parallel, tasks));
    }

    #[test]
    fn every_sleeping_worker_wakes() {
        let (pool, all) = (Pool::start(7), Barrier::new(7));
        for pause in 0..100 {
            thread::sleep(SPIN * IDLE_SPINS * pause / 20);
            let arrived = AtomicUsize::new(0);
            pool.run(7, &|_| {
                arrived.fetch_add(1, Relaxed);
                all.wait();
                assert_eq!(arrived.load(Relaxed), 7);
            });
        }
    }

    #[test]
    fn a_nested_call_runs_in_order() {
        let pool = Pool::start(2);
        pool.run(4, &|_| {
            let order = Mutex::new(Vec::new());
            pool.run(3, &|task| order.lock().unwrap().push((task, thread::current().id())));
            assert_eq!(order.into_inner().unwrap(), [0, 1, 2].map(|task| (task, thread::current().id())));
        });
    }

    #[test]
    fn a_panic_reaches_the_caller_after_the_other_tasks() {
        let (pool, both) = (Pool::start(2), Barrier::new(2));
        for faulty in [0, 1] {
            let finished = AtomicBool::new(false);
            let task = |task| {
                both.wait();
                if task == faulty {
                    resume_unwind(Box::new(task));
                }
                thread::sleep(50 * SPIN);
                finished.store(true, Relaxed);
            };
            let panic = catch_unwind(AssertUnwindSafe(|| pool.run(2, &task))).unwrap_err();
            assert_eq!((panic.downcast_ref(), finished.into_inner()), (Some(&faulty), true));
        }
    }

    #[test]
    fn the_first_usable_setting_counts() {
        let count = |own: &str, rayon: &str| {
            thread_count(|name| Some(if name == "GPU_FUSE_THREADS" { own } else { rayon }.to_owned()))
        };
        assert_eq!([count("3", "5"), count("0", "5"), count("many", "5"), count("99999", "")], [3, 5, 5, MAX_THREADS]);
        assert_eq!(count("", ""), thread::available_parallelism().unwrap().get());
    }
}

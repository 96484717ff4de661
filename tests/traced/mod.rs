//! Calls on a simulated sm_90 with four multiprocessors, and what its trace counts of them.
#![allow(dead_code)] // Each test program reads its own counts.

use gpu_fuse::{Array, Device, Element, Result};
use serde_json::Value;
use std::io::Read;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub struct Simulator {
    pub device: Device,
    trace: tempfile::NamedTempFile,
}

/// The one trace, for one test at a time.
pub fn simulator() -> MutexGuard<'static, Simulator> {
    static SIMULATOR: LazyLock<Mutex<Simulator>> = LazyLock::new(|| {
        let trace = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        // SAFETY: every test waits for this, so no foreign code is reading the environment.
        unsafe {
            std::env::set_var("CUDASIM_TRACE", trace.path());
            std::env::set_var("CUDASIM_SMS", "4");
            std::env::set_var("CUDASIM_CC", "90");
            // Other tests look for races, which would take most of the time here.
            std::env::set_var("CUDASIM_RACES", "0");
        }
        Mutex::new(Simulator { device: Device::cuda(0).expect("the simulated driver"), trace })
    });
    SIMULATOR.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Launch(pub Value);

impl Launch {
    pub fn get(&self, count: &str) -> f64 {
        self.0[count].as_f64().expect("a count")
    }

    pub fn bytes(&self) -> f64 {
        self.get("global_read_bytes") + self.get("global_write_bytes")
    }

    pub fn sectors(&self) -> f64 {
        self.get("read_sectors") + self.get("write_sectors")
    }

    pub fn blocks(&self) -> f64 {
        self.0["grid"][0].as_f64().expect("a grid")
    }

    /// Each block makes one atomic addition at each grid barrier.
    pub fn barriers(&self) -> f64 {
        self.get("atomics") / self.blocks()
    }
}

impl Simulator {
    fn events(&mut self) -> Vec<Value> {
        let mut text = String::new();
        self.trace.read_to_string(&mut text).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// What a call does once it has been made before.
    pub fn warm<T>(&mut self, mut call: impl FnMut() -> Result<T>) -> Vec<Value> {
        call().unwrap();
        self.events();
        let _results = call().unwrap();
        self.events()
    }

    /// The launch of a warm call that does nothing else but allocate its results, and spills no register.
    pub fn launch<T>(&mut self, call: impl FnMut() -> Result<T>) -> Launch {
        only_launch(self.warm(call), &["alloc"])
    }

    /// The same for a call that also waits for a host value.
    pub fn awaited<T>(&mut self, call: impl FnMut() -> Result<T>) -> Launch {
        only_launch(self.warm(call), &["alloc", "sync"])
    }

    pub fn array<T: Element, const R: usize>(&self, shape: [usize; R], value: impl Fn(usize) -> T) -> Array<T, R> {
        Array::from_shape(&self.device, shape, &(0..shape.iter().product()).map(value).collect::<Vec<_>>()).unwrap()
    }

    pub fn floats<const R: usize>(&self, shape: [usize; R]) -> Array<f32, R> {
        self.array(shape, |k| (k % 97) as f32 / 97.0)
    }
}

fn only_launch(mut events: Vec<Value>, besides: &[&str]) -> Launch {
    events.retain(|event| besides.iter().all(|op| event["op"] != *op));
    assert!(matches!(&events[..], [only] if only["op"] == "launch" && only["local_bytes"] == 0), "{events:?}");
    Launch(events.remove(0))
}

#[track_caller]
pub fn at_most(what: &str, found: f64, limit: f64) {
    println!("{what}: {found:.4} (at most {limit})");
    assert!(found <= limit, "{what}: {found}, which is over {limit}");
}

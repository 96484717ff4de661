//! Finds the CUDA driver, and turns its result codes into errors.
//!
//! Calls go through cudarc's raw bindings, which panic if the library or a symbol is missing. So none is made before
//! [`Driver::get`] has found a driver that is new enough to have them all.

use crate::error::{Error, Result, error};
use cudarc::driver::sys::{self, CUresult};
use libloading::Library;
use std::ffi::{CStr, c_int, c_uint};
use std::sync::OnceLock;
use std::{fmt, ptr};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The oldest major version of CUDA that works, for the driver and for NVRTC.
pub(super) const OLDEST_MAJOR: c_int = 12;

/// Makes a driver call and checks its result. Needs an `unsafe` block.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::check(stringify!($name), cudarc::driver::sys::$name($($argument),*))
    };
}

/// Makes a driver call whose first parameter receives a value, and returns that value. Needs an `unsafe` block.
macro_rules! query {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut value = std::mem::zeroed();
        $crate::cuda::driver::call!($name(&mut value, $($argument),*)).map(|()| value)
    }};
}
pub(super) use {call, query};

/// A version of CUDA.
#[derive(Clone, Copy, Debug)]
pub(super) struct Version {
    pub(super) major: c_int,
    pub(super) minor: c_int,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// A driver that has started and has at least one GPU.
pub(super) struct Driver {
    pub(super) version: Version,
    pub(super) gpus: usize,
}

impl Driver {
    pub(super) fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        DRIVER.get_or_init(Self::start).as_ref().map_err(Error::clone)
    }

    fn start() -> Result<Self> {
        let version = probe()?;
        // SAFETY: the driver is present, and the pointer is to a local.
        let gpus = unsafe { call!(cuInit(0)).and_then(|()| query!(cuDeviceGetCount())) }?;
        if gpus > 0 { Ok(Self { version, gpus: gpus as usize }) } else { Err(no_gpu()) }
    }
}

/// Checks for a driver, a GPU and a recent version, without cudarc.
fn probe() -> Result<Version> {
    let no_driver = |why: &dyn fmt::Display| {
        error!(NoGpu, "no NVIDIA driver was found ({why}); install version 525 or newer, or use the CPU")
    };
    // SAFETY: the driver's initialisers are safe to run.
    let library = unsafe { Library::new(LIBRARY) }.map_err(|failure| no_driver(&explain_loading(&failure)))?;
    // The driver starts threads, so it is never unloaded.
    let library = Box::leak(Box::new(library));
    let mut number = 0;
    // SAFETY: these are the signatures in cuda.h, and the pointer is to a local.
    let (started, asked) = unsafe {
        let init = library.get::<unsafe extern "C" fn(c_uint) -> c_int>("cuInit");
        let version = library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDriverGetVersion");
        let (Ok(init), Ok(version)) = (init, version) else {
            return Err(no_driver(&format_args!("{LIBRARY} is some other library")));
        };
        (init(0), version(&mut number))
    };
    let version = Version { major: number / 1000, minor: number % 1000 / 10 };
    if started == CUresult::CUDA_ERROR_STUB_LIBRARY as c_int {
        Err(no_driver(&format_args!("{LIBRARY} is the toolkit's stub")))
    } else if started == CUresult::CUDA_ERROR_NO_DEVICE as c_int {
        Err(no_gpu())
    } else if started != 0 || asked != 0 {
        let (name, code) = if started != 0 { ("cuInit", started) } else { ("cuDriverGetVersion", asked) };
        Err(error!(
            Installation,
            "the NVIDIA driver did not start ({name} gave CUDA error {code}); check that `nvidia-smi` works, \
             restart if the driver was just updated, or set GPU_FUSE_DEVICE=cpu"
        ))
    } else if version.major < OLDEST_MAJOR {
        Err(error!(
            Installation,
            "the NVIDIA driver supports only CUDA {version}; install version 525 or newer, or set GPU_FUSE_DEVICE=cpu"
        ))
    } else {
        Ok(version)
    }
}

fn no_gpu() -> Error {
    error!(NoGpu, "the NVIDIA driver finds no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or use the CPU")
}

/// The system loader's own words.
pub(super) fn explain_loading(failure: &libloading::Error) -> String {
    std::error::Error::source(failure).map_or_else(|| failure.to_string(), ToString::to_string)
}

#[inline]
pub(super) fn check(name: &str, code: CUresult) -> Result<()> {
    if code == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(name, code)) }
}

#[cold]
fn failure(name: &str, code: CUresult) -> Error {
    let mut text = ptr::null();
    // SAFETY: the driver gives a static C string, or null for a code that it does not know.
    let text = unsafe {
        let _ = sys::cuGetErrorString(code, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    let number = code as u32;
    let cause = format!("{name} failed with CUDA error {number}: {}", text.to_string_lossy());
    match number {
        2 => error!(OutOfMemory, "{cause}; drop arrays, or stop other programs that use the GPU"),
        34 => error!(Installation, "{cause}; take the toolkit's `stubs` directory off the library path"),
        46 => error!(Driver, "{cause}; another process may hold the GPU in exclusive mode"),
        222 => error!(Installation, "{cause}; update the driver, or name an older NVRTC in GPU_FUSE_NVRTC"),
        700 | 702 | 710 | 714..=719 => error!(Driver, "{cause}; the GPU cannot be used until the process restarts"),
        900..=908 => error!(Driver, "{cause}; make this call outside the capture of any CUDA graph"),
        _ => error!(Driver, "{cause}"),
    }
}

//! Finds the CUDA driver, and turns its result codes into errors.

use super::bindings::{self, NO_DEVICE, NOT_FOUND, STUB_LIBRARY, SUCCESS};
use crate::error::{Error, Result, error};
use libloading::Library;
use std::ffi::{CStr, c_int};
use std::sync::OnceLock;
use std::{fmt, ptr};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The oldest major version of CUDA that works, for the driver and for NVRTC.
pub(super) const OLDEST_MAJOR: c_int = 12;

/// Makes a driver call, which has a row in [`bindings`], and checks its result. Needs an `unsafe` block.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::check(stringify!($name), $crate::cuda::bindings::$name($($argument),*))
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
        // SAFETY: the pointer is to a local.
        let gpus = unsafe { query!(cuDeviceGetCount()) }?;
        if gpus > 0 { Ok(Self { version, gpus: gpus as usize }) } else { Err(no_gpu()) }
    }
}

/// Opens and starts the driver, and checks its version.
fn probe() -> Result<Version> {
    let no_driver = |why: &dyn fmt::Display| {
        error!(NoGpu, "no NVIDIA driver was found ({why}); install version 525 or newer, or use the CPU")
    };
    // SAFETY: the driver's initialisers are safe to run.
    let library = unsafe { Library::new(LIBRARY) }.map_err(|failure| no_driver(&explain_loading(&failure)))?;
    let mut number = 0;
    // SAFETY: only NVIDIA's driver uses its functions' names, and the pointer is to a local.
    let (started, asked) = unsafe {
        bindings::bind(library);
        (bindings::cuInit(0), bindings::cuDriverGetVersion(&mut number))
    };
    let version = Version { major: number / 1000, minor: number % 1000 / 10 };
    if started == NOT_FOUND || asked == NOT_FOUND {
        Err(no_driver(&format_args!("{LIBRARY} is some other library")))
    } else if started == STUB_LIBRARY {
        Err(no_driver(&format_args!("{LIBRARY} is the toolkit's stub")))
    } else if started == NO_DEVICE {
        Err(no_gpu())
    } else if started != SUCCESS || asked != SUCCESS {
        let (name, code) = if started != SUCCESS { ("cuInit", started) } else { ("cuDriverGetVersion", asked) };
        let advice = advice(code).unwrap_or("check that `nvidia-smi` works, restart if the driver was just updated");
        Err(error!(
            Installation,
            "the NVIDIA driver did not start ({name} gave CUDA error {code}); {advice}, or set GPU_FUSE_DEVICE=cpu"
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
pub(super) fn check(name: &str, code: c_int) -> Result<()> {
    if code == SUCCESS { Ok(()) } else { Err(failure(name, code)) }
}

#[cold]
pub(super) fn failure(name: &str, code: c_int) -> Error {
    let mut text = ptr::null();
    // SAFETY: the driver gives a static C string, or null for a code that it does not know.
    let text = unsafe {
        bindings::cuGetErrorString(code, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    let advice = advice(code).map_or(String::new(), |advice| format!("; {advice}"));
    let message = format!("{name} failed with CUDA error {code}: {}{advice}", text.to_string_lossy());
    match code {
        2 => Error::OutOfMemory { message },
        34 | 222 => Error::Installation { message },
        _ => Error::Driver { message },
    }
}

/// What a user can do about an error.
fn advice(code: c_int) -> Option<&'static str> {
    Some(match code {
        2 => "drop arrays, or stop other programs that use the GPU",
        3 => {
            "a process cannot use CUDA if it was forked after its parent did, so spawn it instead; if it was not \
              forked, check that `nvidia-smi` works"
        }
        34 => "take the toolkit's `stubs` directory off the library path",
        46 => "another process may hold the GPU in exclusive mode",
        214 => "the GPU's memory is faulty, so see `nvidia-smi -q -d ECC` and have the GPU reset or replaced",
        222 => "update the driver, or name an older NVRTC in GPU_FUSE_NVRTC",
        700 | 702 | 710 | 714..=719 => "the GPU cannot be used until the process restarts",
        709 => {
            "another library has reset the GPU's context, as `cudaDeviceReset` does, so remove that call and \
                restart the process"
        }
        802 => "a host with NVSwitch needs the `nvidia-fabricmanager` service, of the driver's version, so start it",
        900..=908 => "make this call outside the capture of any CUDA graph",
        _ => return None,
    })
}

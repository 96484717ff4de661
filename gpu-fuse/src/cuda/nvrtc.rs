//! NVIDIA's run-time compiler.
//!
//! It is loaded here rather than by cudarc, which looks only on the library path, and only for some versions.

use super::driver::{Driver, OLDEST_MAJOR, Version, explain_loading};
use super::gpu::Gpu;
use super::search;
use crate::error::{Result, error};
use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::{panic, ptr, thread};

/// The stack of the thread that compiles. Kernels need well under a megabyte, and unused pages cost nothing.
const STACK_BYTES: usize = 64 << 20;
/// Else NVRTC lifts the whole process's stack limit while it compiles, and a child started meanwhile inherits that.
const KEEP_STACK_LIMIT: Option<&CStr> =
    if cfg!(target_os = "linux") { Some(c"--modify-stack-limit=false") } else { None };

type Program = *mut c_void;
type SizeOf = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type CopyOf = unsafe extern "C" fn(Program, *mut u8) -> c_int;

macro_rules! api {
    ($($field:ident = $symbol:literal: $signature:ty,)*) => {
        struct Api {
            $($field: $signature,)*
        }

        impl Api {
            fn bind(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are the signatures in nvrtc.h.
                unsafe { Ok(Self { $($field: *library.get($symbol)?,)* }) }
            }
        }
    };
}

api! {
    version = "nvrtcVersion": unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int,
    arch_count = "nvrtcGetNumSupportedArchs": unsafe extern "C" fn(*mut c_int) -> c_int,
    archs = "nvrtcGetSupportedArchs": unsafe extern "C" fn(*mut c_int) -> c_int,
    error_string = "nvrtcGetErrorString": unsafe extern "C" fn(c_int) -> *const c_char,
    create = "nvrtcCreateProgram":
        unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, *const c_void, *const c_void) -> c_int,
    destroy = "nvrtcDestroyProgram": unsafe extern "C" fn(*mut Program) -> c_int,
    compile = "nvrtcCompileProgram": unsafe extern "C" fn(Program, c_int, *const *const c_char) -> c_int,
    log_size = "nvrtcGetProgramLogSize": SizeOf,
    log = "nvrtcGetProgramLog": CopyOf,
    cubin_size = "nvrtcGetCUBINSize": SizeOf,
    cubin = "nvrtcGetCUBIN": CopyOf,
    ptx_size = "nvrtcGetPTXSize": SizeOf,
    ptx = "nvrtcGetPTX": CopyOf,
}

/// What to compile to, and for which architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Cubin(c_int),
    /// For a GPU that NVRTC does not know; the driver finishes the job.
    Ptx(c_int),
}

impl Target {
    pub(super) fn options(self) -> [String; 3] {
        let arch = match self {
            Self::Cubin(arch) => format!("--gpu-architecture=sm_{arch}"),
            Self::Ptx(arch) => format!("--gpu-architecture=compute_{arch}"),
        };
        // Contraction would round `a * b + c` differently from the CPU, and from one use of it to the next.
        [arch, "--fmad=false".into(), "--std=c++17".into()]
    }
}

pub(super) struct Nvrtc {
    pub(super) path: PathBuf,
    pub(super) version: Version,
    archs: Vec<c_int>,
    api: Api,
    _libraries: Vec<Library>,
}

impl Nvrtc {
    /// The first NVRTC that suits the driver and the GPU, if they are given.
    pub(super) fn find(hardware: Option<(&Driver, &Gpu)>) -> Result<Self> {
        let chosen = search::variable("GPU_FUSE_NVRTC");
        let mut refusals = String::new();
        for path in chosen.as_deref().map_or_else(search::everywhere, search::at) {
            let refusal = match Self::open(&path) {
                Ok(nvrtc) => match nvrtc.objection(hardware) {
                    None => return Ok(nvrtc),
                    Some(objection) => objection,
                },
                // A bare name is only a guess.
                Err(_) if chosen.is_none() && path.is_relative() => continue,
                Err(failure) => failure,
            };
            refusals += &format!("\n  {}: {refusal}", path.display());
        }
        let needs_12 = hardware.is_none_or(|(driver, gpu)| driver.version.major == 12 || gpu.arch < 75);
        let (major, wheel) = if needs_12 { (12, "nvidia-cuda-nvrtc-cu12") } else { (13, "'nvidia-cuda-nvrtc==13.*'") };
        let place = chosen.map_or(String::new(), |path| format!(" at GPU_FUSE_NVRTC={}", path.display()));
        Err(error!(
            Installation,
            "no usable NVRTC, which compiles the kernels, was found{place}; install it with `pip install {wheel}`, \
             `conda install -c conda-forge cuda-nvrtc={major}` or the CUDA {major} toolkit, name its library or \
             directory in GPU_FUSE_NVRTC, or set GPU_FUSE_DEVICE=cpu{refusals}"
        ))
    }

    fn open(path: &Path) -> Result<Self, String> {
        // NVRTC opens its builtins by name, which in some packages works only if they are open already.
        // SAFETY: NVIDIA's libraries have initialisers that are safe to run.
        let load = |path: &Path| unsafe { Library::new(path) }.map_err(|failure| explain_loading(&failure));
        let mut libraries: Vec<_> = search::builtins_beside(path).iter().filter_map(|path| load(path).ok()).collect();
        let library = load(path)?;
        let api = Api::bind(&library).map_err(|failure| explain_loading(&failure))?;
        libraries.push(library);
        let (mut version, mut count) = (Version { major: 0, minor: 0 }, 0);
        // SAFETY: the pointers are to locals, and the list has the length that NVRTC asked for.
        let archs = unsafe {
            api.check((api.version)(&mut version.major, &mut version.minor))?;
            api.check((api.arch_count)(&mut count))?;
            let mut archs = vec![0; count as usize];
            api.check((api.archs)(archs.as_mut_ptr()))?;
            archs
        };
        Ok(Self { path: path.into(), version, archs, api, _libraries: libraries })
    }

    fn objection(&self, hardware: Option<(&Driver, &Gpu)>) -> Option<String> {
        let version = self.version;
        match hardware {
            _ if version.major < OLDEST_MAJOR => Some(format!("NVRTC {version} is older than {OLDEST_MAJOR}.0")),
            Some((driver, _)) if version.major > driver.version.major => {
                Some(format!("NVRTC {version} is too new for the driver, which supports CUDA {}", driver.version))
            }
            Some((_, gpu)) if self.archs.iter().all(|&arch| arch > gpu.arch) => {
                Some(format!("NVRTC {version} is too new for the {} (sm_{})", gpu.name, gpu.arch))
            }
            _ => None,
        }
    }

    pub(super) fn target(&self, gpu: c_int) -> Target {
        match self.archs.iter().copied().filter(|&arch| arch <= gpu).max() {
            Some(older) if older < gpu => Target::Ptx(older),
            _ => Target::Cubin(gpu),
        }
    }

    /// An image for the driver to load.
    pub(super) fn compile(&self, source: &CStr, target: Target) -> Result<Vec<u8>> {
        on_large_stack(|| self.api.build(source, target)).map_err(|failure| {
            error!(
                Compilation,
                "NVRTC {} ({}) could not compile a kernel: {failure}",
                self.version,
                self.path.display()
            )
        })
    }
}

/// Runs `work` on a thread of its own, since the caller's stack may be too small for a compiler.
fn on_large_stack<T: Send>(work: impl Fn() -> T + Sync) -> T {
    thread::scope(|scope| {
        match thread::Builder::new().name("nvrtc".into()).stack_size(STACK_BYTES).spawn_scoped(scope, &work) {
            Ok(thread) => thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
            // Where threads have run out, an ordinary stack is enough.
            Err(_) => work(),
        }
    })
}

impl Api {
    fn build(&self, source: &CStr, target: Target) -> Result<Vec<u8>, String> {
        let options = target.options().map(|option| CString::new(option).unwrap_or_default());
        let options: Vec<_> = options.iter().map(CString::as_c_str).chain(KEEP_STACK_LIMIT).map(CStr::as_ptr).collect();
        let mut program = ptr::null_mut();
        // SAFETY: the strings outlive the calls, and the program is destroyed after its last use.
        unsafe {
            self.check((self.create)(
                &mut program,
                source.as_ptr(),
                c"kernel.cu".as_ptr(),
                0,
                ptr::null(),
                ptr::null(),
            ))?;
            let image = match (self.check((self.compile)(program, options.len() as c_int, options.as_ptr())), target) {
                (Ok(()), Target::Cubin(_)) => self.output(program, self.cubin_size, self.cubin),
                (Ok(()), Target::Ptx(_)) => self.output(program, self.ptx_size, self.ptx),
                (Err(failure), _) => {
                    let log = self.output(program, self.log_size, self.log).unwrap_or_default();
                    Err(format!("{failure}\n{}", String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n'])))
                }
            };
            (self.destroy)(&mut program);
            image
        }
    }

    /// # Safety
    ///
    /// The program is alive, and the two functions are about the same output.
    unsafe fn output(&self, program: Program, size: SizeOf, copy: CopyOf) -> Result<Vec<u8>, String> {
        let mut len = 0;
        // SAFETY: the caller's promise.
        self.check(unsafe { size(program, &mut len) })?;
        let mut bytes = vec![0; len];
        // SAFETY: the buffer has the size that NVRTC asked for.
        self.check(unsafe { copy(program, bytes.as_mut_ptr()) })?;
        Ok(bytes)
    }

    fn check(&self, code: c_int) -> Result<(), String> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: NVRTC gives a static C string for every code, known or not.
        Err(unsafe { CStr::from_ptr((self.error_string)(code)) }.to_string_lossy().into_owned())
    }
}

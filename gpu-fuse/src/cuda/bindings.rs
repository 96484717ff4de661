//! The driver's functions, taken from the one library that [`bind`] is given.
//!
//! cudarc's own would be taken from `libcuda.so`, which may be the toolkit's stub. They also return Rust enums, for
//! which a newer driver's value is undefined behaviour. So whatever the driver writes is a plain integer here, and
//! cudarc lends only the types of handles and of arguments.
#![allow(non_snake_case, clippy::too_many_arguments)] // They are as in cuda.h.

use cudarc::driver::sys::{
    CUcontext, CUdevice, CUdevice_attribute, CUevent, CUfunction, CUfunction_attribute, CUgraph, CUgraphExec,
    CUmemPool_attribute, CUmemPoolProps, CUmemoryPool, CUmodule, CUstream,
};
use libloading::Library;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

pub(super) const SUCCESS: c_int = 0;
pub(super) const STUB_LIBRARY: c_int = 34;
pub(super) const NO_DEVICE: c_int = 100;
/// Also the result of a function that the library lacks.
pub(super) const NOT_FOUND: c_int = 500;
pub(super) const COOPERATIVE_LAUNCH_TOO_LARGE: c_int = 720;
pub(super) const NOT_SUPPORTED: c_int = 801;

static API: OnceLock<Api> = OnceLock::new();

macro_rules! api {
    ($($name:ident($($argument:ident: $type:ty),* $(,)?);)*) => {
        struct Api {
            $($name: Option<unsafe extern "C" fn($($type),*) -> c_int>,)*
            /// The driver starts threads, so it is never unloaded.
            _library: Library,
        }

        /// Makes `library` the driver.
        ///
        /// # Safety
        ///
        /// Whatever it exports under these names is as cuda.h declares it.
        pub(super) unsafe fn bind(library: Library) {
            API.get_or_init(|| Api {
                // SAFETY: the caller's promise, and the library stays open beside the pointers.
                $($name: unsafe { library.get(stringify!($name)) }.ok().map(|symbol| *symbol),)*
                _library: library,
            });
        }

        $(
            /// # Safety
            ///
            /// The arguments are as cuda.h asks.
            #[inline]
            pub(super) unsafe fn $name($($argument: $type),*) -> c_int {
                // SAFETY: the caller's promise, and `bind`'s that the signature is right.
                API.get().and_then(|api| api.$name).map_or(NOT_FOUND, |function| unsafe { function($($argument),*) })
            }
        )*
    };
}

api! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuGetErrorString(code: c_int, text: *mut *const c_char);

    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, room: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);

    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxSynchronize();

    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    cuStreamQuery(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamIsCapturing(stream: CUstream, status: *mut c_uint);
    cuThreadExchangeStreamCaptureMode(mode: *mut c_uint);

    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventQuery(event: CUevent);

    cuMemPoolCreate(pool: *mut CUmemoryPool, properties: *const CUmemPoolProps);
    cuMemPoolSetAttribute(pool: CUmemoryPool, attribute: CUmemPool_attribute, value: *mut c_void);
    cuMemPoolTrimTo(pool: CUmemoryPool, keep: usize);
    cuMemAllocFromPoolAsync(address: *mut u64, bytes: usize, pool: CUmemoryPool, stream: CUstream);
    cuMemFreeAsync(address: u64, stream: CUstream);
    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemHostAlloc(host: *mut *mut c_void, bytes: usize, flags: c_uint);
    cuMemHostGetDevicePointer_v2(address: *mut u64, host: *mut c_void, flags: c_uint);
    cuMemFreeHost(host: *mut c_void);

    cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: CUstream);

    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut c_int, function: CUfunction, threads: c_int, shared: usize);
    cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, x: c_uint, y: c_uint, z: c_uint,
        shared: c_uint, stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void,
    );
    cuLaunchCooperativeKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, x: c_uint, y: c_uint, z: c_uint,
        shared: c_uint, stream: CUstream, parameters: *mut *mut c_void,
    );

    // Only the `gpu-fuse` command calls these.
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: CUstream);
    cuStreamBeginCapture_v2(stream: CUstream, mode: c_uint);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphDestroy(graph: CUgraph);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(executable: CUgraphExec);
}

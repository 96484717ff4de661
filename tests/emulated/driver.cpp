// A stand-in for the CUDA driver, with one GPU. Device memory is host memory, and all work is done within its call.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <string>

#include "fibers.h"

using namespace emulated;

namespace {

enum Result { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, NOT_FOUND = 500, TOO_LARGE = 720 };
using Handle = void*;

constexpr size_t LARGEST_ALLOCATION = size_t(16) << 30;
const Handle PRIMARY_CONTEXT = Handle(0x100);
thread_local Handle current_context;

template <class T> Result give(T* to, T value) { return *to = value, SUCCESS; }

Result create(Handle* handle) {
  static std::atomic<size_t> next = 0x1000;
  return give(handle, Handle(next++));
}

// Fresh memory is a NaN in every float type.
Result allocate(void** memory, size_t bytes) {
  if (bytes > LARGEST_ALLOCATION || posix_memalign(memory, 256, bytes) != 0) return OUT_OF_MEMORY;
  return memset(*memory, 0xff, bytes), SUCCESS;
}

Result copy(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes), SUCCESS; }

Result launch(Handle kernel, unsigned blocks, unsigned threads, unsigned shared, void** arguments, bool is_cooperative) {
  if (blocks == 0 || threads == 0 || threads % WARP != 0 || threads > MAX_THREADS || shared > SHARED_BYTES) return INVALID_VALUE;
  if (is_cooperative && blocks > RESIDENT_BLOCKS) return TOO_LARGE;
  return run({reinterpret_cast<void (*)(void**)>(kernel), arguments, blocks, threads, is_cooperative}), SUCCESS;
}

}  // namespace

#define NOTHING_TO_DO(name) Result name() { return SUCCESS; }

extern "C" {

NOTHING_TO_DO(cuInit) NOTHING_TO_DO(cuCtxSynchronize) NOTHING_TO_DO(cuDevicePrimaryCtxRelease_v2)
NOTHING_TO_DO(cuStreamSynchronize) NOTHING_TO_DO(cuStreamQuery) NOTHING_TO_DO(cuStreamWaitEvent)
NOTHING_TO_DO(cuStreamDestroy_v2) NOTHING_TO_DO(cuEventRecord) NOTHING_TO_DO(cuEventQuery) NOTHING_TO_DO(cuEventDestroy_v2)
NOTHING_TO_DO(cuMemPoolSetAttribute) NOTHING_TO_DO(cuMemPoolTrimTo) NOTHING_TO_DO(cuFuncSetAttribute)

Result cuGetErrorString(Result, const char** text) { return give<const char*>(text, "refused by the emulated driver"); }
Result cuDriverGetVersion(int* version) {
  const char* major = getenv("EMULATED_DRIVER");
  return give(version, 1000 * (major ? atoi(major) : 13));
}

Result cuDeviceGetCount(int* count) { return give(count, 1); }
Result cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
Result cuDeviceGetName(char* name, int size, int) { return strncpy(name, "emulated GPU", size), SUCCESS; }
Result cuDeviceGetAttribute(int* value, int attribute, int) {
  switch (attribute) {
    case 16: return give<int>(value, MULTIPROCESSORS);
    case 75: return give(value, 7);                       // the major compute capability
    case 76: return give(value, 5);                       // the minor one
    case 81: case 97: return give<int>(value, SHARED_BYTES);  // for a multiprocessor, and for a block
    case 95: case 115: return give(value, 1);             // cooperative launch, and memory pools
    default: return give(value, 0);
  }
}

Result cuDevicePrimaryCtxRetain(Handle* context, int) { return give(context, PRIMARY_CONTEXT); }
Result cuCtxGetCurrent(Handle* context) { return give(context, current_context); }
Result cuCtxSetCurrent(Handle context) { return give(&current_context, context); }
Result cuStreamCreate(Handle* stream, unsigned) { return create(stream); }
Result cuStreamGetCtx(Handle, Handle* context) { return give(context, PRIMARY_CONTEXT); }
Result cuThreadExchangeStreamCaptureMode(int* mode) { return give(mode, 0); }
Result cuStreamIsCapturing(Handle, int* status) { return give(status, 0); }
Result cuEventCreate(Handle* event, unsigned) { return create(event); }

Result cuMemPoolCreate(Handle* pool, const void*) { return create(pool); }
Result cuMemAllocFromPoolAsync(void** memory, size_t bytes, Handle, Handle) { return allocate(memory, bytes); }
Result cuMemFreeAsync(void* memory, Handle) { return free(memory), SUCCESS; }
Result cuMemHostAlloc(void** memory, size_t bytes, unsigned) { return allocate(memory, bytes); }
Result cuMemHostGetDevicePointer_v2(void** device, void* host, unsigned) { return give(device, host); }
Result cuMemsetD8Async(void* to, unsigned char value, size_t bytes, Handle) { return memset(to, value, bytes), SUCCESS; }
Result cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, Handle) { return copy(to, from, bytes); }
Result cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, Handle) { return copy(to, from, bytes); }

Result cuModuleLoadData(Handle* module, const char* image) {
  ssize_t size;
  memcpy(&size, image, sizeof size);
  std::string path = std::string(getenv("EMULATED_HOME")) + "/module-XXXXXX";
  const int file = mkstemp(path.data());
  *module = write(file, image + sizeof size, size) == size ? dlopen(path.c_str(), RTLD_NOW) : nullptr;
  close(file);
  unlink(path.c_str());
  return *module ? SUCCESS : INVALID_IMAGE;
}
Result cuModuleUnload(Handle module) { return dlclose(module), SUCCESS; }
Result cuModuleGetFunction(Handle* kernel, Handle module, const char* name) {
  return dlsym(module, name) ? give(kernel, dlsym(module, "entry")) : NOT_FOUND;
}
// Only the static shared memory is asked for, which here takes no room from the dynamic.
Result cuFuncGetAttribute(int* value, int, Handle) { return give(value, 0); }
Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Handle, int, size_t) {
  return give<int>(blocks, BLOCKS_PER_MULTIPROCESSOR);
}

Result cuLaunchKernel(Handle kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                      unsigned shared, Handle, void** arguments, void**) {
  return launch(kernel, blocks, threads, shared, arguments, false);
}
Result cuLaunchCooperativeKernel(Handle kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                                 unsigned shared, Handle, void** arguments) {
  return launch(kernel, blocks, threads, shared, arguments, true);
}

}  // extern "C"

// What NVRTC has built in, and the header's PTX primitives, for the host's compiler. Comes before every kernel.
// It includes no standard header: NVRTC has none, so a kernel that needed one must fail here too.

#include "fibers.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static __thread
#define threadIdx (::emulated::place.thread)
#define blockIdx (::emulated::place.block)
#define blockDim (::emulated::place.threads)
#define gridDim (::emulated::place.blocks)
#define memcpy __builtin_memcpy

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };

// ---- Threads. Masks are ignored, since the scheduler demands whole warps. ----

inline void __syncwarp() { meet(emulated::Meeting::Warp); }
inline void __syncthreads() { meet(emulated::Meeting::Block); }

inline unsigned __shfl_sync(unsigned, unsigned value, unsigned from) {
  return meet(emulated::Meeting::Warp, value)[from % emulated::WARP];
}

inline unsigned __ballot_sync(unsigned, bool vote) {
  const unsigned* votes = meet(emulated::Meeting::Warp, vote);
  unsigned ballot = 0;
  for (unsigned lane = 0; lane < emulated::WARP; ++lane) ballot |= votes[lane] << lane;
  return ballot;
}

inline bool __syncthreads_or(bool vote) {
  static const unsigned none[emulated::MAX_THREADS] = {};
  return __builtin_memcmp(meet(emulated::Meeting::Block, vote), none, blockDim.x * sizeof(unsigned)) != 0;
}

// ---- Numbers. ----

inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return __uint128_t(x) * y >> 64; }

#define ONE(name) extern "C" float name##f(float); extern "C" double name(double);
#define TWO(name) extern "C" float name##f(float, float); extern "C" double name(double, double);
ONE(fabs) ONE(floor) ONE(ceil) ONE(round) ONE(rint) ONE(trunc) ONE(sqrt) ONE(cbrt) ONE(exp) ONE(exp2) ONE(expm1)
ONE(log) ONE(log2) ONE(log10) ONE(log1p) ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos) ONE(atan) ONE(sinh) ONE(cosh)
ONE(tanh) ONE(asinh) ONE(acosh) ONE(atanh) ONE(erf) ONE(erfc)
TWO(copysign) TWO(pow) TWO(hypot) TWO(atan2) TWO(fmod) TWO(fmin) TWO(fmax)
#undef ONE
#undef TWO
extern "C" double ldexp(double, int);
extern "C" float fmaf(float, float, float);
extern "C" double fma(double, double, double);
inline void sincospi(double x, double* sine, double* cosine) { *sine = sin(x * 3.141592653589793), *cosine = cos(x * 3.141592653589793); }
inline void sincospif(float x, float* sine, float* cosine) { *sine = sin(x * 3.141592653589793), *cosine = cos(x * 3.141592653589793); }
inline float rsqrtf(float x) { return 1 / sqrt(x); }
inline double rsqrt(double x) { return 1 / __builtin_sqrtl(x); }

// ---- The header's primitives. ----

inline bool forever() {
  asm volatile("");
  return true;
}

inline unsigned long long compare_and_swap(unsigned long long* word, unsigned long long expected, unsigned long long value) {
  return __sync_val_compare_and_swap(word, expected, value);
}
inline unsigned long long atomic_add(unsigned long long* word, unsigned long long amount) {
  return __atomic_fetch_add(word, amount, __ATOMIC_RELAXED);
}
inline void atomic_max(unsigned long long* word, unsigned long long value) {
  for (auto old = *word; old < value;) old = compare_and_swap(word, old, value);
}
inline unsigned add_and_order(unsigned* word, unsigned amount) { return __atomic_fetch_add(word, amount, __ATOMIC_ACQ_REL); }

inline unsigned load_acquire(const unsigned* word) {
  emulated::yield_block();
  return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

inline unsigned char* rooms() { return emulated::place.shared; }

inline float f16_to_f32(unsigned short bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float size = exponent == 31 ? (fraction ? __builtin_nanf("") : __builtin_inff())
                     : exponent     ? __builtin_ldexpf(1024 + fraction, exponent - 25)
                                    : __builtin_ldexpf(fraction, -24);
  return bits >> 15 ? -size : size;
}

inline unsigned short f32_to_f16(float value) {
  if (value != value) return 0x7fff;
  // All that is larger rounds to infinity too. A fraction that rounds up carries into the exponent.
  const float size = fminf(fabsf(value), 0x1p16f);
  const int exponent = __builtin_ilogbf(fmaxf(size, 0x1p-14f));
  return (copysignf(1, value) < 0) << 15 | (((exponent + 14) << 10) + int(rintf(__builtin_ldexpf(size, 10 - exponent))));
}

// ---- How the driver calls a kernel. ----

inline void call_kernel(void (*kernel)(), void**) { kernel(); }
template <class Parameter> void call_kernel(void (*kernel)(Parameter), void** arguments) {
  kernel(*static_cast<Parameter*>(arguments[0]));
}

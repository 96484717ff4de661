// ---- Types, hints to the optimiser, and the arithmetic that PTX has an instruction for. ----
//
// Where `__CUDA_ARCH__` is not defined, a host compiler is building the kernel for a test.

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using usize = u64;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

#define DEVICE __device__ __forceinline__
#define CALLED __device__ __noinline__
#define BOUNDS __launch_bounds__(BLOCK, LEAST_BLOCKS)
#define EACH(k, count) _Pragma("unroll") for (int k = 0; k < (count); ++k)

// A kernel's parameter that it takes the address of. It would otherwise be copied to local memory.
#ifdef __CUDACC_RTC__
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

// Where `field` begins in `Struct`. NVRTC has no `offsetof`.
#ifdef __CUDACC_RTC__
#define OFFSET(Struct, field) __INTADDR__(&((Struct*)0)->field)
#else
#define OFFSET(Struct, field) __builtin_offsetof(Struct, field)
#endif

// For loops whose unrolling would cost far more to compile than it saves.
#define ROLLED _Pragma("unroll 1")

template <class To, class From> DEVICE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "bits are neither made nor lost");
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

#ifdef __CUDA_ARCH__
// C++ may assume that a loop with no side effect ends, and a user's loop need not.
DEVICE bool forever() {
  asm volatile("");
  return true;
}

DEVICE f32 f16_to_f32(u16 bits) {
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

DEVICE u16 f32_to_f16(f32 value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

#define FOREVER while (forever())

// `value`, hidden from the optimiser, which then leaves what is computed from it in the branch where it is written.
template <class T> DEVICE T opaque(T value) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("" : "+f"(value));
  else asm("" : "+d"(value));
#endif
  return value;
}

// `index`, hidden from the optimiser anew at each call.
template <class T> DEVICE T opaque_index(T index) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm volatile("" : "+r"(index));
  else asm volatile("" : "+l"(index));
#endif
  return index;
}

// `address`, hidden from the optimiser, which then works it out once and does not mix it with what is added later.
template <class T> DEVICE T* opaque_global(T* address) {
#ifdef __CUDA_ARCH__
  u64 global = __cvta_generic_to_global(address);
  asm("" : "+l"(global));
  return static_cast<T*>(__cvta_global_to_generic(global));
#else
  return address;
#endif
}
DEVICE usize opaque_global(usize position) { return position; }

// The same for an address in shared memory.
template <class T> DEVICE T* opaque_shared(T* address) {
#ifdef __CUDA_ARCH__
  u32 shared = __cvta_generic_to_shared(address);
  asm("" : "+r"(shared));
  return static_cast<T*>(__cvta_shared_to_generic(shared));
#else
  return address;
#endif
}

DEVICE f32 bf16_to_f32(u16 bits) {
#ifdef __CUDA_ARCH__
  f32 value;
  asm("mov.b32 %0, {0, %1};" : "=f"(value) : "h"(bits));
  return value;
#else
  return bit_cast<f32>(u32(bits) << 16);
#endif
}

// The two `bf16` of a word, each by one instruction.
DEVICE void widen_pair(u32 word, f32& low, f32& high) {
#ifdef __CUDA_ARCH__
  asm("shl.b32 %0, %1, 16;" : "=f"(low) : "r"(word));
  asm("and.b32 %0, %1, 0xffff0000;" : "=f"(high) : "r"(word));
#else
  low = bit_cast<f32>(word << 16), high = bit_cast<f32>(word & 0xffff0000);
#endif
}

// 2 to the power `x`, within 2.5 ulp, by one instruction. A subnormal result becomes zero.
DEVICE f32 exp2_flushing(f32 x) {
#ifdef __CUDA_ARCH__
  f32 power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
#else
  return x < -126 ? 0 : exp2f(x);
#endif
}

DEVICE u16 f32_to_bf16(f32 value) {
#if __CUDA_ARCH__ >= 800
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const u32 bits = bit_cast<u32>(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

#if __CUDA_ARCH__ >= 800
// Two values rounded into the halves of a word, by one instruction.
DEVICE u32 narrow_pair(f16, f32 low, f32 high) {
  u32 word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

DEVICE u32 narrow_pair(bf16, f32 low, f32 high) {
  u32 word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

// One instruction each, where the general forms take three.
DEVICE f32 minimum(f32 x, f32 y) {
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(x) : "f"(x), "f"(y));
  return x;
}

DEVICE f32 maximum(f32 x, f32 y) {
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(x) : "f"(x), "f"(y));
  return x;
}
#endif

// ---- Types, and all that is specific to PTX. ----

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using usize = u64;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

#define DEVICE __device__ __forceinline__
// Where blocks wait for each other they are few, so none should spill to make room for more.
#define BOUNDS __launch_bounds__(BLOCK, ONE_BLOCK || GRID)
#define EACH(k, count) _Pragma("unroll") for (int k = 0; k < (count); ++k)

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

// Orders the block's writes before the addition, and what other blocks released before what follows.
DEVICE u32 add_and_order(u32* word, u32 amount) {
  u32 old;
  asm volatile("atom.add.acq_rel.gpu.u32 %0, [%1], %2;" : "=r"(old) : "l"(word), "r"(amount) : "memory");
  return old;
}

DEVICE u32 load_acquire(const u32* word) {
  u32 value;
  asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
  return value;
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

// The block's dynamic shared memory.
DEVICE u8* rooms() {
  extern __shared__ uint4 dynamic_shared[];
  return reinterpret_cast<u8*>(dynamic_shared);
}
#endif

#define FOREVER while (forever())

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

// One instruction each, where the general forms take three.
#if __CUDA_ARCH__ >= 800
DEVICE f32 minimum(f32 x, f32 y) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}

DEVICE f32 maximum(f32 x, f32 y) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}
#endif

DEVICE u32 lane_in_warp() { return threadIdx.x & 31; }

// `value` as the lane `from` has it. The whole warp must call this.
template <class T> DEVICE T shuffle(const T& value, u32 from) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  EACH(k, int(sizeof(words) / 4)) words[k] = __shfl_sync(~0u, words[k], from);
  T result;
  memcpy(&result, words, sizeof(T));
  return result;
}

// Shared memory for passing values between threads. Uses of one size share it, so each begins with a barrier.
template <u32 BYTES> DEVICE u8* staging() {
  // The large ones all take one size, since together they could pass the limit on static shared memory.
  constexpr u32 LARGE = 40 * BLOCK;
  static_assert(BYTES <= LARGE, "nothing is larger");
  if constexpr (BYTES > 17 * BLOCK && BYTES < LARGE) {
    return staging<LARGE>();
  } else {
    __shared__ u64 words[BYTES / 8];
    return reinterpret_cast<u8*>(words);
  }
}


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
#define BOUNDS __launch_bounds__(BLOCK, LEAST_BLOCKS)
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

// `value`, hidden from the optimiser, which then leaves what is computed from it in the branch where it is written.
template <class T> DEVICE T opaque(T value) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("" : "+f"(value));
  else asm("" : "+d"(value));
#endif
  return value;
}

// `address`, hidden from the optimiser, which then works it out once and does not mix it with what is added later.
template <class T> DEVICE T* pinned(T* address) {
#ifdef __CUDA_ARCH__
  u64 global = __cvta_generic_to_global(address);
  asm("" : "+l"(global));
  return static_cast<T*>(__cvta_global_to_generic(global));
#else
  return address;
#endif
}
DEVICE usize pinned(usize position) { return position; }

// The same for an address in shared memory.
template <class T> DEVICE T* pinned_shared(T* address) {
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

// Copies from global to shared memory. It may go on until `finish_copies`, and takes no register meanwhile.
template <class P> DEVICE void start_copy(P* to, const P* from) {
#if __CUDA_ARCH__ >= 800
  const u32 target = __cvta_generic_to_shared(to);
  const u64 source = __cvta_generic_to_global(from);
  // Only the widest copies can bypass the L1 cache.
  if constexpr (sizeof(P) == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(source) : "memory");
  else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(target), "l"(source), "n"(sizeof(P)) : "memory");
#else
  *to = *from;
#endif
}

DEVICE void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Whether `start_copy` takes a `P`, and returns before the load has ended.
#if __CUDA_ARCH__ >= 800
template <class P> constexpr bool COPIES_ASYNC = sizeof(P) >= 4;
#else
template <class P> constexpr bool COPIES_ASYNC = false;
#endif

DEVICE u32 lane_in_warp() { return threadIdx.x & 31; }

template <class T, class Move> DEVICE T by_words(const T& value, const Move& move) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  EACH(k, int(sizeof(words) / 4)) words[k] = move(words[k]);
  T result;
  memcpy(&result, words, sizeof(T));
  return result;
}

// `value` as the lane `from` has it. The whole warp must call this.
template <class T> DEVICE T shuffle(const T& value, u32 from) {
  return by_words(value, [&](u32 word) { return __shfl_sync(~0u, word, from); });
}

// `value` as the lane that differs from this one in `BIT` has it. That lane's number takes no register.
template <u32 BIT, class T> DEVICE T shuffle_across(const T& value) {
#ifdef __CUDA_ARCH__
  return by_words(value, [](u32 word) {
    asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=r"(word) : "r"(word), "n"(BIT));
    return word;
  });
#else
  return shuffle(value, lane_in_warp() ^ BIT);
#endif
}

#ifdef __CUDA_ARCH__
template <u32 BIT> DEVICE f32 shuffle_across(f32 value) {
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(value) : "f"(value), "n"(BIT));
  return value;
}
#endif

// Static shared memory. There is one array for each use and size.
enum class Use { Staging, Results, Slots };
template <Use USE, u32 BYTES> DEVICE u8* shared_bytes() {
  __shared__ uint4 words[(BYTES + 15) / 16];
  return reinterpret_cast<u8*>(words);
}

// Sizes are rounded up to a few, since all that a kernel asks for could otherwise pass the limit of 48 KB. The two
// largest are those of a tile of 4-byte and of 8-byte elements.
template <Use USE, u32 BYTES> DEVICE u8* shared_memory() {
  constexpr u32 SMALL = 128, MEDIUM = 4 * BLOCK, LARGE = 16 * BLOCK + 128, LARGEST = 2 * LARGE;
  static_assert(BYTES <= LARGEST, "nothing is larger");
  constexpr u32 SIZE = BYTES <= SMALL ? SMALL : BYTES <= BLOCK ? BLOCK : BYTES <= MEDIUM ? MEDIUM : BYTES <= LARGE ? LARGE : LARGEST;
  return shared_bytes<USE, SIZE>();
}

// Room to pass `COUNT` values between threads. Its uses share it, so each ends with a block barrier.
template <class T, u32 COUNT> DEVICE T* staging() {
  return reinterpret_cast<T*>(shared_memory<Use::Staging, COUNT * sizeof(T)>());
}

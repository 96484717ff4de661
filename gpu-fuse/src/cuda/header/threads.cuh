// ---- How threads pass values: through global memory, shuffles and shared memory. ----

#ifdef __CUDA_ARCH__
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

// Stores `value` if the word is `expected`, and gives what it was.
DEVICE u64 compare_and_swap(u64* word, u64 expected, u64 value) {
  u64 old;
  asm volatile("atom.cas.b64 %0, [%1], %2, %3;" : "=l"(old) : "l"(word), "l"(expected), "l"(value) : "memory");
  return old;
}

// These order nothing. The addition gives what the word was.
DEVICE u64 atomic_add(u64* word, u64 amount) {
  u64 old;
  asm volatile("atom.add.u64 %0, [%1], %2;" : "=l"(old) : "l"(word), "l"(amount) : "memory");
  return old;
}
DEVICE void atomic_max(u64* word, u64 value) { asm volatile("red.max.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory"); }

// The block's dynamic shared memory.
DEVICE u8* rooms() {
  extern __shared__ uint4 dynamic_shared[];
  return reinterpret_cast<u8*>(dynamic_shared);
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

static_assert(WARP == 32, "a shuffle or a vote has a bit of one word for each lane");

DEVICE u32 lane_in_warp() { return threadIdx.x & 31; }

// Applies `move` to each 32-bit word of `value`.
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
// The commonest case needs no conversion to a word.
template <u32 BIT> DEVICE f32 shuffle_across(f32 value) {
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(value) : "f"(value), "n"(BIT));
  return value;
}
#endif

// Static shared memory. There is one array for each use and size.
enum class Purpose { Buffer, Results, Partials };
template <Purpose PURPOSE, u32 BYTES> DEVICE u8* shared_bytes() {
  __shared__ uint4 words[(BYTES + 15) / 16];
  return reinterpret_cast<u8*>(words);
}

// Sizes are rounded up to a few, since all that a kernel asks for could otherwise pass the limit of 48 KB. The two
// largest are those of a tile of 4-byte elements, and of one of 8-byte elements or the two of a matrix product.
template <Purpose PURPOSE, u32 BYTES> DEVICE u8* shared_memory() {
  constexpr u32 SMALL = 128, MEDIUM = 4 * BLOCK, LARGE = 16 * BLOCK + 128, LARGEST = 2 * LARGE + 256;
  static_assert(BYTES <= LARGEST, "nothing is larger");
  constexpr u32 SIZE = BYTES <= SMALL ? SMALL : BYTES <= BLOCK ? BLOCK : BYTES <= MEDIUM ? MEDIUM : BYTES <= LARGE ? LARGE : LARGEST;
  return shared_bytes<PURPOSE, SIZE>();
}

// Room to pass `COUNT` values between threads. Its uses share it, so each ends with a block barrier.
template <class T, u32 COUNT> DEVICE T* shared_buffer() {
  return reinterpret_cast<T*>(shared_memory<Purpose::Buffer, COUNT * sizeof(T)>());
}

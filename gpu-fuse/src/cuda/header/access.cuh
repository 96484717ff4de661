// ---- Index spaces, addresses, and the batches in which a thread loads and stores. ----

using Index = If<WIDE, u64, u32>;
using Offset = If<WIDE, i64, i32>;

enum Order { PLAIN, TILES, SPLIT };

// A thread's batch is `U` packs of `V` consecutive elements.
template <int RANK_, int V_, int U_, Order ORDER_> struct Domain {
  static constexpr int RANK = RANK_, V = V_, U = U_, N = V_ * U_;
  static constexpr Order ORDER = ORDER_;
};

// The words of a domain. Axes stand innermost first, and those after the domain's rank have been merged away.
template <int AXES> struct DomainWords {
  static constexpr bool MOVES = false;
  u64 count, trips;
  union {
    // Of rows: the blocks that share one.
    u32 parts;
    // Of the elements of a peeled row: how far the first row begins past an aligned element, and each next one more.
    u32 misalignment[2];
  };
  u64 rank, extent[AXES], reciprocal[AXES];
};

// Those of a domain whose extents move, for one sweep. They have no `trips`.
template <int AXES> struct MovedWords : DomainWords<AXES> {
  static constexpr bool MOVES = true;
};

// `lengths` has the extents that move, in their places before merging. Until now, `reciprocal` says which goes where.
template <class D, int AXES> DEVICE MovedWords<AXES> moved(const DomainWords<AXES>& most, const u64 (&lengths)[AXES]) {
  MovedWords<AXES> words = {most};
  words.count = 1;
  EACH(k, D::RANK) {
    EACH(origin, AXES) if (AXES == 1 || most.reciprocal[k] == origin + 1u) words.extent[k] = lengths[origin];
    words.count *= words.extent[k];
    if (k + 1 < D::RANK) words.reciprocal[k] = ~u64(0) / max<u64>(words.extent[k], 1);
  }
  return words;
}

template <class T> DEVICE T div_ceil(T x, T y) { return (x + (y - 1)) / y; }

// An element's index along each axis, innermost first.
template <int RANK> struct Point {
  Index index[RANK];

  // Splits the row-major position `flat` into indices, from the axis `FIRST` on. A 32-bit index is divided exactly by
  // taking the high half of the product of its successor and the reciprocal.
  template <int FIRST = 0, int AXES> DEVICE void seek(const DomainWords<AXES>& domain, Index flat) {
    EACH(k, RANK - 1 - FIRST) {
      const Index rest = WIDE ? flat / max<u64>(domain.extent[FIRST + k], 1) : __umul64hi(flat + 1, domain.reciprocal[FIRST + k]);
      index[FIRST + k] = flat - rest * Index(domain.extent[FIRST + k]);
      flat = rest;
    }
    if constexpr (FIRST < RANK) index[RANK - 1] = flat;
  }
};

// The words of an access. `base` is a pointer, or for positions a number.
template <class Base, int SLOTS> struct Access {
  Base base;
  i64 stride[SLOTS];

  DEVICE Access moved(i64 offset) const {
    Access access = *this;
    access.base += offset;
    return access;
  }
  template <int SLOT, int RANK> DEVICE Access at(const Point<RANK>& point) const {
    Index offset = 0;
    EACH(k, RANK) offset += point.index[k] * Index(stride[SLOT + k]);
    return moved(Offset(offset));
  }
  template <int SLOT> DEVICE Access by(usize index) const { return moved(index * stride[SLOT]); }
  template <int SLOT> DEVICE Access<Base, SLOTS - SLOT> skip() const {
    Access<Base, SLOTS - SLOT> rest = {base};
    EACH(k, SLOTS - SLOT) rest.stride[k] = stride[SLOT + k];
    return rest;
  }
  DEVICE auto get(bool guard = true) const { return guard ? widen(*base) : decltype(widen(*base))(0); }
  template <class X> DEVICE void put(X value) const { store(base, value); }

 private:
  template <class T> static DEVICE void store(T* to, Compute<T> value) { *to = narrow<T>(value); }
};

// What one instruction moves. As words, it takes the fewest registers.
template <class T, int V> using Pack =
    If<sizeof(T) * V == 16, uint4, If<sizeof(T) * V == 8, uint2, If<sizeof(T) * V == 4, u32, If<sizeof(T) * V == 2, u16, u8>>>>;
static_assert(sizeof(uint4) == PACK_BYTES, "the host chooses no wider pack");
template <class T, int V> struct Unpacked { T element[V]; };

template <class T, int V> DEVICE void unpack(Compute<T>* values, const Pack<T, V>& pack) {
  if constexpr (SAME<T, bf16> && V > 1) {
    const auto words = bit_cast<Unpacked<u32, V / 2>>(pack);
    EACH(w, V / 2) widen_pair(words.element[w], values[2 * w], values[2 * w + 1]);
  } else {
    const auto elements = bit_cast<Unpacked<T, V>>(pack);
    EACH(v, V) values[v] = widen(elements.element[v]);
  }
}

// Rounds and packs `V` of `values`, from `first` on.
template <class T, int V, class X> DEVICE Pack<T, V> pack(const X& values, int first) {
#if __CUDA_ARCH__ >= 800
  if constexpr (IS_HALF<T> && V > 1) {
    Unpacked<u32, V / 2> words;
    EACH(w, V / 2) words.element[w] = narrow_pair(T(), values[first + 2 * w], values[first + 2 * w + 1]);
    return bit_cast<Pack<T, V>>(words);
  }
#endif
  Unpacked<T, V> elements;
  EACH(v, V) elements.element[v] = narrow<T>(values[first + v]);
  return bit_cast<Pack<T, V>>(elements);
}

// Where an access is held in dynamic shared memory, and how many steps of it. A step is one trip's batches for the
// whole block, or all of a table.
struct Room {
  u32 offset, steps;

  template <class T> DEVICE T* begin() const { return reinterpret_cast<T*>(rooms() + offset); }
};

// What a thread works on at once: `U` packs of `V` consecutive elements. Its *lanes* are those elements.
template <int RANK, int V_, int U_> struct Batch {
  static constexpr int V = V_, U = U_, N = V * U;
  // Pack `u` begins at the element `flat + (skipped + u) * width`.
  Index flat, width;
  int skipped;
  Point<RANK> point[U];
  // Which lanes are elements of the sweep, and not past its end.
  bool live[N];

  // Moves to `skip` packs after the element `first`. The first `KNOWN` packs are known to come before `end`.
  template <int KNOWN, int AXES> DEVICE void seek(const DomainWords<AXES>& domain, Index first, Index end, int skip = 0) {
    flat = first, skipped = skip;
    EACH(u, U) {
      point[u].seek(domain, flat + (skipped + u) * width);
      EACH(v, V) live[u * V + v] = u < KNOWN || flat + (skipped + u) * width < end;
    }
  }

  // The element of lane `k`.
  template <int SLOT, class A> DEVICE A element(A access, int k) const {
    if constexpr (RANK == 1) {
      // Packs are a fixed distance apart, so one address serves them all.
      return access.template at<SLOT>(Point<1>{{flat}}).template by<SLOT>(usize(skipped + k / V) * width + k % V);
    } else {
      // Accesses with the same strides share each pack's offset, and add it to their own bases.
      access.base = opaque_global(access.base);
      return access.template at<SLOT>(point[k / V]).template by<SLOT>(k % V);
    }
  }

  template <Mode M, int SLOT, class T, int SLOTS> DEVICE void load(Compute<T> (&values)[N], const Access<T*, SLOTS>& from) const {
    Pack<T, V> packs[U];
    fetch<M, SLOT>(packs, from);
    unpack_all<T>(values, packs);
  }

  template <Mode M, int SLOT, class X, class T, int SLOTS> DEVICE void store(const X& values, const Access<T*, SLOTS>& to) const {
    Pack<T, V> packs[U];
    pack_all<T>(packs, values);
    send<M, SLOT>(packs, to);
  }

  // Starts all the loads before it uses any.
  template <Mode M, int SLOT, class T, int SLOTS> DEVICE void fetch(Pack<T, V>* packs, const Access<T*, SLOTS>& from) const {
    EACH(u, U) packs[u] = read<M>(u, element<SLOT>(from, u * V).base);
  }

  // Pack `u`, which begins at `address`. A pack is moved only if its last lane is live.
  template <Mode M, class T> DEVICE Pack<T, V> read(int u, const T* address) const {
    if constexpr (M == Mode::Vector || V == 1) {
      return live[u * V + V - 1] ? *reinterpret_cast<const Pack<T, V>*>(address) : Pack<T, V>();
    } else {
      Unpacked<T, V> elements = {};
      if (live[u * V + V - 1]) EACH(v, V) elements.element[v] = address[M == Mode::Unaligned ? v : 0];
      return bit_cast<Pack<T, V>>(elements);
    }
  }

  template <Mode M, int SLOT, class T, int SLOTS> DEVICE void send(const Pack<T, V> (&packs)[U], const Access<T*, SLOTS>& to) const {
    EACH(u, U) {
      T* address = element<SLOT>(to, u * V).base;
      if (!live[u * V + V - 1]) continue;
      if constexpr (M == Mode::Vector || V == 1) *reinterpret_cast<Pack<T, V>*>(address) = packs[u];
      else EACH(v, M == Mode::Unaligned ? V : 1) address[v] = bit_cast<Unpacked<T, V>>(packs[u]).element[v];
    }
  }

  template <class T> static DEVICE void unpack_all(Compute<T> (&values)[N], const Pack<T, V>* packs) {
    EACH(u, U) unpack<T, V>(values + u * V, packs[u]);
  }

  template <class T, class X> static DEVICE void pack_all(Pack<T, V> (&packs)[U], const X& values) {
    EACH(u, U) packs[u] = pack<T, V>(values, u * V);
  }
};

// A loop within one thread.
template <class D, int AXES> struct Serial : Point<D::RANK> {
  const DomainWords<AXES>& domain;
  Index flat = 0;

  DEVICE Serial(const DomainWords<AXES>& domain) : domain(domain) {}
  DEVICE bool next() {
    this->seek(domain, flat);
    return flat++ < domain.count;
  }
};

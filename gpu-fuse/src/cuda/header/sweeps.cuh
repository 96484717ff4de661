// ---- Sweeps: which elements a thread takes, and how they are loaded, stored and held on chip. ----

using Index = If<WIDE, u64, u32>;
using Offset = If<WIDE, i64, i32>;

enum Order { PLAIN, TILES, SPLIT };
enum class Mode { Single, Vector, Transposed };

// A thread's batch is `U` accesses of `V` consecutive elements.
template <int RANK_, int V_, int U_, Order ORDER_> struct Class {
  static constexpr int RANK = RANK_, V = V_, U = U_, N = V_ * U_;
  static constexpr Order ORDER = ORDER_;
};

// The words of a class. Axes stand innermost first, and those after the class's rank have been merged away.
template <int AXES> struct Space {
  u64 count, trips;
  u32 mask, parts;
  u64 rank, extent[AXES], reciprocal[AXES];
};

template <int RANK> struct Point {
  Index index[RANK];

  template <int FIRST = 0, int AXES> DEVICE void seek(const Space<AXES>& space, Index flat) {
    EACH(k, RANK - 1 - FIRST) {
      const Index rest = WIDE ? flat / max<u64>(space.extent[FIRST + k], 1) : __umul64hi(flat, space.reciprocal[FIRST + k]);
      index[FIRST + k] = flat - rest * Index(space.extent[FIRST + k]);
      flat = rest;
    }
    if constexpr (FIRST < RANK) index[RANK - 1] = flat;
  }
};

// The words of a site. `base` is a pointer, or for positions a number.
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

// What one access moves. As words, it takes one instruction and the fewest registers.
template <class T, int V> using Pack =
    If<sizeof(T) * V == 16, uint4, If<sizeof(T) * V == 8, uint2, If<sizeof(T) * V == 4, u32, If<sizeof(T) * V == 2, u16, u8>>>>;
template <class T, int V> struct Unpacked { T element[V]; };

// Where a site is held in shared memory, and how many steps of it.
struct Room { u32 offset, steps; };

// A thread's own elements of a site, kept from one sweep to the next: the first trip in registers, the next ones in
// shared memory. If `ONLY`, what is kept is never stored.
template <class T, class C, bool ONLY> struct Held {
  Pack<T, C::V> first[C::U] = {};
  Pack<T, C::V>* const rest;
  const u32 trips;
  bool is_full = false;

  DEVICE Held(Room room) : rest(reinterpret_cast<Pack<T, C::V>*>(rooms() + room.offset) + threadIdx.x), trips(room.steps + 1) {}
  DEVICE void get(u32 trip, Pack<T, C::V> (&packs)[C::U]) const {
    if (trip == 0) EACH(u, C::U) packs[u] = first[u];
    else EACH(u, C::U) packs[u] = rest[((trip - 1) * C::U + u) * BLOCK];
  }
  DEVICE void set(u32 trip, const Pack<T, C::V> (&packs)[C::U]) {
    if (trip == 0) EACH(u, C::U) first[u] = packs[u];
    else EACH(u, C::U) rest[((trip - 1) * C::U + u) * BLOCK] = packs[u];
  }
};

// A row that all rows read, such as a layer norm's gain. The block loads it once, if there is room.
template <class T> struct Table {
  T* const elements;
  const bool is_held;

  template <class C, int AXES, int SLOTS>
  DEVICE Table(C, Room room, const Space<AXES>& space, const Access<T*, SLOTS>& access)
      : elements(reinterpret_cast<T*>(rooms() + room.offset)), is_held(room.steps != 0) {
    __syncthreads();
    ROLLED for (Index flat = threadIdx.x; is_held && flat < space.count; flat += BLOCK) {
      Point<C::RANK> point;
      point.seek(space, flat);
      elements[flat] = *access.template at<0>(point).base;
    }
    __syncthreads();
  }
};

// The rows that a team takes. All teams make as many trips, so that they can share barriers.
template <class C, int AXES> struct Rows : Point<C::RANK> {
  const Space<AXES>& space;
  Team<C::ORDER == SPLIT> team;
  Index row, step, left;
  bool live, leader;

  DEVICE Rows(const Space<AXES>& space) : space(space), left(space.trips) {
    const u32 parts = C::ORDER == SPLIT ? space.parts : 1;
    team = {space.mask, blockIdx.x % parts, parts};
    step = Index(gridDim.x / parts) * team.teams();
    row = Index(blockIdx.x / parts) * team.teams() + team.which() - step;
  }
  DEVICE bool next() {
    row += step;
    live = row < space.count;
    leader = live && team.part == 0 && team.lane() == 0;
    this->seek(space, row);
    return left-- != 0;
  }
};

// A loop within one thread.
template <class C, int AXES> struct Serial : Point<C::RANK> {
  const Space<AXES>& space;
  Index flat = 0;

  DEVICE Serial(const Space<AXES>& space) : space(space) {}
  DEVICE bool next() {
    this->seek(space, flat);
    return flat++ < space.count;
  }
};

// The batches that a thread takes. Neighbouring threads take neighbouring elements.
template <class C, int AXES> struct Batch {
  static constexpr int V = C::V, U = C::U, N = C::N;
  static constexpr bool HAS_TAIL = V > 1 && C::RANK == 1;
  // A tile is 32 elements wide and this many high.
  static constexpr u32 HEIGHT = WARPS * U;

  const Space<AXES>& space;
  // The thread's first element, the end of all, and the distance between its accesses. With tiles, they count those.
  Index first, end, width;
  Index trips, left, trip;
  bool backwards;
  // Elements that fill no whole access are taken singly, after the rest. This is the thread's next.
  Index tail = ~Index(0);
  bool is_tail = false;
  Index flat;
  Point<C::RANK> point[U];
  bool live[N];

  template <bool SPANS> DEVICE Batch(const Space<AXES>& space, const Team<SPANS>& team, bool backwards)
      : space(space), end(space.count), trips(space.trips), left(space.trips), backwards(backwards) {
    first = C::ORDER == TILES ? team.part : (Index(team.part) * team.lanes() + team.lane()) * V;
    width = C::ORDER == TILES ? team.parts : Index(team.parts) * team.lanes() * V;
    if constexpr (HAS_TAIL) {
      end -= end % V;
      // The last threads have the least else to do.
      tail = end + (width - first) / V - 1;
    }
    // A thread that has nothing in the last trip skips it.
    if (C::ORDER == PLAIN && trips != 0 && first + (trips - 1) * U * width >= end) left = --trips;
  }
  template <class Outer> DEVICE Batch(const Space<AXES>& space, const Outer& rows) : Batch(space, rows.team, false) {
    if (!rows.live) left = 0, tail = ~Index(0);
  }
  // A warp's range.
  DEVICE Batch(const Space<AXES>& space, Index begin, Index end)
      : space(space), first(begin + lane_in_warp()), end(end), width(32), backwards(false) {
    trips = left = (end - begin + 32 * U - 1) / (32 * U);
  }

  DEVICE bool next() {
    if (left != 0) {
      trip = backwards ? left - 1 : trips - left;
      --left;
      flat = first + trip * (C::ORDER == TILES ? 1 : U) * width;
    } else if (HAS_TAIL && tail < space.count) {
      is_tail = true, trip = ~Index(0), flat = tail;
      tail += width / V;
    } else {
      return false;
    }
    EACH(u, U) {
      if constexpr (C::ORDER == TILES) {
        live[u] = in_tile(point[u], lane_in_warp(), threadIdx.x / 32 + u * WARPS);
      } else {
        point[u].seek(space, flat + u * width);
        EACH(v, V) live[u * V + v] = flat + u * width < end;
      }
    }
    live[0] |= is_tail;
    return true;
  }

  // The element of lane `k`.
  template <int SLOT, class A> DEVICE A element(const A& access, int k) const {
    return access.template at<SLOT>(point[k / V]).moved(k % V * access.stride[SLOT]);
  }

  template <Mode M, int SLOT, class T, int SLOTS> DEVICE void load(Compute<T> (&values)[N], const Access<T*, SLOTS>& from) const {
    Pack<T, V> packs[U];
    fetch<M, SLOT>(packs, from);
    unpack<T>(values, packs);
  }

  template <Mode M, int SLOT, class T, int SLOTS, bool ONLY>
  DEVICE void load(Compute<T> (&values)[N], const Access<T*, SLOTS>& from, Held<T, C, ONLY>& held) const {
    Pack<T, V> packs[U];
    if (trip < held.trips && held.is_full) {
      held.get(trip, packs);
    } else {
      fetch<M, SLOT>(packs, from);
      if (trip < held.trips) held.set(trip, packs);
    }
    unpack<T>(values, packs);
  }

  template <Mode M, int SLOT, class T, int SLOTS>
  DEVICE void load(Compute<T> (&values)[N], const Access<T*, SLOTS>& from, const Table<T>& table) const {
    Pack<T, V> packs[U] = {};
    if (table.is_held && !is_tail) {
      EACH(u, U) if (live[u * V]) packs[u] = *reinterpret_cast<const Pack<T, V>*>(table.elements + flat + u * width);
    } else {
      fetch<M, SLOT>(packs, from);
    }
    unpack<T>(values, packs);
  }

  template <Mode M, int SLOT, class X, class T, int SLOTS> DEVICE void store(const X& values, const Access<T*, SLOTS>& to) const {
    Pack<T, V> packs[U];
    pack<T>(packs, values);
    send<M, SLOT>(packs, to);
  }

  template <Mode M, int SLOT, class X, class T, int SLOTS, bool ONLY>
  DEVICE void store(const X& values, const Access<T*, SLOTS>& to, Held<T, C, ONLY>& held) const {
    Pack<T, V> packs[U];
    pack<T>(packs, values);
    if (trip < held.trips) held.set(trip, packs);
    if (!ONLY || trip >= held.trips) send<M, SLOT>(packs, to);
  }

 private:
  // Finds the element at `(x, y)` of the block's tile, and says whether there is one.
  DEVICE bool in_tile(Point<C::RANK>& at, u32 x, u32 y) const {
    const Index columns = space.extent[0], rows = space.extent[1];
    const Index across = (columns + 31) / 32, down = (rows + HEIGHT - 1) / HEIGHT, sheet = flat / across / down;
    at.index[0] = flat % across * 32 + x;
    at.index[1] = flat / across % down * HEIGHT + y;
    at.template seek<2>(space, sheet);
    return at.index[0] < columns && at.index[1] < rows && sheet < end / (columns * rows);
  }

  // A tile in shared memory. Its rows are padded, so that a column meets every bank.
  template <class T> static DEVICE T& tile(u32 x, u32 y) {
    return reinterpret_cast<T*>(staging<32 * (HEIGHT + 1) * sizeof(T)>())[x * (HEIGHT + 1) + y];
  }

  template <class T> static DEVICE void unpack(Compute<T> (&values)[N], const Pack<T, V> (&packs)[U]) {
    EACH(u, U) {
      const auto elements = bit_cast<Unpacked<T, V>>(packs[u]);
      EACH(v, V) values[u * V + v] = widen(elements.element[v]);
    }
  }

  template <class T, class X> static DEVICE void pack(Pack<T, V> (&packs)[U], const X& values) {
    EACH(u, U) {
      Unpacked<T, V> elements;
      EACH(v, V) elements.element[v] = narrow<T>(values[u * V + v]);
      packs[u] = bit_cast<Pack<T, V>>(elements);
    }
  }

  // Starts all the loads before it uses any.
  template <Mode M, int SLOT, class T, int SLOTS> DEVICE void fetch(Pack<T, V> (&packs)[U], const Access<T*, SLOTS>& from) const {
    using P = Pack<T, V>;
    if constexpr (M == Mode::Transposed) {
      Point<C::RANK> at;
      EACH(u, U) {
        const u32 k = u * BLOCK + threadIdx.x;
        packs[u] = in_tile(at, k / HEIGHT, k % HEIGHT) ? *reinterpret_cast<const P*>(from.template at<SLOT>(at).base) : P();
      }
      __syncthreads();
      EACH(u, U) tile<P>((u * BLOCK + threadIdx.x) / HEIGHT, (u * BLOCK + threadIdx.x) % HEIGHT) = packs[u];
      __syncthreads();
      EACH(u, U) packs[u] = tile<P>(lane_in_warp(), threadIdx.x / 32 + u * WARPS);
    } else if constexpr (M == Mode::Single) {
      EACH(u, U) {
        const T one = live[u * V] ? *from.template at<SLOT>(point[u]).base : T();
        Unpacked<T, V> elements;
        EACH(v, V) elements.element[v] = one;
        packs[u] = bit_cast<P>(elements);
      }
    } else {
      EACH(u, U) packs[u] = live[u * V + 1] ? *reinterpret_cast<const P*>(dense<SLOT>(from, u)) : P();
      if (is_tail) packs[0] = bit_cast<P>(Unpacked<T, V>{{from.base[flat]}});
    }
  }

  template <Mode M, int SLOT, class T, int SLOTS> DEVICE void send(const Pack<T, V> (&packs)[U], const Access<T*, SLOTS>& to) const {
    using P = Pack<T, V>;
    if constexpr (M == Mode::Transposed) {
      __syncthreads();
      EACH(u, U) tile<P>(lane_in_warp(), threadIdx.x / 32 + u * WARPS) = packs[u];
      __syncthreads();
      Point<C::RANK> at;
      EACH(u, U) {
        const u32 k = u * BLOCK + threadIdx.x;
        if (in_tile(at, k / HEIGHT, k % HEIGHT)) *reinterpret_cast<P*>(to.template at<SLOT>(at).base) = tile<P>(k / HEIGHT, k % HEIGHT);
      }
      // Plans count on a thread seeing its own elements, which here others have written.
      __syncthreads();
    } else if constexpr (M == Mode::Single) {
      EACH(u, U) if (live[u * V]) *to.template at<SLOT>(point[u]).base = bit_cast<Unpacked<T, V>>(packs[u]).element[0];
    } else {
      EACH(u, U) if (live[u * V + 1]) *reinterpret_cast<P*>(dense<SLOT>(to, u)) = packs[u];
      if (is_tail) to.base[flat] = bit_cast<Unpacked<T, V>>(packs[0]).element[0];
    }
  }

  // The address of access `u`, where the innermost stride is known to be 1.
  template <int SLOT, class T, int SLOTS> DEVICE T* dense(const Access<T*, SLOTS>& access, int u) const {
    Index offset = point[u].index[0];
    if constexpr (C::RANK > 1) EACH(k, C::RANK - 1) offset += point[u].index[k + 1] * Index(access.stride[SLOT + k + 1]);
    return access.base + Offset(offset);
  }
};


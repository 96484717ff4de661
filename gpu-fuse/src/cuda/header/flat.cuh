// ---- Flat sweeps, whose elements are dealt out to all threads. ----

// A thread's own elements of an access, kept from one sweep to the next: the first trip in registers, the next ones in
// shared memory. If `ONLY`, what is kept is never stored.
template <class T, class D, bool ONLY> struct Held {
  Pack<T, D::V> first[D::U] = {};
  Pack<T, D::V>* const later;
  const u32 trips;
  bool is_full = false;

  DEVICE Held(Room room) : later(room.begin<Pack<T, D::V>>() + threadIdx.x), trips(room.steps + 1) {}
  DEVICE void get(u32 trip, Pack<T, D::V> (&packs)[D::U]) const {
    if (trip == 0) EACH(u, D::U) packs[u] = first[u];
    else EACH(u, D::U) packs[u] = later[((trip - 1) * D::U + u) * BLOCK];
  }
  DEVICE void set(u32 trip, const Pack<T, D::V> (&packs)[D::U]) {
    if (trip == 0) EACH(u, D::U) first[u] = packs[u];
    else EACH(u, D::U) later[((trip - 1) * D::U + u) * BLOCK] = packs[u];
  }
};

// The batches that a thread takes. Neighbouring threads take neighbouring elements.
template <class D, int AXES> struct Flat : Batch<D::RANK, D::V, D::U> {
  using Base = Batch<D::RANK, D::V, D::U>;
  using Base::flat, Base::width, Base::point, Base::live;
  static constexpr int V = D::V, U = D::U, N = D::N;
  static constexpr bool HAS_TAIL = V > 1 && D::RANK == 1;
  // A tile is `WARP` elements wide and this many high.
  static constexpr u32 HEIGHT = WARPS * U;

  const DomainWords<AXES>& domain;
  // The thread's first element, and the end of all. With tiles, `first`, `flat` and `width` count those.
  Index first, end;
  Index trips, left, trip;
  bool backwards;
  // Elements that fill no whole pack are taken singly, after the rest. This is the thread's next.
  Index tail = ~Index(0);
  bool is_tail = false;

  template <class Words, class Team> DEVICE Flat(const Words& domain, const Team& team, bool backwards)
      : domain(domain), end(domain.count), trips(domain.trips), left(domain.trips), backwards(backwards) {
    first = D::ORDER == TILES ? team.part : (Index(team.part) * BLOCK + threadIdx.x) * V;
    width = D::ORDER == TILES ? team.parts : Index(team.parts) * BLOCK * V;
    if constexpr (Words::MOVES) trips = left = div_ceil<Index>(end, U * width);
    // NVRTC would otherwise share what follows from these among all the sweeps, which takes it quadratic time.
    if constexpr (LONG_KERNEL) first = opaque_index(first), this->trips = left = opaque_index(left);
    if constexpr (HAS_TAIL) {
      end -= end % V;
      // The last threads have the least else to do.
      tail = end + (width - first) / V - 1;
    }
    // A thread that has nothing in the last trip skips it.
    if (D::ORDER == PLAIN && trips != 0 && first + (trips - 1) * U * width >= end) left = --trips;
  }

  DEVICE bool next() {
    if (left != 0) {
      trip = backwards ? left - 1 : trips - left;
      --left;
      flat = first + trip * (D::ORDER == TILES ? 1 : U) * width;
    } else if (HAS_TAIL && tail < domain.count) {
      is_tail = true, trip = ~Index(0), flat = tail;
      tail += width / V;
    } else {
      return false;
    }
    if constexpr (D::ORDER == TILES) EACH(u, U) live[u] = in_tile(point[u], lane_in_warp(), threadIdx.x / WARP + u * WARPS);
    else this->template seek<!HAS_TAIL>(domain, flat, end);
    live[0] |= is_tail;
    return true;
  }

  template <Mode M, int SLOT, class T, int SLOTS> DEVICE void load(Compute<T> (&values)[N], const Access<T*, SLOTS>& from) const {
    Pack<T, V> packs[U];
    fetch<M, SLOT>(packs, from);
    Base::template unpack_all<T>(values, packs);
  }

  template <Mode M, int SLOT, class T, int SLOTS, bool ONLY>
  DEVICE void load(Compute<T> (&values)[N], const Access<T*, SLOTS>& from, Held<T, D, ONLY>& held) const {
    Pack<T, V> packs[U];
    if (trip < held.trips && held.is_full) {
      held.get(trip, packs);
    } else {
      fetch<M, SLOT>(packs, from);
      if (trip < held.trips) held.set(trip, packs);
    }
    Base::template unpack_all<T>(values, packs);
  }

  template <Mode M, int SLOT, class X, class T, int SLOTS> DEVICE void store(const X& values, const Access<T*, SLOTS>& to) const {
    Pack<T, V> packs[U];
    Base::template pack_all<T>(packs, values);
    send<M, SLOT>(packs, to);
  }

  template <Mode M, int SLOT, class X, class T, int SLOTS, bool ONLY>
  DEVICE void store(const X& values, const Access<T*, SLOTS>& to, Held<T, D, ONLY>& held) const {
    Pack<T, V> packs[U];
    Base::template pack_all<T>(packs, values);
    if (trip < held.trips) held.set(trip, packs);
    if (!ONLY || trip >= held.trips) send<M, SLOT>(packs, to);
  }

 private:
  // Finds the element at `(x, y)` of the block's tile, and says whether there is one.
  DEVICE bool in_tile(Point<D::RANK>& at, u32 x, u32 y) const {
    const Index columns = domain.extent[0], rows = domain.extent[1];
    const Index across = (columns + (WARP - 1)) / WARP, down = (rows + HEIGHT - 1) / HEIGHT, sheet = flat / across / down;
    at.index[0] = flat % across * WARP + x;
    at.index[1] = flat / across % down * HEIGHT + y;
    at.template seek<2>(domain, sheet);
    return at.index[0] < columns && at.index[1] < rows && sheet < end / (columns * rows);
  }

  // A tile in shared memory. Its rows are padded, so that a column meets every bank.
  template <class T> static DEVICE T& tile(u32 x, u32 y) { return shared_buffer<T, WARP * (HEIGHT + 1)>()[x * (HEIGHT + 1) + y]; }

  template <Mode M, int SLOT, class T, int SLOTS> DEVICE void fetch(Pack<T, V> (&packs)[U], const Access<T*, SLOTS>& from) const {
    using P = Pack<T, V>;
    if constexpr (M == Mode::Transposed) {
      Point<D::RANK> at;
      EACH(u, U) {
        const u32 k = u * BLOCK + threadIdx.x;
        packs[u] = in_tile(at, k / HEIGHT, k % HEIGHT) ? *reinterpret_cast<const P*>(from.template at<SLOT>(at).base) : P();
      }
      EACH(u, U) tile<P>((u * BLOCK + threadIdx.x) / HEIGHT, (u * BLOCK + threadIdx.x) % HEIGHT) = packs[u];
      __syncthreads();
      EACH(u, U) packs[u] = tile<P>(lane_in_warp(), threadIdx.x / WARP + u * WARPS);
      __syncthreads();
    } else {
      Base::template fetch<M, SLOT>(packs, from);
      if (is_tail) packs[0] = bit_cast<P>(Unpacked<T, V>{{*this->template element<SLOT>(from, 0).base}});
    }
  }

  template <Mode M, int SLOT, class T, int SLOTS> DEVICE void send(const Pack<T, V> (&packs)[U], const Access<T*, SLOTS>& to) const {
    using P = Pack<T, V>;
    if constexpr (M == Mode::Transposed) {
      EACH(u, U) tile<P>(lane_in_warp(), threadIdx.x / WARP + u * WARPS) = packs[u];
      __syncthreads();
      Point<D::RANK> at;
      EACH(u, U) {
        const u32 k = u * BLOCK + threadIdx.x;
        if (in_tile(at, k / HEIGHT, k % HEIGHT)) *reinterpret_cast<P*>(to.template at<SLOT>(at).base) = tile<P>(k / HEIGHT, k % HEIGHT);
      }
      // Plans also count on a thread seeing its own elements, which here others have written.
      __syncthreads();
    } else {
      Base::template send<M, SLOT>(packs, to);
      if (is_tail) *this->template element<SLOT>(to, 0).base = bit_cast<Unpacked<T, V>>(packs[0]).element[0];
    }
  }
};

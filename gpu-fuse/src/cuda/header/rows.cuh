// ---- Sweeps over rows, and the passes that a team makes over each. ----
//
// A team's lanes take a row's packs in turn. A thread's share has three parts:
//
// - *whole* batches, which every lane has, so that they need no masks. Only long rows have any;
// - the *rest*, which is up to one batch. Its loads all start before the pass, and stay in registers for later passes.
//   It is then worked on in groups of packs, so that a thread skips those that lie past the row's end;
// - at most one *edge* element. A row that is not aligned is *peeled*: what lies before its first aligned element,
//   or after its last whole pack, goes to the first lanes singly.

template <int RANK_, u32 MASK, Order ORDER> struct RowsDomain {
  static constexpr int RANK = RANK_;
  using Team = gf::Team<MASK, ORDER == SPLIT>;
};

enum Length { SHORT, LONG };

// `GROUP` is how many packs of the rest are worked on at once.
template <int RANK, int V, int U, int GROUP_, Length LENGTH, bool IS_PEELED_> struct InnerDomain : Domain<RANK, V, U, PLAIN> {
  static constexpr int GROUP = GROUP_;
  static constexpr bool IS_SHORT = LENGTH == SHORT, IS_PEELED = IS_PEELED_;
};

// A thread has one batch of a short row, so it need not keep its rounding errors.
template <class D, class R> using RowReducer = If<D::IS_SHORT, decltype(R().partial()), R>;

// The maximum by which a sum of exponentials is shifted. A long row takes that sum with it, and so saves a pass.
template <class D, class T> using Shift = If<D::IS_SHORT, Max<T>, SumExp<T>>;
template <class T> DEVICE T greatest(const Max<T>& state) { return state.value; }
template <class T> DEVICE T greatest(const Scaled<T, Exponentials<T>, PlainSum<T>>& state) { return state.level; }

// The rows that a team takes. All teams make as many trips, so that they can share barriers.
template <class D, int AXES> struct Rows : Point<D::RANK> {
  using Team = typename D::Team;
  const DomainWords<AXES>& domain;
  Team team;
  Index row, step, left;
  bool live, leader;

  template <class Words> DEVICE Rows(const Words& domain) : domain(domain), left(domain.trips) {
    if constexpr (Team::SPANS_BLOCKS) team = {blockIdx.x % domain.parts, domain.parts};
    step = Index(gridDim.x / team.parts) * Team::TEAMS;
    row = Index(blockIdx.x / team.parts) * Team::TEAMS + Team::which() - step;
    if constexpr (Words::MOVES) left = div_ceil<Index>(domain.count, step);
  }
  DEVICE bool next() {
    row += step;
    live = row < Index(domain.count);
    leader = live && team.part == 0 && Team::lane() == 0;
    this->seek(domain, row);
    return left-- != 0;
  }
};

// A row that all rows read, such as a layer norm's gain. The block loads it once, if there is room.
template <class T> struct Table {
  T* const elements;
  const bool is_held;

  template <class D, int AXES, int SLOTS>
  DEVICE Table(D, Room room, const DomainWords<AXES>& domain, const Access<T*, SLOTS>& from)
      : elements(room.begin<T>()), is_held(room.steps != 0) {
    constexpr u32 V = PACK_BYTES / sizeof(T);
    const bool is_aligned = D::RANK == 1 && from.stride[0] == 1 && reinterpret_cast<u64>(from.base) % PACK_BYTES == 0;
    const Index count = is_held ? domain.count : 0, aligned = is_aligned ? count - count % V : 0;
    __syncthreads();
    _Pragma("unroll 4") for (Index flat = threadIdx.x * V; flat < aligned; flat += BLOCK * V) {
      start_copy(reinterpret_cast<uint4*>(elements + flat), reinterpret_cast<const uint4*>(from.base + flat));
    }
    Batch<D::RANK, 1, 4> batch;
    batch.width = BLOCK;
    ROLLED for (Index flat = aligned + threadIdx.x; flat < count; flat += batch.U * BLOCK) {
      Pack<T, 1> packs[batch.U];
      batch.template seek<1>(domain, flat, count);
      batch.template fetch<Mode::Single, 0>(packs, from);
      EACH(u, batch.U) if (batch.live[u]) elements[flat + u * BLOCK] = bit_cast<T>(packs[u]);
    }
    finish_copies();
    __syncthreads();
  }
};

// A thread's elements of one access in a row. The first `trips` whole batches are in shared memory.
template <class T, class D> struct RowCopy {
  Pack<T, D::V> rest[D::U];
  Pack<T, 1> edge;
  Pack<T, D::V>* whole;
  u32 trips;

  DEVICE Pack<T, D::V>& at(u32 trip, int u) const { return (whole + trip * (D::U * BLOCK))[u * BLOCK]; }
};

// A value that one pass over a short row computes, and a later one needs too.
template <class T, class D> struct Reused { T lanes[D::N + 1] = {}; };

enum class Part { Whole, Rest, Edge };

template <class D, Part PART>
struct RowBatch : Batch<D::RANK, PART == Part::Edge ? 1 : D::V, PART == Part::Whole ? D::U : PART == Part::Rest ? D::GROUP : 1> {
  using Base = typename RowBatch::Batch;
  using Base::V, Base::U, Base::N, Base::load;
  // Which whole batch it is, or which pack of the rest it begins with.
  Index number;

  template <Mode M, int SLOT, class T, int SLOTS>
  DEVICE void load(Compute<T> (&values)[N], const Access<T*, SLOTS>& from, const RowCopy<T, D>& copy) const {
    Pack<T, V> packs[U];
    if constexpr (PART == Part::Edge) packs[0] = copy.edge;
    else if constexpr (PART == Part::Rest) EACH(u, U) packs[u] = copy.rest[number + u];
    else if (number < copy.trips) EACH(u, U) packs[u] = copy.at(number, u);
    else this->template fetch<M, SLOT>(packs, from);
    Base::template unpack_all<T>(values, packs);
  }

  template <Mode M, int SLOT, class T, int SLOTS>
  DEVICE void load(Compute<T> (&values)[N], const Access<T*, SLOTS>& from, const Table<T>& table) const {
    Pack<T, V> packs[U];
    // A peeled row's packs begin anywhere in the table.
    constexpr Mode IN_TABLE = D::IS_PEELED ? Mode::Unaligned : Mode::Vector;
    const T* first = table.elements + this->flat;
    if (table.is_held) EACH(u, U) packs[u] = this->template read<IN_TABLE>(u, first + usize(this->skipped + u) * this->width);
    else this->template fetch<M, SLOT>(packs, from);
    Base::template unpack_all<T>(values, packs);
  }

  // Lane `k`'s own place in `reused`. Only short rows have one.
  template <class T> DEVICE T& of(Reused<T, D>& reused, int k) const { return reused.lanes[PART == Part::Edge ? D::N : number * V + k]; }
};

// A thread's share of the row that its team is at.
template <class D, int AXES> struct Row {
  static constexpr int GROUPS = D::U / D::GROUP;
  const DomainWords<AXES>& domain;
  // The first element of the whole batches and of the rest, the end of the rest, and the distance between packs.
  Index first, rest, end, width;
  // How many whole batches it has. And its edge element, which exists if it comes before `edge_end`.
  Index trips, edge, edge_end;

  template <class Words, class Rows> DEVICE Row(const Words& domain, const Rows& rows) : domain(domain) {
    const Index lane = Index(rows.team.part) * Rows::Team::LANES + Rows::Team::lane();
    const Index count = rows.live ? domain.count : 0;
    // The elements before the first aligned one.
    const Index head = D::IS_PEELED && rows.live ? -(domain.misalignment[0] + rows.row * domain.misalignment[1]) % D::V : 0;
    width = Index(rows.team.parts) * Rows::Team::LANES * D::V;
    trips = D::IS_SHORT || !rows.live ? 0 : Words::MOVES ? count / (D::U * width) : Index(domain.trips);
    first = head + lane * D::V;
    rest = first + trips * D::U * width;
    end = D::IS_PEELED ? count - (count - head) % D::V : count;
    edge = D::IS_PEELED && lane < head ? lane : end + (lane - head);
    edge_end = count;
  }

  // Starts to load the rest and the edge of an access, if `guard`, and as many whole batches as `room` holds.
  template <Mode M, int SLOT, class T, int SLOTS>
  DEVICE RowCopy<T, D> copy(const Access<T*, SLOTS>& from, Room room, bool guard = true) const {
    using P = Pack<T, D::V>;
    // A register that some path leaves unset would count as taken for the whole kernel.
    RowCopy<T, D> copy = {};
    EACH(index, GROUPS) {
      if (!guard || !has_group(index)) continue;
      group(index).template fetch<M, SLOT>(copy.rest + index * D::GROUP, from);
    }
    if (guard && has_edge()) edge_batch().template fetch<M, SLOT>(&copy.edge, from);
    copy.whole = opaque_shared(room.begin<P>() + threadIdx.x);
    copy.trips = min<Index>(trips, room.steps);
    ROLLED for (u32 trip = 0; trip < copy.trips; ++trip) {
      const auto batch = whole(trip);
      if constexpr (COPIES_ASYNC<P> && (M == Mode::Vector || D::V == 1)) {
        EACH(u, D::U) start_copy(&copy.at(trip, u), reinterpret_cast<const P*>(batch.template element<SLOT>(from, u * D::V).base));
      } else {
        P packs[D::U];
        batch.template fetch<M, SLOT>(packs, from);
        EACH(u, D::U) copy.at(trip, u) = packs[u];
      }
    }
    return copy;
  }

  DEVICE bool has_group(int index) const { return Offset(index * D::GROUP * width) < Offset(end - rest); }
  DEVICE bool has_edge() const { return D::IS_PEELED && edge < edge_end; }
  DEVICE RowBatch<D, Part::Rest> group(int index) const { return batch<Part::Rest, 1>(index * D::GROUP, rest, index * D::GROUP); }
  DEVICE RowBatch<D, Part::Edge> edge_batch() const { return batch<Part::Edge, 1>(0, edge, 0); }
  DEVICE RowBatch<D, Part::Whole> whole(Index trip) const { return batch<Part::Whole, D::U>(trip, first + trip * D::U * width, 0); }

 private:
  template <Part PART, int KNOWN> DEVICE RowBatch<D, PART> batch(Index number, Index start, int skipped) const {
    RowBatch<D, PART> batch;
    batch.number = number, batch.width = width;
    batch.template seek<KNOWN>(domain, start, end, skipped);
    return batch;
  }
};

// Runs the statements `...` on each batch of `row`, whose domain is `D`. They call it `at1`. What shared memory does
// not hold is read again in each pass, so alternate ones go `backwards`, to begin with what is still in the cache.
//
// The batches differ in type, and NVRTC takes no generic lambda, which is why this is a macro.
#define PASS(D, row, backwards, ...)                                       \
  if (row.has_group(0)) EACH(group, row.GROUPS) {                          \
    const auto at1 = row.group(group);                                     \
    if (row.has_group(group)) __VA_ARGS__                                  \
  }                                                                        \
  if constexpr (D::IS_PEELED) {                                            \
    const auto at1 = row.edge_batch();                                     \
    if (row.has_edge()) __VA_ARGS__                                        \
  }                                                                        \
  if constexpr (!D::IS_SHORT) {                                            \
    finish_copies();                                                       \
    ROLLED for (Index done = 0; done < row.trips; ++done) {                \
      const auto at1 = row.whole(backwards ? row.trips - 1 - done : done); \
      __VA_ARGS__                                                          \
    }                                                                      \
  }

// ---- Scans: `cumsum` and its like. ----
//
// Terms are grouped at several levels: a thread's neighbours, the lanes of a chunk, the chunks of a warp's stretch, the
// warps of a block, a run of blocks, and all runs. At each level, a result is the *last result* of the group before
// plus the group's own running sum. Rounding is monotone, so a term that is not negative never lowers the result, and
// a zero never changes it. That holds only if no total is ever added up in another order.
//
// A first pass finds each warp's total. After a grid barrier, a second one computes the terms again, and the results.

// The last result of the chunks so far. There may be any number of them, so it keeps its rounding error.
template <class T, class Rule> struct Chain {
  static constexpr bool ROUNDS = IS_FLOAT<T> && SAME<Rule, Addition>;
  T last = Rule::template identity<T>(), error = 0;

  DEVICE T plus(T x) const { return Rule::of(last, ROUNDS ? add(error, x) : x); }
  DEVICE void take(T x) {
    const T sum = plus(x);
    if constexpr (ROUNDS) {
      const T lost = rounding_error(last, error + x, sum);
      error = is_finite(lost) ? lost : T(0);
    }
    last = sum;
  }
};

// A scan of a vector: the chunks of a warp, twice over. A thread has `N` of a chunk's elements.
template <class R, int N> struct Scan {
  using T = decltype(R().result());
  using Rule = RuleOf<R>;
  static DEVICE T none() { return Rule::template identity<T>(); }
  static constexpr u32 CHUNK = 32 * N, RUN = 16;
  static_assert(N * sizeof(T) <= SCAN_BYTES, "the host has kept the batch small enough");

  Grid& grid;
  const DomainWords<1>& domain;
  // Batches are coalesced, and a thread scans neighbours. They change places here.
  T* const chunks = shared_buffer<T, WARPS * CHUNK>();
  T* const chunk = chunks + threadIdx.x / 32 * CHUNK;
  // The warp's stretch, and the chunk's first element.
  Index begin, end, first;
  bool is_totalling = true;
  Chain<T, Rule> chain;
  // The last results before this warp in its block, before this block in its run, and before this run.
  struct { T warps = none(), blocks = none(), runs = none(); } before;

  DEVICE Scan(Grid& grid, const DomainWords<1>& domain) : grid(grid), domain(domain) {
    const u64 warp = blockIdx.x * WARPS + threadIdx.x / 32, warps = gridDim.x * WARPS;
    const u64 each = (domain.count + warps * CHUNK - 1) / (warps * CHUNK) * CHUNK;
    begin = min(each * warp, domain.count), end = min(each * (warp + 1), domain.count);
    first = begin - CHUNK;
  }
  // This ends its use of the shared buffer.
  DEVICE ~Scan() { __syncthreads(); }

  DEVICE bool next() {
    __syncwarp();
    first += CHUNK;
    if (first >= end && is_totalling) {
      exchange(chain.last);
      first = begin, is_totalling = false, chain = {};
    }
    return first < end;
  }

  // Only the array's last chunk can be partial. It alone is masked, element by element.
  DEVICE bool is_whole() const { return first + CHUNK <= end; }
  template <class D> DEVICE auto whole() const { return batch<D::V, D::U, D::U>(); }
  DEVICE auto partial() const { return batch<1, N, 0>(); }

  template <class B, class X> DEVICE void put_values(const B& batch, const X& x) const {
    T terms[N];
    EACH(k, N) terms[k] = batch.live[k] ? T(x[k]) : none();
    EACH(u, B::U) write<B::V>(chunk + (32 * u + lane_in_warp()) * B::V, terms + u * B::V);
  }

  // Adds up the chunk's terms. Says whether it has put results in their place.
  DEVICE bool accumulate() {
    T sums[N];
    __syncwarp();
    read<N>(sums, chunk + lane_in_warp() * N);
    EACH(k, N - 1) sums[k + 1] = Rule::of(sums[k], sums[k + 1]);
    if (is_totalling) {
      // This pairs the lanes as `add_earlier_lanes` does.
      chain.take(butterfly<Rule, 31>(sums[N - 1]));
      return false;
    }
    add_earlier_lanes(sums);
    const T last = shuffle(sums[N - 1], 31);
    EACH(k, N) sums[k] = Rule::of(before.runs, Rule::of(before.blocks, Rule::of(before.warps, chain.plus(sums[k]))));
    chain.take(last);
    write<N>(chunk + lane_in_warp() * N, sums);
    __syncwarp();
    return true;
  }

  template <class B> DEVICE void get_results(const B&, T (&results)[N]) const {
    EACH(u, B::U) read<B::V>(results + u * B::V, chunk + (32 * u + lane_in_warp()) * B::V);
  }

 private:
  template <int V, int U, int KNOWN> DEVICE Batch<1, V, U> batch() const {
    static_assert(V * U == N, "a warp's batches are one chunk");
    Batch<1, V, U> batch;
    batch.width = 32 * V;
    batch.template seek<KNOWN>(domain, first + lane_in_warp() * V, end);
    return batch;
  }

  // Sklansky's order: in ever larger groups of lanes, the upper half adds the last result of the lower half.
  static DEVICE void add_earlier_lanes(T (&sums)[N]) {
    EACH(level, 5) {
      const u32 half = 1 << level;
      const T lower = shuffle(sums[N - 1], (lane_in_warp() & ~half) | (half - 1));
      const T earlier = lane_in_warp() & half ? lower : none();
      EACH(k, N) sums[k] = Rule::of(earlier, sums[k]);
    }
  }

  DEVICE void exchange(T total) {
    if (lane_in_warp() == 0) chunk[0] = total;
    __syncthreads();
    before.warps = sum_in_order<WARPS>(chunks, CHUNK, threadIdx.x / 32);
    T* blocks = reinterpret_cast<T*>(grid.take_partials());
    if (threadIdx.x == BLOCK - 1) blocks[blockIdx.x] = Rule::of(before.warps, total);
    grid.barrier();
    if constexpr (!ONE_BLOCK) {
      const u32 runs = blockIdx.x / RUN;
      before.blocks = sum_in_order<RUN>(blocks + runs * RUN, 1, blockIdx.x % RUN);
      ROLLED for (u32 first = 0; first < runs; first += 32) {
        const u32 run = first + lane_in_warp();
        const T own = sum_in_order<RUN>(blocks + run * RUN, 1, run < runs ? RUN : 0);
        ROLLED for (u32 k = 0; k < min(runs - first, 32u); ++k) before.runs = Rule::of(before.runs, shuffle(own, k));
      }
    }
  }

  template <int MOST> static DEVICE T sum_in_order(const T* totals, u32 stride, u32 count) {
    T loaded[MOST], sum = none();
    EACH(k, MOST) loaded[k] = k < count ? totals[k * stride] : none();
    EACH(k, MOST) sum = Rule::of(sum, loaded[k]);
    return sum;
  }

  // `COUNT` neighbours move to or from shared memory in the widest packs.
  template <int COUNT> static constexpr int WIDTH = COUNT * sizeof(T) < PACK_BYTES ? COUNT : PACK_BYTES / sizeof(T);

  template <int COUNT> static DEVICE void write(T* to, const T* values) {
    constexpr int W = WIDTH<COUNT>;
    EACH(k, COUNT / W) reinterpret_cast<Pack<T, W>*>(to)[k] = pack<T, W>(values, k * W);
  }

  template <int COUNT> static DEVICE void read(T* values, const T* from) {
    constexpr int W = WIDTH<COUNT>;
    EACH(k, COUNT / W) unpack<T, W>(values + k * W, Pack<T, W>(reinterpret_cast<const Pack<T, W>*>(from)[k]));
  }
};

// Runs the statements `...` on the batch of domain `D` that a thread has of the chunk of `scan`. They call it `at`.
#define IN_CHUNK(D, at, ...)             \
  if (scan.is_whole()) {                 \
    const auto at = scan.whole<D>();     \
    __VA_ARGS__                          \
  } else {                               \
    const auto at = scan.partial();      \
    __VA_ARGS__                          \
  }

// A scan along an axis of `length`, after which come axes with `inner` elements in all. Those `length * inner` elements
// are a *slab*, and the elements that one running result passes through are a *line*.
//
// A warp's lanes go across neighbouring lines, then along them, and then on to the next slabs, so that they read
// neighbouring elements. If that leaves warps idle, the lines are cut into parts, whose totals take a round of their own.
template <class R, class Job> DEVICE void scan_axis(const Job& job, Access<u8*, 1> workspace, Index length, Index inner) {
  using T = typename Job::Value;
  using Rule = RuleOf<R>;
  if (job.results.count == 0) return;
  const Index lines = Index(job.results.count) / length, slabs = lines / inner, warps = all_threads() / 32;
  const u32 across = power_of_two(inner, 32), along = power_of_two(length, 32 / across), stacked = 32 / (across * along);
  const u32 place = lane_in_warp() / across % along, stretch = along * Job::N;
  const Index strips = div_ceil<Index>(inner, across), units = div_ceil<Index>(slabs, stacked) * strips;
  // Each part reads the totals of those before it, so there are fewer parts than a part has steps.
  const Index most = min<u64>(min<u64>(warps / units, sqrt(f32(length / along))), workspace.stride[0] / sizeof(T) / lines);
  const Index each = div_ceil<Index>(length, max<Index>(most, 1) * stretch) * stretch, parts = div_ceil(length, each);
  T* const totals = reinterpret_cast<T*>(workspace.base);

  ROLLED for (bool is_totalling = parts > 1;; is_totalling = false) {
    ROLLED for (Index task = thread_in_grid() / 32; task < units * parts; task += warps) {
      const Index part = task / units, slab = task % units / strips * stacked + lane_in_warp() / (across * along);
      const Index column = task % strips * across + lane_in_warp() % across, stop = min(length, (part + 1) * each);
      const bool has_line = slab < slabs && column < inner;
      const Index line = slab * inner + column, start = slab * length * inner + column;
      Chain<T, Rule> before, chain;
      ROLLED for (Index earlier = 0; earlier < part && has_line && !is_totalling; ++earlier) before.take(totals[earlier * lines + line]);
      ROLLED for (Index done = part * each; done < stop; done += stretch) {
        const auto batch = job.pull(start + (done + place) * inner, along * inner, has_line ? (slab * length + stop) * inner : 0);
        EACH(k, Job::N) {
          T x = batch.live[k] ? batch.values[k] : Rule::template identity<T>();
          // Sklansky's order again.
          ROLLED for (u32 half = across; half < across * along; half *= 2) {
            const T lower = shuffle(x, (lane_in_warp() & ~half) | (half - across));
            if (lane_in_warp() & half) x = Rule::of(lower, x);
          }
          if (batch.live[k] && !is_totalling) job.give(batch.flat + k * batch.width, before.plus(chain.plus(x)));
          chain.take(shuffle(x, lane_in_warp() | (along - 1) * across));
        }
      }
      if (is_totalling && has_line && place == 0) totals[part * lines + line] = chain.last;
    }
    if (!is_totalling) return;
    job.grid.barrier();
  }
}

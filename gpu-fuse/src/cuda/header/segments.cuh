// ---- `segment_sum`. ----
//
// Each warp has an equal stretch of the work, and takes its results 32 at a time, a lane to each. For those it asks
// for the values from `begin` to `end`, which it loads side by side whatever the segments are. Before the first
// results there is a round with none, in which it sums what belongs to later warps and passes that on.

// What a warp passes on: a sum, and the segment that it is part of.
template <class T> struct Carry {
  u64 segment;
  T sum;
};

// A warp's stretch of the segments and of the values. It may begin and end within a long segment.
struct Share {
  Index segment[2] = {}, value[2] = {};
  // The stretch has been found. It is kept from one turn of a loop to the next, unless the offsets change.
  bool is_known = false;
  // Some warp's stretch ends within a segment, so the grid must wait for the carries.
  bool is_cut;
};

// Bad offsets give wrong sums and nothing worse; the kernel reports them.
template <class T, int N, class Bound> struct Segments {
  static_assert(sizeof(Carry<T>) <= CARRY_BYTES, "the host has made room for the carries");
  static constexpr u32 CHUNK = 32 * N;
  // A segment up to this long is never cut, and a part up to this long is summed by its own lane.
  static constexpr Index UNCUT = 4 * CHUNK, SERIAL = 16;
  const u32 warp = blockIdx.x * WARPS + threadIdx.x / 32, warps = gridDim.x * WARPS;
  Grid& grid;
  const Access<Bound*, 1> offsets;
  const Index segments, values;
  Share& share;
  // The warp's latest values.
  T* const chunk = shared_buffer<T, WARPS * CHUNK>() + threadIdx.x / 32 * CHUNK;
  // The values of the round, this lane's values, and the first segment of the round.
  Index begin, end, from, to, first;
  u32 round = 0;
  Sum<T> sum;
  T carried = 0;

  DEVICE Segments(Grid& grid, Share& share, bool is_fixed, const DomainWords<1>& rows, const DomainWords<1>& all, Access<Bound*, 1> offsets)
      : grid(grid), offsets(offsets), segments(rows.count), values(all.count), share(share) {
    share.is_known &= is_fixed;
    ROLLED for (u32 side = 0; side < 2 && !share.is_known; ++side) {
      share.segment[0] = share.segment[1], share.value[0] = share.value[1];
      find_stretch(warp + side, share.segment[1], share.value[1]);
    }
    first = share.segment[0];
  }
  // This ends its use of the shared buffer.
  DEVICE ~Segments() { __syncthreads(); }

  DEVICE bool next() {
    if (round++ == 0) {
      end = share.value[1];
      begin = min(max(offset(share.segment[1]), share.value[0]), end);
      return true;
    }
    if (round == 2) exchange();
    else first += 32;
    const Index own = first + lane_in_warp();
    if (first >= share.segment[1]) return false;
    from = max(offset(min(own, share.segment[1])), share.value[0]);
    to = offset(min(own + 1, share.segment[1]));
    end = shuffle(to, 31);
    begin = min(shuffle(from, 0), end);
    sum = {own == share.segment[0] ? carried : T(0)};
    return true;
  }

  template <class Values, class X> DEVICE void add(const Values& batch, const X& x) {
    if (round == 1) return sum.add(batch.live, x);
    __syncwarp();
    EACH(k, N) chunk[32 * k + lane_in_warp()] = x[k];
    __syncwarp();
    const Index start = batch.flat - lane_in_warp(), stop = min(start + CHUNK, end);
    const u32 low = clamp(from, start, stop) - start, high = clamp(to, start, stop) - start;
    const bool is_long = high > low + SERIAL;
    T part = 0;
    ROLLED for (u32 k = low; k < high && !is_long; ++k) part = gf::add(part, chunk[k]);
    ROLLED for (u32 owners = __ballot_sync(~0u, is_long); owners != 0; owners &= owners - 1) {
      const u32 owner = __ffs(owners) - 1, its_low = shuffle(low, owner), its_high = shuffle(high, owner);
      bool inside[N];
      EACH(k, N) inside[k] = 32 * k + lane_in_warp() - its_low < its_high - its_low;
      const T whole = butterfly<Addition, 31>(fold<Addition, T>(inside, x));
      if (lane_in_warp() == owner) part = whole;
    }
    sum.take(part);
  }

 private:
  DEVICE Index offset(Index segment) const { return min<u64>(offsets.template by<0>(segment).get(), values); }

  // Finds where the stretch of `warp` begins. This is a merge-path search: a segment and a value each count as one unit
  // of work, so segment `s` begins after `s + offset(s)` units, and the warp looks for the last that begins by its
  // `goal`. Its 32 lanes probe side by side, which cuts the span to a 32nd in each round.
  // A later warp never finds an earlier segment, whatever the offsets are, so each has exactly one owner.
  DEVICE void find_stretch(u32 warp, Index& segment, Index& value) const {
    const Index least = offset(0), most = max(offset(segments), least);
    const u64 goal = u64((segments + (most - least) + warps - 1) / warps) * warp + least;
    segment = 0;
    ROLLED for (Index span = segments; span > 0;) {
      const Index step = (span + 31) / 32, probe = (lane_in_warp() + 1) * step;
      const bool is_before = probe <= span && u64(segment) + probe + offset(segment + probe) <= goal;
      const Index advance = __popc(__ballot_sync(~0u, is_before)) * step;
      segment += advance;
      span = min(step - 1, span - advance);
    }
    if (warp == 0 || warp == warps) segment = warp == 0 ? 0 : segments;
    value = offset(segment);
    const Index next = segment < segments ? max(offset(segment + 1), value) : value;
    if (next - value > UNCUT) value = clamp<u64>(goal - min<u64>(segment, goal), value, next);
  }

  // Hands each warp the sums that earlier warps have made of its first segment. Blocks also vote on whether any warp
  // had something to pass on. If none had, later turns of a loop skip all this, and its barrier.
  DEVICE void exchange() {
    if (share.is_known && !share.is_cut) return;
    Carry<T>* carries = reinterpret_cast<Carry<T>*>(grid.take_partials());
    const T passed_on = butterfly<Addition, 31>(sum.result());
    if (lane_in_warp() == 0) carries[warp] = {share.segment[1], passed_on};
    u64* votes = reinterpret_cast<u64*>(carries + warps);
    bool is_cut = __syncthreads_or(begin < end);
    if (threadIdx.x == 0) votes[blockIdx.x] = is_cut;
    grid.barrier();
    ROLLED for (u32 block = threadIdx.x; block < gridDim.x; block += BLOCK) is_cut |= votes[block] != 0;
    share.is_cut = __syncthreads_or(is_cut);
    share.is_known = true;

    // The warps that have passed something on to this one are those just before it.
    Sum<T> received;
    ROLLED for (u32 k = lane_in_warp(); k < warp && carries[warp - 1 - k].segment == share.segment[0]; k += 32) {
      received.take(carries[warp - 1 - k].sum);
    }
    carried = butterfly<Addition, 31>(received.result());
  }
};

template <class, class Job, class Bound> DEVICE void sum_segments(const Job& job, Access<Bound*, 1> offsets, Share& share, bool is_fixed) {
  for (Segments<typename Job::Value, Job::N, Bound> at(job.grid, share, is_fixed, job.results, job.values, offsets); at.next();) {
    // Every lane makes every trip, since the lanes work on each batch together.
    for (Index begin = at.begin; begin < at.end; begin += at.CHUNK) {
      const auto batch = job.pull(begin + lane_in_warp(), 32, at.end);
      at.add(batch, batch.values);
    }
    const Index own = at.first + lane_in_warp();
    if (at.round > 1 && own < share.segment[1]) job.give(own, at.sum.result());
  }
}

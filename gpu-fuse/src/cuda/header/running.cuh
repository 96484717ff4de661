// ---- `segment_sum` and `cumsum`. ----
//
// Each warp has an equal stretch of the work, and takes its results 32 at a time, a lane to each. For those it asks
// for the values from `begin` to `end`, which it loads side by side whatever the segments are. Before the first
// results there is a round with none, in which it sums what belongs to later warps and passes that on.

// What a warp passes on: a sum, and the segment that it is part of.
template <class T> struct Carry {
  u64 segment;
  T sum;
};

template <class T, class C> struct Stream : Point<1> {
  static constexpr u32 CHUNK = 32 * C::N;
  const u32 warp = blockIdx.x * WARPS + threadIdx.x / 32, warps = gridDim.x * WARPS;
  Grid& grid;
  // The warp's latest values.
  T* const chunk = reinterpret_cast<T*>(staging<WARPS * CHUNK * sizeof(T)>()) + threadIdx.x / 32 * CHUNK;
  Index begin, end;
  bool live = false, leader = false;
  u32 round = 0;
  Sum<T> sum;

  DEVICE Stream(Grid& grid) : Point<1>{}, grid(grid) { __syncthreads(); }

  template <class X> DEVICE void stage(const X& values) {
    __syncwarp();
    EACH(k, C::N) chunk[32 * k + lane_in_warp()] = values[k];
    __syncwarp();
  }

  // Passes on the first round's sum. The carries can be read after the next barrier.
  DEVICE Carry<T>* publish(u64 segment) {
    Carry<T>* carries = reinterpret_cast<Carry<T>*>(grid.take_slots());
    merge_in_warp(sum, 31, 0);
    if (lane_in_warp() == 0) carries[warp] = {segment, sum.result()};
    return carries;
  }

  // What earlier warps have passed on for `segment`. They are the ones just before this.
  DEVICE Sum<T> received(const Carry<T>* carries, u64 segment) const {
    Sum<T> total;
    ROLLED for (u32 k = lane_in_warp(); k < warp && carries[warp - 1 - k].segment == segment; k += 32) {
      total.take(carries[warp - 1 - k].sum);
    }
    merge_in_warp(total, 31, 31);
    return total;
  }
};

// A warp's stretch of the segments and of the values. It may begin and end within a long segment.
struct Share {
  Index segment[2] = {}, value[2] = {};
  bool is_known = false;
  // Some warp's does, so the grid must wait for the carries.
  bool is_cut;
};

// Bad offsets give wrong sums and nothing worse; the kernel reports them.
template <class T, class C, class Bound> struct Segments : Stream<T, C> {
  using Stream<T, C>::CHUNK;
  // A segment up to this long is never cut, and a part up to this long is summed by its own lane.
  static constexpr Index UNCUT = 4 * CHUNK, SERIAL = 16;
  const Access<Bound*, 1> offsets;
  const Index segments, values;
  Share& share;
  // This lane's values, and the first segment of the round.
  Index from, to, first;
  Sum<T> carried;

  DEVICE Segments(Grid& grid, Share& share, bool is_fixed, const Space<1>& rows, const Space<1>& all, Access<Bound*, 1> offsets)
      : Stream<T, C>(grid), offsets(offsets), segments(rows.count), values(all.count), share(share) {
    share.is_known &= is_fixed;
    ROLLED for (u32 side = 0; side < 2 && !share.is_known; ++side) {
      share.segment[0] = share.segment[1], share.value[0] = share.value[1];
      divide(this->warp + side, share.segment[1], share.value[1]);
    }
    first = share.segment[0];
  }

  DEVICE bool next() {
    if (this->round++ == 0) {
      this->end = share.value[1];
      this->begin = min(max(offset(share.segment[1]), share.value[0]), this->end);
      return true;
    }
    if (this->round == 2) exchange();
    else first += 32;
    const Index own = first + lane_in_warp();
    this->index[0] = own;
    this->live = this->leader = own < share.segment[1];
    if (first >= share.segment[1]) return false;
    from = max(offset(min(own, share.segment[1])), share.value[0]);
    to = offset(min(own + 1, share.segment[1]));
    this->end = shuffle(to, 31);
    this->begin = min(shuffle(from, 0), this->end);
    this->sum = own == share.segment[0] ? carried : Sum<T>();
    return true;
  }

  template <class Values, class X> DEVICE void add(const Values& batch, const X& x) {
    if (this->round == 1) return this->sum.add(batch.live, x);
    this->stage(x);
    const Index start = batch.flat - lane_in_warp(), stop = min(start + CHUNK, this->end);
    const u32 low = clamp(from, start, stop) - start, high = clamp(to, start, stop) - start;
    const bool is_long = high > low + SERIAL;
    T part = 0;
    ROLLED for (u32 k = low; k < high && !is_long; ++k) part = gf::add(part, this->chunk[k]);
    ROLLED for (u32 owners = __ballot_sync(~0u, is_long); owners != 0; owners &= owners - 1) {
      const u32 owner = __ffs(owners) - 1, its_low = shuffle(low, owner), its_high = shuffle(high, owner);
      bool inside[C::N];
      EACH(k, C::N) inside[k] = 32 * k + lane_in_warp() - its_low < its_high - its_low;
      T whole = fold<Addition, T>(inside, x);
      ROLLED for (u32 bit = 1; bit < 32; bit <<= 1) whole = gf::add(whole, shuffle(whole, lane_in_warp() ^ bit));
      if (lane_in_warp() == owner) part = whole;
    }
    this->sum.take(part);
  }

  DEVICE T result() const { return this->sum.result(); }

 private:
  DEVICE Index offset(Index segment) const { return min<u64>(offsets.template by<0>(segment).get(), values); }

  // Finds where the stretch of `warp` begins, counting a segment and a value alike. The lanes probe side by side.
  // A later warp never finds an earlier segment, whatever the offsets are, so each has exactly one owner.
  DEVICE void divide(u32 warp, Index& segment, Index& value) const {
    const Index least = offset(0), most = max(offset(segments), least);
    const u64 goal = u64((segments + (most - least) + this->warps - 1) / this->warps) * warp + least;
    segment = 0;
    ROLLED for (Index span = segments; span > 0;) {
      const Index step = (span + 31) / 32, probe = (lane_in_warp() + 1) * step;
      const bool is_before = probe <= span && u64(segment) + probe + offset(segment + probe) <= goal;
      const Index advance = __popc(__ballot_sync(~0u, is_before)) * step;
      segment += advance;
      span = min(step - 1, span - advance);
    }
    if (warp == 0 || warp == this->warps) segment = warp == 0 ? 0 : segments;
    value = offset(segment);
    const Index next = segment < segments ? max(offset(segment + 1), value) : value;
    if (next - value > UNCUT) value = clamp<u64>(goal - min<u64>(segment, goal), value, next);
  }

  // Once the warps know that none has anything to pass on, they need no barrier.
  DEVICE void exchange() {
    if (share.is_known && !share.is_cut) return;
    Carry<T>* carries = this->publish(share.segment[1]);
    u64* votes = reinterpret_cast<u64*>(carries + this->warps);
    bool is_cut = __syncthreads_or(this->begin < this->end);
    if (threadIdx.x == 0) votes[blockIdx.x] = is_cut;
    this->grid.barrier();
    ROLLED for (u32 block = threadIdx.x; block < gridDim.x; block += BLOCK) is_cut |= votes[block] != 0;
    share.is_cut = __syncthreads_or(is_cut);
    share.is_known = true;
    carried = this->received(carries, share.segment[0]);
  }
};

template <class T, class C> struct Prefix : Stream<T, C> {
  using Stream<T, C>::CHUNK;
  // The warp's stretch, and the first result of the round.
  Index start, stop, first;

  DEVICE Prefix(Grid& grid, const Space<1>& space) : Stream<T, C>(grid) {
    const u64 each = (space.count + this->warps * CHUNK - 1) / (this->warps * CHUNK) * CHUNK;
    first = start = min(each * this->warp, space.count);
    stop = min(each * (this->warp + 1), space.count);
  }

  DEVICE bool next() {
    if (this->round++ == 0) {
      this->begin = start, this->end = stop;
      return true;
    }
    if (this->round == 2) {
      const Carry<T>* carries = this->publish(0);
      this->grid.barrier();
      this->sum = this->received(carries, 0);
    } else {
      first += 32;
    }
    this->index[0] = first + lane_in_warp();
    this->live = this->leader = this->index[0] < stop;
    // One chunk of values lasts for several rounds.
    this->begin = first;
    this->end = (first - start) % CHUNK == 0 ? min(first + CHUNK, stop) : first;
    return first < stop;
  }

  template <class Values, class X> DEVICE void add(const Values& batch, const X& x) {
    if (this->round == 1) this->sum.add(batch.live, x);
    else this->stage(x);
  }

  DEVICE T result() {
    T running = this->live ? this->chunk[(first - start) % CHUNK + lane_in_warp()] : T(0);
    EACH(bit, 5) {
      const T before = shuffle(running, lane_in_warp() - (1 << bit));
      if (lane_in_warp() >> bit) running = gf::add(before, running);
    }
    Sum<T> own = this->sum;
    own.take(running);
    this->sum.take(shuffle(running, 31));
    return own.result();
  }
};


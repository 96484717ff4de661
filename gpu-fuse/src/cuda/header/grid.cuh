// ---- Teams of threads, barriers, and how partial results meet. ----

constexpr u32 WARPS = BLOCK / 32;
// Room for any reduction's state.
constexpr u32 SLOT = 40;

// The words that every kernel is passed.
struct Common {
  u32* barrier;
  // Two halves, used in turn: no block writes one again before all have passed the next barrier.
  u8* slots;
  u64 half;
  u64* mailbox;
  u64 name;
};

// The threads that share a sweep: those that differ only in the bits `mask` of their index, in `parts` blocks.
template <bool SPANS_BLOCKS> struct Team {
  u32 mask, part, parts;

  // The mask's bits are consecutive. Below them, or else above them, stands which of the block's teams this is.
  DEVICE u32 shift() const { return mask == 0 ? 0 : __ffs(mask) - 1; }
  DEVICE u32 lanes() const { return (mask >> shift()) + 1; }
  DEVICE u32 lane() const { return (threadIdx.x & mask) >> shift(); }
  DEVICE u32 teams() const { return BLOCK >> __popc(mask); }
  DEVICE u32 which() const { return shift() == 0 ? threadIdx.x >> __popc(mask) : threadIdx.x & ~mask; }
};

// Merges over the lanes that differ in `mask`, and leaves the lanes that differ in `audience` the very same bits.
template <class R> DEVICE void merge_in_warp(R& reducer, u32 mask, u32 audience) {
  ROLLED for (u32 bit = mask & -mask; mask & bit; bit <<= 1) reducer.merge(shuffle(reducer, lane_in_warp() ^ bit));
  if (audience != 0) reducer = shuffle(reducer, lane_in_warp() & ~audience);
}

// Merges over a team's threads in this block, in a fixed order. All threads of the block must call this.
template <class R> DEVICE void merge_in_block(R& reducer, u32 mask) {
  static_assert(sizeof(R) <= SLOT, "every state fits a slot");
  const u32 within = mask & 31, between = mask >> 5;
  merge_in_warp(reducer, within, between == 0 ? within : 0);
  if (between == 0) return;

  // A warp has `teams` teams, and each team has `warps` warps that stand `step` apart.
  const u32 teams = 32 >> __popc(within), team = lane_in_warp() & (teams - 1), warp = threadIdx.x / 32;
  const u32 step = between & -between, warps = 1 << __popc(between);
  R* states = reinterpret_cast<R*>(staging<SLOT * (ANY_ACROSS ? BLOCK : WARPS)>());
  __syncthreads();
  if ((threadIdx.x & within) == 0) states[warp * teams + team] = reducer;
  __syncthreads();
  reducer = R();
  ROLLED for (u32 k = lane_in_warp() >> (5 - __popc(within)); k < warps; k += 1 << __popc(within)) {
    reducer.merge(states[((warp & ~between) + k * step) * teams + team]);
  }
  merge_in_warp(reducer, within & (warps * teams - 1), within);
}

struct Grid {
  const Common common;
  // The thread that stores single elements.
  bool leader = blockIdx.x == 0 && threadIdx.x == 0;
  bool phase = false;

  DEVICE Grid(const Common& common) : common(common) {}

  // All threads; or, if `ALONE`, those of this block, as if there were no other.
  template <bool ALONE> DEVICE auto team() const {
    if constexpr (ALONE || ONE_BLOCK) return Team<false>{BLOCK - 1, 0, 1};
    else return Team<true>{BLOCK - 1, blockIdx.x, gridDim.x};
  }

  // The arrivals add up to 2^31, so the word's top bit flips at the last, and the rest never needs resetting.
  DEVICE u32 share() const { return blockIdx.x == 0 ? 0x80000000u - (gridDim.x - 1) : 1; }

  DEVICE void barrier() const {
    __syncthreads();
    if constexpr (!ONE_BLOCK) {
      if (threadIdx.x == 0) {
        const u32 old = add_and_order(common.barrier, share());
        while (((load_acquire(common.barrier) ^ old) >> 31) == 0) {}
      }
      __syncthreads();
    }
  }

  template <bool SPANS_BLOCKS> DEVICE void barrier(const Team<SPANS_BLOCKS>& team) const {
    if (SPANS_BLOCKS && team.parts > 1) barrier();
    else __syncthreads();
  }

  // The half of the slots that is to be written before the next barrier, and read after it.
  DEVICE u8* take_slots() {
    phase = !phase;
    if constexpr (ONE_BLOCK) return staging<2 * (WARPS + 1) * 16>() + phase * (WARPS + 1) * 16;
    else return common.slots + phase * common.half;
  }

  // Leaves every thread of the team the same bits, which is what lets a loop's exit depend on them.
  template <bool SPANS_BLOCKS, class... R> DEVICE void combine(const Team<SPANS_BLOCKS>& team, R&... reducers) {
    (merge_in_block(reducers, team.mask), ...);
    if constexpr (SPANS_BLOCKS) {
      if (team.parts == 1) return;
      u8* slots = publish(team, reducers...);
      barrier();
      collect(team, slots, reducers...);
    }
  }

  // A last `combine`. In the Finish tier only the last block to arrive gets the results, and the others get false.
  template <bool ALONE, class... R> DEVICE bool finish(R&... reducers) {
    if constexpr (!FINISH || ALONE) {
      combine(team<ALONE>(), reducers...);
    } else {
      (merge_in_block(reducers, BLOCK - 1), ...);
      u8* slots = publish(team<false>(), reducers...);
      __syncthreads();
      const u32 old = threadIdx.x == 0 ? add_and_order(common.barrier, share()) : 0;
      leader = threadIdx.x == 0 && ((old + share()) ^ old) >> 31;
      if (!__syncthreads_or(leader)) return false;
      collect(team<false>(), slots, reducers...);
    }
    return true;
  }

  // The first fault that the host has not seen is the one that it gets.
  DEVICE void report(u8 code) const {
    if (leader && code != 0 && *common.mailbox == 0) *common.mailbox = common.name << 8 | code;
  }

 private:
  template <class R> static DEVICE R& slot(const Team<true>& team, u8* slots, u32 reducer, u32 block) {
    return *reinterpret_cast<R*>(slots + ((reducer * team.teams() + team.which()) * gridDim.x + block) * SLOT);
  }

  template <class... R> DEVICE u8* publish(const Team<true>& team, const R&... reducers) {
    u8* slots = take_slots();
    u32 index = 0;
    if (team.lane() == 0) ((slot<R>(team, slots, index++, blockIdx.x) = reducers), ...);
    return slots;
  }

  template <class R> static DEVICE void collect_one(const Team<true>& team, u8* slots, u32 index, R& reducer) {
    // Blocks that make no whole team are left over, and have no row.
    const u32 first = blockIdx.x - team.part, end = min(first + team.parts, gridDim.x);
    reducer = R();
    ROLLED for (u32 block = first + team.lane(); block < end; block += team.lanes()) {
      reducer.merge(slot<R>(team, slots, index, block));
    }
    merge_in_block(reducer, team.mask);
  }

  template <class... R> static DEVICE void collect(const Team<true>& team, u8* slots, R&... reducers) {
    u32 index = 0;
    (collect_one(team, slots, index++, reducers), ...);
  }
};


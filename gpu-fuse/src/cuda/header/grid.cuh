// ---- Teams of threads, barriers, and how partial results meet. ----

constexpr u32 WARPS = BLOCK / WARP;

// The words that every kernel is passed.
struct Common {
  u32* barrier;
  // Two halves, used in turn: no block writes one again before all have passed the next barrier.
  u8* partials;
  u64 half;
  u64* mailbox;
  u64 name;
};

// The arguments of a kernel that has lists, and its argument table.
template <class Arguments> struct WithTable {
  Arguments arguments;
  // The first is the address of a table that has had no room here, or 0 if the table follows.
  u64 words[ARGUMENT_WORDS - sizeof(Arguments) / sizeof(u64)];

  DEVICE usize table() const { return words[0] != 0 ? words[0] : usize(words + 1); }
};

// The threads that share a sweep: those that differ only in the bits `MASK` of their index, in `parts` blocks.
// The mask's bits are consecutive, and the index's other bits say which of the block's teams a thread is in. Along a
// row the mask is the low bits, as in 0x1f for a warp to each row. Down columns it is the high bits, so that
// neighbouring threads are in different teams and read neighbouring elements. `lane()` is a thread's place in its team.
template <u32 MASK_, bool SPANS_BLOCKS_> struct Team {
  static constexpr bool SPANS_BLOCKS = SPANS_BLOCKS_;
  static constexpr u32 MASK = MASK_, STEP = MASK == 0 ? 1 : MASK & -MASK;
  // Its threads in one block, those of them in one warp, and the teams in a block.
  static constexpr u32 LANES = MASK / STEP + 1, IN_WARP = (MASK & 31) / STEP + 1, TEAMS = BLOCK / LANES;
  // The block has a partial state for each warp of each team.
  static constexpr u32 STATES = BLOCK / IN_WARP;
  u32 part = 0, parts = 1;

  static DEVICE u32 lane() { return (threadIdx.x & MASK) / STEP; }
  static DEVICE u32 which() { return STEP == 1 ? threadIdx.x / LANES : threadIdx.x & ~MASK; }
};

template <u32 MASK, class R> DEVICE void merge_in_warp(R& state) {
  if constexpr (MASK != 0) state.template merge_lanes<MASK>();
}

// Merges every `STRIDE`th of `count` states, from the thread's own on. It loads `AHEAD` before it uses one.
template <u32 STRIDE, int AHEAD, class R> DEVICE R merge_strided(const R* states, u32 count) {
  R total;
  ROLLED for (u32 first = threadIdx.x; first < count; first += AHEAD * STRIDE) {
    R loaded[AHEAD];
    EACH(k, AHEAD) if (k == 0 || first + k * STRIDE < count) loaded[k] = states[first + k * STRIDE];
    total.merge(tree<Merging, AHEAD>(loaded));
  }
  return total;
}

struct Grid {
  const Common common;
  // The thread that stores single elements.
  bool leader = blockIdx.x == 0 && threadIdx.x == 0;
  // Which half of the partials was taken last.
  bool phase = false;
  // The worst fault that the warp's checks have found, and how many checks there have been.
  u64 worst = NO_FAULT;
  u32 checks = 0;

  DEVICE Grid(const Common& common) : common(common) {}

  // All threads; or, if `ALONE`, those of this block, as if there were no other.
  template <bool ALONE> DEVICE auto team() const {
    if constexpr (ALONE || ONE_BLOCK) return Team<BLOCK - 1, false>();
    else return Team<BLOCK - 1, true>{blockIdx.x, gridDim.x};
  }

  DEVICE void barrier() const {
    if constexpr (LONG_KERNEL) called_barrier(common.barrier);
    else wait(common.barrier);
  }

  template <class Team> DEVICE void barrier(const Team& team) const {
    if constexpr (Team::MASK < 32) __syncwarp();
    else if (Team::SPANS_BLOCKS && team.parts > 1) barrier();
    else __syncthreads();
  }

  // A function that a long kernel calls works on a copy of the grid. It leaves its result with what that has changed.
  template <class All> struct Left { All all; bool phase; };
  template <class All> DEVICE Left<All> leave(const All& all) const { return {all, phase}; }
  template <class All> DEVICE All resume(const Left<All>& left) {
    phase = left.phase;
    return left.all;
  }

  // The half of the partials that is to be written before the next barrier, and read after it.
  DEVICE u8* take_partials() {
    constexpr u32 HALF = (WARPS + 1) * CARRY_BYTES;
    phase = !phase;
    if constexpr (ONE_BLOCK) return shared_bytes<Purpose::Partials, 2 * HALF>() + phase * HALF;
    else return common.partials + phase * common.half;
  }

  // Merges partial states over a team, in a fixed order. All threads of the block must call this. It leaves every
  // thread of the team the same bits, which is what lets a loop's exit depend on them.
  template <class Team, class All> DEVICE void combine(const Team& team, All& all) {
    if constexpr (LONG_KERNEL && Team::MASK >= 32) {
      all = resume(called_merge(common.barrier, common.partials, common.half, phase, team.part, team.parts, (Team*)nullptr, all));
    } else {
      merge(team, all);
    }
  }

  // Between two block barriers, the first warp does all that is not within a warp: it merges the warps' states,
  // publishes the block's, waits for the other blocks, and merges theirs.
  template <class Team, class All> DEVICE void merge(const Team& team, All& all) {
    static_assert(sizeof(All) <= FOLDS<All> * STATE_BYTES, "the host has made room for the states");
    if constexpr (Team::MASK < 32) {
      static_assert(!Team::SPANS_BLOCKS, "only a team of several warps spans blocks");
      merge_in_warp<Team::MASK>(all);
      // Lanes may differ in the sign of a zero.
      if constexpr (Team::MASK != 0) all = shuffle(all, lane_in_warp() & ~Team::MASK);
    } else if constexpr (!FITS<Team, All>) {
      merge(team, all.first), merge(team, all.second);
    } else {
      All* results = reinterpret_cast<All*>(shared_memory<Purpose::Results, Team::TEAMS * sizeof(All)>());
      All* partials = Team::SPANS_BLOCKS && team.parts > 1 ? reinterpret_cast<All*>(take_partials()) : nullptr;
      if (gather<Team>(all)) {
        if constexpr (Team::SPANS_BLOCKS) {
          if (team.parts > 1) {
            publish<Team>(partials, all);
            if (threadIdx.x == 0) wait_for_blocks(common.barrier);
            all = collect(team, partials);
          }
        }
        if (threadIdx.x < Team::TEAMS) results[threadIdx.x] = all;
      }
      __syncthreads();
      all = results[Team::which()];
    }
  }

  // A last `combine`. In the Finish tier only the last block's first warp gets the results, and the others get false.
  template <bool ALONE, class All> DEVICE bool finish(All& all) {
    if constexpr (!FINISH || ALONE) {
      combine(team<ALONE>(), all);
    } else {
      using Whole = Team<BLOCK - 1, true>;
      if constexpr (FITS<Whole, All>) gather<Whole>(all);
      else combine(team<true>(), all);
      if (threadIdx.x >= 32) return false;
      All* partials = reinterpret_cast<All*>(take_partials());
      publish<Whole>(partials, all);
      const u32 old = threadIdx.x == 0 ? add_and_order(common.barrier, share()) : 0;
      leader = threadIdx.x == 0 && ((old + share()) ^ old) >> 31;
      if (!shuffle(leader, 0)) return false;
      all = collect(team<false>(), partials);
    }
    return true;
  }

  // `extent_of(site)` gives the number that goes beside the codes of a site.
  template <class Extents> DEVICE void report(u64 code, const Extents& extent_of) const {
    if (leader && code != NO_FAULT) post(code, extent_of(code >> DETAIL_BITS));
  }

  // Adds the scalars of a `dbg!` to the mailbox's log, each with its kind.
  template <class... T> DEVICE void log(u64 print, T... scalars) const {
    if (!leader) return;
    volatile u64* log = reinterpret_cast<u64*>(common.mailbox[LOG_WORD]);
    u64 used = log[0];
    if (LOG_HEADER + used + 2 * (1 + sizeof...(T)) > LOG_WORDS) {
      log[1] = log[1] + 1;
      return;
    }
    const auto put = [&](u64 first, u64 second) { log[LOG_HEADER + used++] = first, log[LOG_HEADER + used++] = second; };
    put(common.name, print);
    (put(SAME<T, f32> ? SINGLE : SAME<T, f64> ? DOUBLE : SAME<T, bool> ? TRUTH : IS_SIGNED<T> ? SIGNED : UNSIGNED,
         IS_FLOAT<T> ? bit_cast<u64>(f64(scalars)) : u64(scalars)),
     ...);
    log[0] = used;
  }

  // Reports the fault that a thread has found, if any, and waits for no other warp. It gives `NO_FAULT`, but for once
  // in many turns of a loop, when all threads learn the worst so far. `Worst` is the reducer for that.
  template <bool IN_LOOP, class Worst, class Extents> DEVICE u64 check(u64 code, const Extents& extent_of) {
    constexpr u32 TURNS = 1024;
    Worst state;
    if (__ballot_sync(~0u, code > worst) != 0) {
      state.value = code;
      merge_in_warp<31>(state);
      worst = shuffle(state.value, 0);
      if (lane_in_warp() == 0) post(worst, extent_of(worst >> DETAIL_BITS));
    }
    if constexpr (IN_LOOP) {
      if (++checks % TURNS == 0) return agree<Worst>();
    }
    return NO_FAULT;
  }

  // Gives every thread the worst fault that any check has found.
  template <class Worst> DEVICE u64 agree() {
    Worst state;
    state.value = worst;
    combine(team<false>(), state);
    return state.value;
  }

 private:
  // The host gets the fault of the first call that has one, and of that call's the one with the greatest code. The
  // extent goes under the same site, so that the greatest of those belongs to that code.
  DEVICE void post(u64 code, u64 extent) const {
    const u64 owner = compare_and_swap(common.mailbox + CALL_WORD, 0, common.name);
    if (owner != 0 && owner != common.name) return;
    raise(common.mailbox + FAULT_WORD, code);
    raise(common.mailbox + EXTENT_WORD, code >> DETAIL_BITS << DETAIL_BITS | min(extent, (u64(1) << DETAIL_BITS) - 1));
  }

  // The bus to the host has no atomic maximum.
  static DEVICE void raise(u64* word, u64 value) {
    for (u64 old = 0; old < value;) {
      const u64 seen = compare_and_swap(word, old, value);
      if (seen == old) return;
      old = seen;
    }
  }

  // Whether a block's states fit the shared buffer at once. If not, each half of them goes by itself.
  template <class Team, class R> static constexpr bool FITS = Team::STATES * sizeof(R) <= STATE_BYTES * BLOCK;

  // What this block adds to the barrier's word when it arrives. Each adds 1 but the first, which makes the total up to
  // 2^31. So the word's top bit flips exactly when the last block arrives, and its other bits are then zero again.
  // Waiting is watching for that flip, and the word never needs resetting.
  static DEVICE u32 share() { return blockIdx.x == 0 ? 0x80000000u - (gridDim.x - 1) : 1; }

  // One thread calls this for its block.
  static DEVICE void wait_for_blocks(u32* word) {
    const u32 old = add_and_order(word, share());
    while (((load_acquire(word) ^ old) >> 31) == 0) {}
  }

  static DEVICE void wait(u32* word) {
    __syncthreads();
    if constexpr (!ONE_BLOCK) {
      if (threadIdx.x == 0) wait_for_blocks(word);
      __syncthreads();
    }
  }

  // A long kernel calls these, where any other has a copy at each use. They take values, so that nothing need be in
  // local memory.
  static CALLED void called_barrier(u32* word) { wait(word); }
  template <class Team, class All>
  static CALLED Left<All> called_merge(u32* word, u8* partials, u64 half, bool phase, u32 part, u32 parts, Team*, All all) {
    Grid grid({word, partials, half});
    grid.phase = phase;
    grid.merge(Team{part, parts}, all);
    return grid.leave(all);
  }

  // Gives thread `t` the block's state for team `t`. Says whether the thread is in a warp that has such a state.
  template <class Team, class R> static DEVICE bool gather(R& state) {
    constexpr u32 STATES = Team::STATES, THREADS = Team::TEAMS < 32 ? 32 : Team::TEAMS;
    R* states = shared_buffer<R, STATES>();
    merge_in_warp<Team::MASK & 31>(state);
    if (Team::lane() % Team::IN_WARP == 0) states[Team::lane() / Team::IN_WARP * Team::TEAMS + Team::which()] = state;
    __syncthreads();
    if (threadIdx.x >= THREADS) return false;
    if constexpr (STATES <= 32) state = states[threadIdx.x % STATES];
    else state = merge_strided<THREADS, STATES / THREADS < 4 ? STATES / THREADS : 4>(states, STATES);
    merge_in_warp<(STATES - 1) & 31 & -Team::TEAMS>(state);
    return true;
  }

  // Stores the block's state for each of its teams, for other blocks to read after the barrier.
  template <class Team, class R> static DEVICE void publish(R* partials, const R& state) {
    static_assert(Team::TEAMS <= 32, "the first warp has every team's state");
    if (threadIdx.x < Team::TEAMS) partials[blockIdx.x * Team::TEAMS + threadIdx.x] = state;
    __syncwarp();
  }

  // Merges what the blocks of `team` have published. Every block does it in the same order, and so gets the same bits.
  template <class Team, class R> static DEVICE R collect(const Team& team, const R* partials) {
    // With more teams, each has fewer lanes to load for it. Larger states leave room for fewer loads.
    constexpr int AHEAD = sizeof(R) > 32 ? 1 : sizeof(R) > 8 ? 2 : Team::TEAMS < 4 ? 4 : 16;
    // Blocks that make no whole team are left over, and have no row.
    const u32 first = blockIdx.x - team.part, blocks = min(team.parts, gridDim.x - first);
    __syncwarp();
    R state = merge_strided<32, AHEAD>(partials + first * Team::TEAMS, blocks * Team::TEAMS);
    merge_in_warp<31 & -Team::TEAMS>(state);
    return state;
  }
};

// ---- Sorting, and searching what is sorted. ----
//
// It is a merge sort, so it is stable. A thread sorts a *chunk* of neighbours in registers. Runs then double in length,
// from one half of the workspace to the other. In each merge a thread again has a chunk of the output, and finds by
// bisection where that begins in the two runs. Until the runs outgrow a block's chunks, only that block need wait.
//
// `top_k` is the same, but a run keeps only its first `kept` entries.

// The order of a sort. NaN comes last, and the zeros are equal.
template <class T> DEVICE bool is_below(T a, T b) { return a < b || (b != b && a == a); }

template <class T, bool HAS_PLACES, bool IS_DESCENDING> struct Sorter {
  struct Entry {
    T value;
    Index place;
  };
  static constexpr u32 ENTRY_BYTES = sizeof(T) + HAS_PLACES * sizeof(Index);
  // How many entries each half has room for.
  const u64 room;
  Index* const places;
  T* const values;
  const Index length, kept;

  DEVICE Sorter(Access<u8*, 1> workspace, Index length, Index kept)
      : room(workspace.stride[0] / (2 * ENTRY_BYTES)), places(reinterpret_cast<Index*>(workspace.base)),
        values(reinterpret_cast<T*>(places + HAS_PLACES * 2 * room)), length(length), kept(kept) {}

  static DEVICE bool precedes(T a, T b) { return IS_DESCENDING ? is_below(b, a) : is_below(a, b); }
  DEVICE Entry get(u64 at) const { return {values[at], HAS_PLACES ? places[at] : 0}; }
  DEVICE void put(u64 at, Entry entry) const {
    values[at] = entry.value;
    if constexpr (HAS_PLACES) places[at] = entry.place;
  }

  // Sorts a batch that begins at `first` of the row `row`, by exchanging neighbours.
  template <class B> DEVICE void begin(const B& batch, u64 row, Index first) const {
    Entry entries[B::N];
    EACH(k, B::N) entries[k] = {batch.values[k], first + k};
    EACH(round, B::N) EACH(k, B::N - 1) {
      if (k % 2 == round % 2 && batch.live[k + 1] && precedes(entries[k + 1].value, entries[k].value)) {
        const Entry earlier = entries[k];
        entries[k] = entries[k + 1], entries[k + 1] = earlier;
      }
    }
    EACH(k, B::N) if (batch.live[k]) put(row + first + k, entries[k]);
  }

  // Writes the `CHUNK` entries from `first` on of the row at `to`, by merging runs of the row at `from`.
  template <int CHUNK> DEVICE void merge(u64 from, u64 to, Index first, Index run) const {
    const Index start = first & ~(2 * run - 1), done = first - start, left = length - start;
    const Index count_a = min(min(run, left), kept), count_b = min(min(run, left - min(run, left)), kept);
    const Index total = min(count_a + count_b, kept);
    if (done >= total) return;
    const u64 a = from + start, b = a + run;
    Index i = done - min(done, count_b);
    ROLLED for (Index most = min(done, count_a); i < most;) {
      const Index middle = (i + most) / 2;
      if (precedes(values[b + (done - 1 - middle)], values[a + middle])) most = middle;
      else i = middle + 1;
    }
    Index j = done - i;
    Entry next_a = i < count_a ? get(a + i) : Entry(), next_b = j < count_b ? get(b + j) : Entry();
    ROLLED for (Index out = done; out < min<Index>(done + CHUNK, total); ++out) {
      const bool takes_b = i == count_a || (j < count_b && precedes(next_b.value, next_a.value));
      put(to + start + out, takes_b ? next_b : next_a);
      i += !takes_b, j += takes_b;
      if (takes_b ? j < count_b : i < count_a) (takes_b ? next_b : next_a) = get(takes_b ? b + j : a + i);
    }
  }

  // It takes as many rows at a time as the workspace holds.
  template <class Job> DEVICE void run(const Job& job) const {
    constexpr int CHUNK = Job::N;
    if (job.results.count == 0) return;
    const Index rows = Index(job.results.count) / kept, group = min<u64>(room / max<Index>(length, 1), rows);
    // A row has a power of two of threads, or whole blocks, so that no short run spans two blocks.
    const Index chunks = div_ceil<Index>(length, CHUNK), threads = chunks <= BLOCK ? power_of_two(chunks, BLOCK) : div_ceil<Index>(chunks, BLOCK) * BLOCK;
    ROLLED for (Index done = 0; done < rows;) {
      const Index taken = length == 0 ? rows : min(group, rows - done), tasks = div_ceil<Index>(taken * threads, BLOCK) * BLOCK;
      // The first stage sorts chunks, and merges within blocks. Each later one is a merge across blocks.
      u32 half = 0;
      ROLLED for (Index run = CHUNK; length != 0;) {
        const Index limit = min<Index>(length, run == CHUNK ? CHUNK * BLOCK : 2 * run);
        ROLLED for (Index task = thread_in_grid(); task < tasks; task += all_threads()) {
          const Index row = task / threads, first = task % threads * CHUNK, end = row < taken ? length : 0;
          const Index source = (done + row) * length;
          if (run == CHUNK && first < end) begin(job.pull(source + first, 1, source + end), u64(row) * length, first);
          u32 own = half;
          ROLLED for (Index each = run; each < limit; each *= 2, own ^= 1) {
            if (run == CHUNK) __syncthreads();
            if (first < end) merge<CHUNK>(own * room + u64(row) * length, (own ^ 1) * room + u64(row) * length, first, each);
          }
        }
        ROLLED for (; run < limit; run *= 2) half ^= 1;
        job.grid.barrier();
        if (run >= length) break;
      }
      ROLLED for (Index flat = thread_in_grid(); flat < taken * kept; flat += all_threads()) {
        // Only a call that has faulted wants more entries than a row has.
        const Entry entry = flat % kept < length ? get(half * room + u64(flat / kept) * length + flat % kept) : Entry();
        if constexpr (HAS_PLACES) job.give(done * kept + flat, usize(entry.place));
        else job.give(done * kept + flat, entry.value);
      }
      done += taken;
      if (done < rows) job.grid.barrier();
    }
  }
};

template <class Job> DEVICE void sort(const Job& job, Access<u8*, 1> workspace, Index length, Index kept) {
  Sorter<typename Job::Value, false, false>(workspace, length, kept).run(job);
}

template <class Job> DEVICE void argsort(const Job& job, Access<u8*, 1> workspace, Index length, Index kept) {
  Sorter<typename Job::Value, true, false>(workspace, length, kept).run(job);
}

template <class Job> DEVICE void top_k(const Job& job, Access<u8*, 1> workspace, Index length, Index kept) {
  Sorter<typename Job::Value, true, true>(workspace, length, kept).run(job);
}

// A batch's bisections go side by side, so that their loads overlap.
template <class Job, class Sorted> DEVICE void search(const Job& job, Sorted axis, usize start, usize length) {
  const Sorted sorted = axis.template by<0>(start);
  const Index count = job.results.count, step = all_threads();
  ROLLED for (Index first = thread_in_grid(); first < count; first += Job::N * step) {
    const auto keys = job.pull(first, step, count);
    usize below[Job::N] = {};
    ROLLED for (usize open = length; open != 0; open /= 2) {
      const usize half = open - open / 2;
      EACH(k, Job::N) if (keys.live[k] && is_below(sorted.template by<0>(below[k] + half - 1).get(), keys.values[k])) below[k] += half;
    }
    EACH(k, Job::N) if (keys.live[k]) job.give(first + k * step, below[k]);
  }
}

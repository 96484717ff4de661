// ---- Scatters. ----
//
// Values meet in a table, through integer atomics. Those commute, so the bits are the same on each run. The table has a
// slot for each target, in several copies if the targets are few. If they are many, it is a hash table with two slots
// for each value. After a barrier for clearing it, each rule takes one or two rounds over the values:
//
// | Rule             | First round                 | Second round                     | Then the slots      |
// | ---------------- | --------------------------- | -------------------------------- | ------------------- |
// | `=`              | The last position           | That value goes to its target    |                     |
// | Extremes         | The greatest code           |                                  | go to their targets |
// | Sums of integers | The sum                     |                                  | go to their targets |
// | Sums of floats   | The greatest exponent       | The sum, in 128-bit fixed point  | go to their targets |
//
// A thread keeps what it has for one target in registers until its target changes, so equal indices are the fast case.

// The rule of `=`.
template <class T> struct Last {};

// A `usize` that rises with `x`, and is never 0 for a float.
template <class T> DEVICE u64 rising_code(T x) {
  if constexpr (!IS_FLOAT<T>) return u64(x) ^ u64(IS_SIGNED<T>) << 63;
  else return bit_cast<u64>(f64(x)) ^ (bit_cast<i64>(f64(x)) >> 63 | u64(1) << 63);
}

template <class T> DEVICE T from_rising_code(u64 code) {
  if constexpr (!IS_FLOAT<T>) return T(code ^ u64(IS_SIGNED<T>) << 63);
  else return T(bit_cast<f64>(code ^ (i64(~code) >> 63 | u64(1) << 63)));
}

// A sum of floats, as a multiple of a unit that follows from `level`, their greatest biased exponent. Each is cut off at
// least 90 bits below that, and there is room for more terms than a sweep has.
struct Fixed {
  static constexpr int FRACTION = 52, SHIFT = WIDE ? 37 : 43, NOT_FINITE = 2047;
  u64 low, high;

  static DEVICE u64 level_of(f64 x) { return max<u64>(bit_cast<u64>(x) >> FRACTION & NOT_FINITE, 1); }

  DEVICE void add(f64 x, u64 level) {
    // Where a term is not finite, the words count those that may be +∞ and those that may be -∞.
    if (level == NOT_FINITE) {
      low += !(x < highest<f64>()), high += !(x > lowest<f64>());
      return;
    }
    const u64 bits = bit_cast<u64>(abs(x)), digits = bits - ((level_of(x) - 1) << FRACTION);
    const int shift = SHIFT - int(level - level_of(x));
    Fixed term = {shift >= 0 ? digits << shift : digits >> min(-shift, 63), shift > 0 ? digits >> (64 - shift) : 0};
    if (x < 0) term = term.negated();
    low += term.low, high += term.high + (low < term.low);
  }

  DEVICE void add_to(Fixed& sum) const {
    const u64 carried = high + (low != 0 && atomic_add(&sum.low, low) + low < low);
    if (carried != 0) atomic_add(&sum.high, carried);
  }

  DEVICE f64 value(u64 level) const {
    if (level == NOT_FINITE) return low == 0 ? lowest<f64>() : high == 0 ? highest<f64>() : not_a_number<f64>();
    const Fixed size = i64(high) < 0 ? negated() : *this;
    const f64 units = mul_add(f64(size.high), 0x1p64, f64(size.low));
    return ldexp(i64(high) < 0 ? -units : units, int(level) - 1023 - FRACTION - SHIFT);
  }

  DEVICE Fixed negated() const { return {-low, ~high + (low == 0)}; }
};

// `Rounded` is the type that a changed element is rounded to.
template <class R, class Rounded, class Job, class Target> struct Scatter {
  using T = typename Job::Value;
  static constexpr bool IS_LAST = SAME<R, Last<T>>, ADDS = SAME<R, Sum<T>>, IS_LEAST = SAME<R, Min<T>>;
  static constexpr bool IS_FIXED = ADDS && IS_FLOAT<T>;
  static constexpr usize NOWHERE = ~usize(0);
  // In a hash table, `key` is the target plus 1. `word` is what the first round finds, or 0 if no value has come.
  struct Brief { u64 key, word; };
  struct Long : Brief { Fixed sum; };
  using Slot = If<IS_FIXED, Long, Brief>;

  const Job& job;
  const Target& array;
  Slot* const table;
  const Index targets = job.results.count, values = job.values.count;
  const bool is_hashed = targets > 2 * u64(values);
  // The slots of one copy, and how many copies there are. The last position needs no copies, as few threads raise it.
  const Index slots = is_hashed ? 2 * values : targets;
  Index copies = 1;

  DEVICE Scatter(const Job& job, Access<u8*, 1> workspace, const Target& array)
      : job(job), array(array), table(reinterpret_cast<Slot*>(workspace.base)) {
    const u64 room = workspace.stride[0] / sizeof(Slot), wanted = min<u64>(values / VALUES_FOR_A_SLOT, room);
    if (!IS_LAST && !is_hashed && slots != 0) copies = clamp<u64>(wanted / slots, 1, min(MOST_COPIES, gridDim.x));
  }

  // `place(batch, k)` gives the target of a value. Each thread's values are `step` apart, from `first` on.
  template <class Place> DEVICE void run(Index first, Index step, const Place& place) const {
    ROLLED for (Index slot = thread_in_grid(); slot < slots * copies; slot += all_threads()) table[slot] = {};
    job.grid.barrier();
    ROLLED for (int round = 0; round < (IS_LAST || IS_FIXED ? 2 : 1); ++round) {
      Run run;
      ROLLED for (Index flat = first; flat < values; flat += Job::N * step) {
        const auto batch = job.pull(flat, step, values);
        EACH(k, Job::N) {
          const usize target = batch.live[k] ? place(batch, k) : NOWHERE;
          if (target >= targets) continue;
          if (target != run.target) end(run, round), run = begin(target, round);
          take(run, round, batch.values[k], flat + k * step);
        }
      }
      end(run, round);
      if (!IS_LAST || round == 0) job.grid.barrier();
    }
    if constexpr (!IS_LAST) ROLLED for (Index slot = thread_in_grid(); slot < slots; slot += all_threads()) finish(slot);
  }

 private:
  // What a thread has gathered for one target.
  struct Run {
    usize target = NOWHERE;
    Slot* slot;
    u64 word;
    Fixed sum;
  };

  DEVICE Run begin(usize target, int round) const {
    Slot* slot = table + (is_hashed ? find(target) : blockIdx.x % copies * slots + target);
    return {target, slot, round == 0 ? 0 : slot->word, {}};
  }

  // The slot of `target` in a hash table. It takes a free one if there is none yet.
  DEVICE Index find(usize target) const {
    for (Index slot = __umul64hi((target + 1) * 0x9e3779b97f4a7c15, slots);; slot = slot + 1 == slots ? 0 : slot + 1) {
      const u64 key = compare_and_swap(&table[slot].key, 0, target + 1);
      if (key == 0 || key == target + 1) return slot;
    }
  }

  DEVICE void take(Run& run, int round, T x, Index position) const {
    if constexpr (IS_LAST) {
      if (round == 0) run.word = u64(position) + 1;
      else if (run.word == u64(position) + 1) element(run.target).put(convert<Rounded>(x));
    } else if constexpr (IS_FIXED) {
      // A target that gets only -0 is left alone, as adding that changes nothing.
      if (bit_cast<u64>(f64(x)) == u64(1) << 63) return;
      if (round == 0) run.word = max(run.word, Fixed::level_of(x));
      else run.sum.add(x, run.word);
    } else if constexpr (ADDS) {
      run.word += u64(x);
    } else {
      run.word = max(run.word, x != x ? ~u64(0) : IS_LEAST ? ~rising_code(x) : rising_code(x));
    }
  }

  DEVICE void end(const Run& run, int round) const {
    if (run.target == NOWHERE) return;
    if constexpr (IS_FIXED) if (round == 1) run.sum.add_to(run.slot->sum);
    if constexpr (ADDS && !IS_FIXED) atomic_add(&run.slot->word, run.word);
    else if (round == 0) atomic_max(&run.slot->word, run.word);
  }

  // Merges the copies of a slot, in order, into its target.
  DEVICE void finish(Index own) const {
    u64 word = 0;
    Sum<f64> sum;
    ROLLED for (Index copy = 0; copy < copies; ++copy) {
      const Slot slot = table[copy * slots + own];
      word = ADDS && !IS_FIXED ? word + slot.word : max(word, slot.word);
      if constexpr (IS_FIXED) sum.take(slot.sum.value(slot.word));
    }
    if (word == 0) return;
    const auto target = element(is_hashed ? table[own].key - 1 : own);
    T result = target.get();
    if constexpr (IS_FIXED) result = T(result + sum.result());
    else if constexpr (ADDS) result = add(result, T(word));
    else result = RuleOf<R>::of(result, from_rising_code<T>(IS_LEAST ? ~word : word));
    target.put(convert<Rounded>(result));
  }

  // The array's strides stand outermost first, and the indices of a point innermost first.
  DEVICE Target element(Index target) const {
    constexpr int RANK = Job::Results::RANK;
    Point<RANK> at;
    at.seek(job.results, target);
    i64 offset = 0;
    EACH(k, RANK) offset += i64(at.index[k]) * array.stride[RANK - 1 - k];
    return array.moved(offset);
  }
};

template <class R, class Rounded, class Job, class Target> DEVICE void scatter(const Job& job, Access<u8*, 1> workspace, Target array) {
  const auto place = [](const decltype(job.pull(0, 0, 0))& batch, int k) { return batch.positions[k]; };
  Scatter<R, Rounded, Job, Target>(job, workspace, array).run(thread_in_grid(), all_threads(), place);
}

// Each thread keeps to one column if it can, so that it meets the same target again when rows are equal.
template <class R, class Rounded, class Job, class Rows, class Target>
DEVICE void scatter_rows(const Job& job, Access<u8*, 1> workspace, Rows rows, Target array, Index width) {
  const Index divisor = max<Index>(width, 1), count = Index(job.results.count) / divisor;
  const Index step = all_threads() - (divisor <= all_threads() ? all_threads() % divisor : 0);
  const auto place = [&](const decltype(job.pull(0, 0, 0))& batch, int k) {
    const Index flat = batch.flat + k * step;
    const usize row = rows.template by<0>(flat / divisor).get();
    return row < count ? row * width + flat % divisor : ~usize(0);
  };
  Scatter<R, Rounded, Job, Target>(job, workspace, array).run(thread_in_grid() < step ? thread_in_grid() : ~Index(0), step, place);
}

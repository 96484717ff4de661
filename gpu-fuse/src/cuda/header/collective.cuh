// ---- What all collectives share. ----
//
// A kernel gives a collective's function a `Job`, with two lambdas: one computes a batch of values, and one uses a
// result. All threads call the function together. It pulls whichever values it likes, as often as it likes, and gives
// each result once. Values and results are numbered in row-major order.

DEVICE Index thread_in_grid() { return Index(blockIdx.x) * BLOCK + threadIdx.x; }
DEVICE Index all_threads() { return Index(gridDim.x) * BLOCK; }

// The least power of two that is not below `count`, or else `most`, which is one.
DEVICE u32 power_of_two(Index count, u32 most) {
  u32 power = 1;
  ROLLED while (power < count && power < most) power *= 2;
  return power;
}

// The rule by which a reducer combines two values.
template <class T> DEVICE Addition rule_of(Sum<T>);
template <class T, class Rule> DEVICE Rule rule_of(Plain<T, Rule>);
template <class R> using RuleOf = decltype(rule_of(R()));

// A batch of values, and for a scatter their positions.
template <class T, class D> struct Fed : Batch<D::RANK, 1, D::U> {
  T values[D::U];
  usize positions[D::U];

  template <class X> DEVICE void feed(const X& x) { EACH(k, D::U) values[k] = x[k]; }
  template <class X, class P> DEVICE void feed(const X& x, const P& at) { EACH(k, D::U) values[k] = x[k], positions[k] = at[k]; }
};

// The place of a result. The thread that is given it is the only one.
template <int RANK> struct Result : Point<RANK> {
  static constexpr bool live = true, leader = true;
};

template <class T, class DR, class DV, int RESULT_AXES, int VALUE_AXES, class Computing, class Using> struct Job {
  using Value = T;
  using Results = DR;
  static constexpr int N = DV::U;
  Grid& grid;
  const DomainWords<RESULT_AXES>& results;
  const DomainWords<VALUE_AXES>& values;
  const Computing& compute;
  const Using& use;

  // The values `first + k * step`. Those from `end` on are not live.
  DEVICE Fed<T, DV> pull(Index first, Index step, Index end) const {
    Fed<T, DV> batch;
    batch.width = step;
    batch.template seek<0>(values, first, end);
    return compute(batch);
  }

  template <class X> DEVICE void give(Index flat, X result) const {
    Result<DR::RANK> at;
    at.seek(results, flat);
    use(at, result);
  }
};

template <class T, class DR, class DV, int RESULT_AXES, int VALUE_AXES, class Computing, class Using>
DEVICE auto make_job(Grid& grid, const DomainWords<RESULT_AXES>& results, const DomainWords<VALUE_AXES>& values,
                     const Computing& compute, const Using& use) {
  return Job<T, DR, DV, RESULT_AXES, VALUE_AXES, Computing, Using>{grid, results, values, compute, use};
}

template <class Job> DEVICE void reshape(const Job& job) {
  const Index count = job.results.count, step = all_threads();
  ROLLED for (Index first = thread_in_grid(); first < count; first += Job::N * step) {
    const auto batch = job.pull(first, step, job.values.count);
    EACH(k, Job::N) if (first + k * step < count) job.give(first + k * step, batch.values[k]);
  }
}

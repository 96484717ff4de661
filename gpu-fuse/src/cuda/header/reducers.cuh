// ---- Reductions. ----
//
// A reducer is a template over the element type, named as in the compiler's `reducers!`. It takes at most
// `STATE_BYTES`. `Plain` makes one from an identity and an operation. Any other has these:
//
//   R()                 the reduction of nothing
//   add(live, x)        takes the live elements of a batch; a reducer of positions takes those as a third argument
//   result()
//   partial()           its state, as another reducer that also has:
//     merge(other)          takes another thread's state
//     merge_lanes<MASK>()   takes those of the warp lanes whose numbers differ from its own only in `MASK`
//
// There are two states because a thread may add any number of batches, so its sums keep their own rounding errors.
// Threads meet in a tree, which needs no such care. Nor does a short row, which adds to a partial state from the start.

// One value for every lane.
template <class T> struct Splat {
  T value;
  DEVICE T operator[](int) const { return value; }
};
template <class T> DEVICE Splat<T> splat(T value) { return {value}; }

template <class R, class... X> DEVICE void push(R& reducer, X... values) {
  const bool live[1] = {true};
  reducer.add(live, splat(values)...);
}

// Folds `N` values pairwise, where `N` is a power of two.
template <class Rule, int N, class T> DEVICE T tree(const T* values) {
  if constexpr (N == 1) return values[0];
  else return Rule::of(tree<Rule, N / 2>(values), tree<Rule, N / 2>(values + N / 2));
}

// Folds the live lanes of `x`.
template <class Rule, class T, int N, class X> DEVICE T fold(const bool (&live)[N], const X& x) {
  T values[N];
  EACH(k, N) values[k] = live[k] ? T(x[k]) : Rule::template identity<T>();
  return tree<Rule, N>(values);
}

// Folds pairwise over the lanes of a warp that differ in `MASK`, neighbours first. The whole warp must call this.
template <class Rule, u32 MASK, class T> DEVICE T butterfly(const T& value) {
  if constexpr (MASK == 0) return value;
  else return butterfly<Rule, MASK & (MASK - 1)>(Rule::of(value, shuffle_across<MASK & -MASK>(value)));
}

struct Addition {
  template <class T> static DEVICE T identity() { return T(0); }
  template <class T> static DEVICE T of(T a, T b) { return add(a, b); }
};
struct Product {
  template <class T> static DEVICE T identity() { return T(1); }
  template <class T> static DEVICE T of(T a, T b) { return mul(a, b); }
};
struct Least {
  template <class T> static DEVICE T identity() { return highest<T>(); }
  template <class T> static DEVICE T of(T a, T b) { return minimum(a, b); }
  template <class T> static DEVICE bool beats(T a, T b) { return a < b; }
};
struct Greatest {
  template <class T> static DEVICE T identity() { return lowest<T>(); }
  template <class T> static DEVICE T of(T a, T b) { return maximum(a, b); }
  template <class T> static DEVICE bool beats(T a, T b) { return a > b; }
};
// The rule for whole states.
struct Merging {
  template <class R> static DEVICE R of(R a, const R& b) {
    a.merge(b);
    return a;
  }
};

// A reduction whose state is one value.
template <class T, class Rule> struct Plain {
  T value = Rule::template identity<T>();

  DEVICE void take(T x) { value = Rule::of(value, x); }
  DEVICE void scale(T factor) { value *= factor; }
  template <int N, class X> DEVICE void add(const bool (&live)[N], const X& x) { take(fold<Rule, T>(live, x)); }
  DEVICE Plain partial() const { return *this; }
  DEVICE void merge(const Plain& other) { take(other.value); }
  template <u32 MASK> DEVICE void merge_lanes() { value = butterfly<Rule, MASK>(value); }
  DEVICE T result() const { return value; }
};
template <class T> using PlainSum = Plain<T, Addition>;
template <class T> using Prod = Plain<T, Product>;
template <class T> using Min = Plain<T, Least>;
template <class T> using Max = Plain<T, Greatest>;

// What `a + b`, which is `sum`, lost to rounding. This is Knuth's two-sum.
template <class T> DEVICE T rounding_error(T a, T b, T sum) {
  const T taken = sum - a;
  return (a - (sum - taken)) + (b - taken);
}

// A batch is summed pairwise, and the running total keeps its own rounding errors.
template <class T> struct Sum {
  T high = 0, low = 0;

  DEVICE void take(T x) {
    const T sum = gf::add(high, x);
    if constexpr (IS_FLOAT<T>) low += rounding_error(high, x, sum);
    high = sum;
  }
  DEVICE void scale(T factor) { high *= factor, low *= factor; }
  template <int N, class X> DEVICE void add(const bool (&live)[N], const X& x) { take(fold<Addition, T>(live, x)); }
  DEVICE PlainSum<T> partial() const { return {result()}; }
  DEVICE T result() const {
    if constexpr (IS_FLOAT<T>) return is_finite(low) ? high + low : high;
    else return high;
  }
};

// The first NaN, or else the first extreme. Positions decide ties, so the order of merging does not matter.
template <class T, class Rule> struct Where {
  usize position = ~usize(0);
  T value = Rule::template identity<T>();

  DEVICE void offer(T x, usize at) {
    const bool ties = x == value || (x != x && value != value);
    if (ties ? at < position : x != x || Rule::beats(x, value)) value = x, position = at;
  }
  template <int N, class X, class P> DEVICE void add(const bool (&live)[N], const X& x, const P& at) {
    EACH(k, N) if (live[k]) offer(x[k], at[k]);
  }
  DEVICE Where partial() const { return *this; }
  DEVICE void merge(const Where& other) { offer(other.value, other.position); }
  template <u32 MASK> DEVICE void merge_lanes() {
    const T best = butterfly<Rule, MASK>(value);
    position = butterfly<Least, MASK>(value == best || value != value ? position : ~usize(0));
    value = best;
  }
  DEVICE usize result() const { return position == ~usize(0) ? 0 : position; }
};
template <class T> using ArgMin = Where<T, Least>;
template <class T> using ArgMax = Where<T, Greatest>;

// A sum of terms that are taken relative to the greatest level so far, so that none overflows.
template <class T, class Rule, class Total = Sum<T>> struct Scaled {
  T level = Rule::floor();
  Total sum;

  DEVICE void raise(T to) {
    if (to != level) sum.scale(Rule::term(level, to));
    level = to;
  }
  template <int N, class X> DEVICE void add(const bool (&live)[N], const X& x) {
    T terms[N];
    EACH(k, N) terms[k] = Rule::level(x[k]);
    raise(maximum(level, fold<Greatest, T>(live, terms)));
    EACH(k, N) terms[k] = Rule::term(x[k], level);
    sum.add(live, terms);
  }
  DEVICE Scaled<T, Rule, PlainSum<T>> partial() const { return {level, sum.partial()}; }
  DEVICE void merge(Scaled other) {
    // One of the two is at the new level already, so one term is computed.
    const bool is_higher = other.level > level || other.level != other.level;
    Scaled lower = is_higher ? *this : other;
    if (is_higher) *this = other;
    lower.raise(level);
    sum.merge(lower.sum);
  }
  template <u32 MASK> DEVICE void merge_lanes() {
    raise(butterfly<Greatest, MASK>(level));
    sum.template merge_lanes<MASK>();
  }
  DEVICE T result() const { return Rule::result(sum.result(), level); }
};

template <class T> struct Exponentials {
  static DEVICE T floor() { return lowest<T>(); }
  static DEVICE T level(T x) { return x; }
  // The greatest term is 1, so the sum does not notice that a small one is less exact than `exp` would make it. This
  // takes two instructions for the eight of `exp`, and errs as if the difference had been rounded once more.
  static DEVICE T term(T x, T level) {
    const T difference = x - (level == lowest<T>() ? T(0) : level);
    if constexpr (SAME<T, f32>) return exp2_flushing(difference * 1.44269504f);
    else return exp(difference);
  }
  static DEVICE T result(T sum, T level) { return is_finite(level) ? sum : not_a_number<T>(); }
};

// Levels are powers of two, so scaling is exact, and each has a normal reciprocal.
template <class T> struct Squares {
  using Bits = If<SAME<T, f32>, u32, u64>;
  static constexpr Bits LEAST = Bits(1) << (SAME<T, f32> ? 23 : 52), MASK = (~Bits(0) >> 1) & ~(LEAST - 1);

  static DEVICE T floor() { return bit_cast<T>(Bits(LEAST)); }
  static DEVICE T level(T x) { return bit_cast<T>(min<Bits>(bit_cast<Bits>(x) & MASK, MASK - 2 * LEAST)); }
  static DEVICE T term(T x, T level) {
    const T scaled = x * bit_cast<T>(MASK - LEAST - bit_cast<Bits>(level));
    return scaled * scaled;
  }
  static DEVICE T result(T sum, T level) { return sqrt(sum) * level; }
};
template <class T> using SumExp = Scaled<T, Exponentials<T>>;
template <class T> using Norm = Scaled<T, Squares<T>>;

// The sum of squared deviations. The mean is kept as an element plus an offset, so no difference cancels.
template <class T, class Total = Sum<T>> struct Deviation {
  T count = 0, pivot = 0, offset = 0;
  Total squares;

  // If any lane is live, the first is.
  template <int N, class X> DEVICE void add(const bool (&live)[N], const X& x) {
    Deviation<T, PlainSum<T>> batch;
    T terms[N];
    batch.count = T(fold<Addition, u32>(live, splat(1u)));
    batch.pivot = x[0];
    EACH(k, N) terms[k] = x[k] - batch.pivot;
    batch.offset = fold<Addition, T>(live, terms) / batch.count;
    EACH(k, N) terms[k] = (terms[k] - batch.offset) * (terms[k] - batch.offset);
    batch.squares.value = fold<Addition, T>(live, terms);
    merge(batch);
  }
  DEVICE Deviation<T, PlainSum<T>> partial() const { return {count, pivot, offset, squares.partial()}; }
  // Chan's formula.
  DEVICE void merge(const Deviation<T, PlainSum<T>>& other) {
    if (other.count == 0) return;
    if (count == 0) {
      *this = {other.count, other.pivot, other.offset, {other.squares.value}};
      return;
    }
    const T gap = (other.pivot - pivot) + (other.offset - offset), share = other.count / (count + other.count);
    squares.take(other.squares.value + gap * share * gap * count);
    offset += gap * share;
    count += other.count;
  }
  // The lanes agree on a pivot, then on the mean, and then each adds how far its own mean is from that.
  template <u32 MASK> DEVICE void merge_lanes() {
    const T all = butterfly<Addition, MASK>(count), common = butterfly<Greatest, MASK>(count == 0 ? lowest<T>() : pivot);
    const T own = count == 0 ? T(0) : (pivot - common) + offset;
    offset = butterfly<Addition, MASK>(own * (count / max(all, T(1))));
    const T gap = own - offset;
    squares.take(count == 0 ? T(0) : gap * count * gap);
    squares.template merge_lanes<MASK>();
    count = all, pivot = common;
  }
  DEVICE T result() const { return squares.result(); }
};

// The partial states of several reductions, as one. The kernel joins them into a balanced tree, so that templates
// nest only as deep as the logarithm of their number.
template <class A, class B> struct Both {
  A first;
  B second;

  DEVICE void merge(const Both& other) { first.merge(other.first), second.merge(other.second); }
  template <u32 MASK> DEVICE void merge_lanes() {
    first.template merge_lanes<MASK>(), second.template merge_lanes<MASK>();
  }
};
template <class A, class B> DEVICE Both<A, B> join(const A& first, const B& second) { return {first, second}; }

// How many reductions a state is for.
template <class R> constexpr u32 FOLDS = 1;
template <class A, class B> constexpr u32 FOLDS<Both<A, B>> = FOLDS<A> + FOLDS<B>;

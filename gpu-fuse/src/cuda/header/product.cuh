// ---- Matrix products. ----
//
// A block takes a *tile* of the results, and each of its threads has a few rows and columns of that in registers. The
// factors pass through shared memory some terms at a time, and the next terms are loaded while those are multiplied.
// Matrices that would fill little of a tile go without: each thread takes one result.
//
// If that leaves threads idle, the terms are cut into *parts*. Each part's sums go to the workspace, and are added up
// in order after a barrier.

template <class T> DEVICE T multiply_add(T a, T b, T sum) {
  if constexpr (IS_FLOAT<T>) return mul_add(a, b, sum);
  else return add(mul(a, b), sum);
}

// The `LINES` rows of the left factor that a tile needs, or columns of the right one, `TERMS` terms at a time.
template <class E, u32 LINES, u32 TERMS> struct Panel {
  using T = Compute<E>;
  // In shared memory a term's lines are neighbours. They are padded, so that a line meets many banks.
  static constexpr u32 PITCH = LINES + (sizeof(T) == 8 ? 2 : 4), SIZE = PITCH * TERMS, LOADS = (LINES * TERMS + BLOCK - 1) / BLOCK;
  // The thread's first element, and the steps to its next: in the panel, and in memory.
  u32 line, term, line_step, term_step;
  const E* next;
  i64 gap, advance;
  u32 lines;
  T loaded[LOADS];

  // Neighbouring threads load neighbouring elements, whichever way those lie.
  DEVICE Panel(const E* first, i64 line_stride, i64 term_stride, Index left) : lines(min<Index>(left, LINES)) {
    const bool is_along = abs(term_stride) <= abs(line_stride);
    line = is_along ? threadIdx.x / TERMS : threadIdx.x % LINES, term = is_along ? threadIdx.x % TERMS : threadIdx.x / LINES;
    line_step = is_along ? BLOCK / TERMS : 0, term_step = is_along ? 0 : BLOCK / LINES;
    next = first + line * line_stride + term * term_stride;
    gap = line_step * line_stride + term_step * term_stride, advance = TERMS * term_stride;
  }

  // Loads the next terms, of which `left` are wanted. The others are zeros.
  DEVICE void load(Index left) {
    const u32 terms = min<Index>(left, TERMS);
    EACH(k, LOADS) loaded[k] = line + k * line_step < lines && term + k * term_step < terms ? widen(next[k * gap]) : T(0);
    next += advance;
  }

  DEVICE void publish(T* panel) const {
    if (LINES * TERMS < BLOCK && threadIdx.x >= LINES * TERMS) return;
    EACH(k, LOADS) panel[(term + k * term_step) * PITCH + line + k * line_step] = loaded[k];
  }
};

// The strides of `a` and `b` are those along the results' axes, innermost first, and then that along the terms.
template <class Job, class A, class B, int SLOTS_A, int SLOTS_B> struct MatrixProduct {
  using T = typename Job::Value;
  static constexpr int RANK = Job::Results::RANK;
  const Job& job;
  T* const partials;
  const u64 room;
  const Access<A*, SLOTS_A> a;
  const Access<B*, SLOTS_B> b;
  const Index terms, count = job.results.count;

  // How many parts keep `wanted` times as many threads busy, if each part has `fewest` terms.
  DEVICE Index parts_for(Index wanted, Index fewest) const { return max<u64>(min<u64>(min(wanted, terms / fewest), room / count), 1); }

  DEVICE Index singly() const {
    const Index parts = parts_for(all_threads() / count, 16);
    ROLLED for (Index task = thread_in_grid(); task < count * parts; task += all_threads()) {
      Result<RANK> at;
      at.seek(job.results, parts == 1 ? task : task % count);
      // Parts take turns term by term, so that threads read neighbouring rows.
      const Index part = parts == 1 ? 0 : task / count;
      const A* left = a.template at<0>(at).template by<RANK>(part).base;
      const B* right = b.template at<0>(at).template by<RANK>(part).base;
      T sum = 0;
      _Pragma("unroll 4") for (Index term = part; term < terms; term += parts) {
        sum = multiply_add(widen(*left), widen(*right), sum);
        left += parts * a.stride[RANK], right += parts * b.stride[RANK];
      }
      if (parts == 1) job.use(at, sum);
      else partials[task] = sum;
    }
    return parts;
  }

  // A thread has 4 neighbouring rows, and `GROUPS` groups of 4 neighbouring columns.
  template <int GROUPS> DEVICE Index in_tiles() const {
    constexpr u32 ROWS = BLOCK / 4, COLUMNS = 64 * GROUPS, FITTING = 32 * BLOCK / ((ROWS + COLUMNS) * (sizeof(T) == 8 ? 8 : 4));
    constexpr u32 TERMS = FITTING >= 16 ? 16 : FITTING >= 8 ? 8 : FITTING >= 4 ? 4 : 2;
    using Left = Panel<A, ROWS, TERMS>;
    using Right = Panel<B, COLUMNS, TERMS>;
    T* const of_a = shared_buffer<T, Left::SIZE + Right::SIZE>();
    T* const of_b = of_a + Left::SIZE;
    const Index columns = job.results.extent[0], rows = job.results.extent[1];
    const Index across = div_ceil<Index>(columns, COLUMNS), down = div_ceil<Index>(rows, ROWS), tiles = count / (rows * columns) * across * down;
    const Index parts = parts_for(gridDim.x / tiles, sizeof(T) == 8 ? 1024 : 256), each = div_ceil<Index>(terms, parts * TERMS) * TERMS;
    const u32 row = threadIdx.x / 16 * 4, column = threadIdx.x % 16 * 4;

    ROLLED for (Index task = blockIdx.x; task < tiles * parts; task += gridDim.x) {
      const Index tile = task % tiles, matrix = tile / (across * down), first = min(task / tiles * each, terms);
      Result<RANK> corner;
      corner.index[0] = tile % across * COLUMNS, corner.index[1] = tile / across % down * ROWS;
      corner.template seek<2>(job.results, matrix);
      Left left(a.template at<0>(corner).template by<RANK>(first).base, a.stride[1], a.stride[RANK], rows - corner.index[1]);
      Right right(b.template at<0>(corner).template by<RANK>(first).base, b.stride[0], b.stride[RANK], columns - corner.index[0]);
      T sums[4][4 * GROUPS] = {};
      Index to_go = min(each, terms - first);
      left.load(to_go), right.load(to_go);
      ROLLED while (to_go != 0) {
        left.publish(of_a), right.publish(of_b);
        __syncthreads();
        to_go -= min<Index>(to_go, TERMS);
        left.load(to_go), right.load(to_go);
        EACH(term, TERMS) {
          T x[4], y[4 * GROUPS];
          read_four(x, of_a + term * Left::PITCH + row);
          EACH(group, GROUPS) read_four(y + 4 * group, of_b + term * Right::PITCH + 64 * group + column);
          EACH(i, 4) EACH(j, 4 * GROUPS) sums[i][j] = multiply_add(x[i], y[j], sums[i][j]);
        }
        __syncthreads();
      }
      // The rows move up in turn, so that the code that uses a result is not there for each.
      ROLLED for (Index i = corner.index[1] + row; i < min(corner.index[1] + row + 4, rows); ++i) {
        EACH(j, 4 * GROUPS) {
          Result<RANK> at = corner;
          at.index[0] += j / 4 * 64 + column + j % 4, at.index[1] = i;
          if (at.index[0] < columns && parts == 1) job.use(at, sums[0][j]);
          else if (at.index[0] < columns) partials[task / tiles * count + (matrix * rows + i) * columns + at.index[0]] = sums[0][j];
          EACH(below, 3) sums[below][j] = sums[below + 1][j];
        }
      }
    }
    return parts;
  }

  // A result with many parts has a warp to add them up.
  DEVICE void add_up(Index parts) const {
    const u32 lanes = parts >= 64 ? 32 : 1;
    ROLLED for (Index flat = thread_in_grid() / lanes; flat < count; flat += all_threads() / lanes) {
      Sum<T> sum;
      _Pragma("unroll 4") for (Index part = threadIdx.x % lanes; part < parts; part += lanes) sum.take(partials[part * count + flat]);
      const T total = lanes == 1 ? sum.result() : butterfly<Addition, 31>(sum.result());
      if (threadIdx.x % lanes == 0) job.give(flat, total);
    }
  }

 private:
  static DEVICE void read_four(T* values, const T* from) {
    constexpr int WIDTH = sizeof(T) == 8 ? 2 : 4;
    EACH(k, 4 / WIDTH) unpack<T, WIDTH>(values + k * WIDTH, Pack<T, WIDTH>(reinterpret_cast<const Pack<T, WIDTH>*>(from)[k]));
  }
};

template <class Job, class A, class B, int SLOTS_A, int SLOTS_B>
DEVICE void multiply(const Job& job, Access<u8*, 1> workspace, Access<A*, SLOTS_A> a, Access<B*, SLOTS_B> b, Index terms) {
  using T = typename Job::Value;
  if (job.results.count == 0) return;
  const MatrixProduct<Job, A, B, SLOTS_A, SLOTS_B> product = {job, reinterpret_cast<T*>(workspace.base), workspace.stride[0] / sizeof(T), a, b, terms};
  // The host has chosen how many columns a thread has.
  constexpr int COLUMNS = Job::Results::U;
  Index parts;
  if constexpr (COLUMNS == 1) parts = product.singly();
  else parts = product.template in_tiles<COLUMNS == 8 && BLOCK >= 128 ? 2 : 1>();
  if (parts == 1) return;
  job.grid.barrier();
  product.add_up(parts);
}

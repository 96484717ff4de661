// ---- Division of a batch by one value, with the same bits as `/`. ----
//
// A product by the rounded reciprocal, corrected once by its exact remainder, is the correctly rounded quotient
// (Brisebarre, Muller and Raina, 2004), unless a step leaves the normal range. That is three instructions for each
// element and one branch for the batch, where `/` has ten instructions and a branch for each element.

template <class T> struct Divisor {
  // Above `SMALL`, a value is normal. Above `EXACT`, a dividend has a remainder that does not underflow.
  static constexpr T SMALL = SAME<T, f32> ? 0x1p-124 : 0x1p-1020, EXACT = SAME<T, f32> ? 0x1p-100 : 0x1p-960;
  const T value, reciprocal;
  // The least magnitude of a quotient that can be trusted. It is NaN if none can.
  const T least;

  DEVICE Divisor(T value)
      : value(value),
        reciprocal(T(1) / value),
        least(max(SMALL, EXACT * abs(reciprocal)) + (min(abs(value), abs(reciprocal)) >= SMALL ? T(0) : not_a_number<T>())) {}

  template <int N> DEVICE void divide(T (&quotients)[N], const T (&dividends)[N]) const {
    EACH(k, N) {
      const T estimate = dividends[k] * reciprocal;
      quotients[k] = mul_add(mul_add(-value, estimate, dividends[k]), reciprocal, estimate);
    }
    // An estimate that overflows leaves NaN, which fails this test too.
    if (!all_at_least(quotients, least)) EACH(k, N) quotients[k] = slowly(dividends[k]);
  }

 private:
  // Zeros are common, as in a masked softmax, and the GPU's own division is slow for them.
  DEVICE T slowly(T dividend) const {
    if (dividend == 0 && least == least) return dividend * reciprocal;
    return opaque(dividend) / value;
  }

  template <int N> static DEVICE bool all_at_least(const T (&values)[N], T magnitude) {
    T smallest = abs(values[0]);
    EACH(k, N - 1) smallest = minimum(smallest, abs(values[k + 1]));
    return smallest >= magnitude;
  }
};

template <class T, int N> DEVICE void divide(T (&quotients)[N], const T (&dividends)[N], T divisor) {
  if constexpr (IS_FLOAT<T>) Divisor<T>(divisor).divide(quotients, dividends);
  else EACH(k, N) quotients[k] = div(dividends[k], divisor);
}

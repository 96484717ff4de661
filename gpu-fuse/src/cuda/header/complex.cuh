// ---- Complex numbers. The compiler turns nearly all their arithmetic into that of their parts. ----

template <class T> struct alignas(2 * sizeof(T)) Complex {
  T re, im;

  Complex() = default;
  DEVICE Complex(T re, T im = 0) : re(re), im(im) {}
  // These are for kernels that take any type.
  DEVICE bool operator==(Complex other) const { return re == other.re && im == other.im; }
  DEVICE bool operator!=(Complex other) const { return !(*this == other); }
};
template <class T> using Pair = Complex<T>;

template <class T> DEVICE Pair<T> complex(T re, T im) { return {re, im}; }
template <class T> DEVICE T real_part(Pair<T> z) { return z.re; }
template <class T> DEVICE T imaginary_part(Pair<T> z) { return z.im; }
template <class T> DEVICE Pair<T> mul(Pair<T> x, Pair<T> y) {
  return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

// Squares and multiplies in the same order as the CPU, so that the bits agree.
template <class T> DEVICE Pair<T> complex_pow(Pair<T> z, u32 exponent) {
  Pair<T> power(1);
  for (bool is_first = true; exponent != 0; exponent >>= 1, z = mul(z, z)) {
    if (exponent & 1) power = is_first ? z : mul(power, z), is_first = false;
  }
  return power;
}

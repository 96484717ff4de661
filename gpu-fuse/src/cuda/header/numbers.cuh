// ---- The language's scalar operations. They mean what they mean in Rust, and none is undefined anywhere. ----

template <class A, class B> constexpr bool SAME = false;
template <class A> constexpr bool SAME<A, A> = true;
template <bool WHICH, class A, class B> struct Either { using Type = A; };
template <class A, class B> struct Either<false, A, B> { using Type = B; };
template <bool WHICH, class A, class B> using If = typename Either<WHICH, A, B>::Type;

template <class T> constexpr bool IS_FLOAT = SAME<T, f32> || SAME<T, f64>;
template <class T> constexpr bool IS_HALF = SAME<T, f16> || SAME<T, bf16>;
template <class T> constexpr bool IS_SIGNED = SAME<T, i8> || SAME<T, i16> || SAME<T, i32> || SAME<T, i64>;
template <class T> using Compute = If<IS_HALF<T>, f32, T>;
// Integers wrap, which C++ promises only of unsigned ones.
template <class T> using Wrapping = If<IS_FLOAT<T>, T, If<sizeof(T) == 8, u64, u32>>;

template <class T> DEVICE T highest() {
  if constexpr (IS_FLOAT<T>) return bit_cast<f32>(0x7f800000u);
  else return T(~u64(0) >> (64 - 8 * sizeof(T) + IS_SIGNED<T>));
}

template <class T> DEVICE T lowest() {
  if constexpr (IS_FLOAT<T>) return -highest<T>();
  else return IS_SIGNED<T> ? T(~Wrapping<T>(highest<T>())) : T(0);
}

template <class T> DEVICE T not_a_number() { return bit_cast<f32>(0x7fc00000u); }
template <class T> DEVICE T literal(f32 single, f64 twice) { return SAME<T, f32> ? T(single) : T(twice); }

template <class To, class From> DEVICE To cast(From x) {
  if constexpr (IS_FLOAT<From> && !IS_FLOAT<To>) {
    return x != x ? To(0) : x <= From(lowest<To>()) ? lowest<To>() : x >= From(highest<To>()) ? highest<To>() : To(x);
  } else {
    return To(x);
  }
}

template <class T> DEVICE Compute<T> widen(T x) {
  if constexpr (SAME<T, f16>) return f16_to_f32(x.bits);
  else if constexpr (SAME<T, bf16>) return bf16_to_f32(x.bits);
  else return x;
}

template <class T> DEVICE T narrow(Compute<T> x) {
  if constexpr (SAME<T, f16>) return {f32_to_f16(x)};
  else if constexpr (SAME<T, bf16>) return {f32_to_bf16(x)};
  else return x;
}

// Rounds to odd, so that a second rounding, to a half type, gives what a single one would have.
template <class From> DEVICE f32 to_odd(From x) {
  const f32 nearest = f32(x);
  if (x != x) return nearest;
  // The largest integers round to a power of two that their type does not hold.
  const bool overflows = !IS_FLOAT<From> && nearest >= f32(highest<From>()) && sizeof(From) >= 4;
  const From back = cast<From>(nearest);
  const bool is_too_far = overflows || (x > 0 ? back > x : back < x);
  return bit_cast<f32>((bit_cast<u32>(nearest) - is_too_far) | (overflows || back != x));
}

template <class To, class From> DEVICE Compute<To> convert(From x) {
  if constexpr (!IS_HALF<To>) return cast<To>(x);
  else if constexpr (SAME<From, f32> || sizeof(From) <= 2) return widen(narrow<To>(x));
  else return widen(narrow<To>(to_odd(x)));
}

#define UNARY(name, library)                          \
  DEVICE f32 name(f32 x) { return ::library##f(x); } \
  DEVICE f64 name(f64 x) { return ::library(x); }
#define BINARY(name, library)                                   \
  DEVICE f32 name(f32 x, f32 y) { return ::library##f(x, y); } \
  DEVICE f64 name(f64 x, f64 y) { return ::library(x, y); }

UNARY(abs, fabs) UNARY(floor, floor) UNARY(ceil, ceil) UNARY(round, round) UNARY(round_ties_even, rint)
UNARY(trunc, trunc) UNARY(sqrt, sqrt) UNARY(cbrt, cbrt) UNARY(exp, exp) UNARY(exp2, exp2) UNARY(exp_m1, expm1)
UNARY(ln, log) UNARY(log2, log2) UNARY(log10, log10) UNARY(ln_1p, log1p) UNARY(sin, sin) UNARY(cos, cos)
UNARY(tan, tan) UNARY(asin, asin) UNARY(acos, acos) UNARY(atan, atan) UNARY(sinh, sinh) UNARY(cosh, cosh)
UNARY(tanh, tanh) UNARY(asinh, asinh) UNARY(acosh, acosh) UNARY(atanh, atanh) UNARY(erf, erf) UNARY(erfc, erfc)
UNARY(rsqrt, rsqrt)
BINARY(copysign, copysign) BINARY(powf, pow) BINARY(hypot, hypot) BINARY(atan2, atan2) BINARY(rem, fmod)
BINARY(min, fmin) BINARY(max, fmax)

DEVICE f32 mul_add(f32 x, f32 y, f32 z) { return ::fmaf(x, y, z); }
DEVICE f64 mul_add(f64 x, f64 y, f64 z) { return ::fma(x, y, z); }

template <class T> DEVICE T add(T x, T y) { return T(Wrapping<T>(x) + Wrapping<T>(y)); }
template <class T> DEVICE T sub(T x, T y) { return T(Wrapping<T>(x) - Wrapping<T>(y)); }
template <class T> DEVICE T mul(T x, T y) { return T(Wrapping<T>(x) * Wrapping<T>(y)); }
template <class T> DEVICE T neg(T x) { return T(-Wrapping<T>(x)); }
template <class T> DEVICE T abs(T x) { return IS_SIGNED<T> && i64(x) < 0 ? neg(x) : x; }
template <class T> DEVICE T min(T x, T y) { return y < x ? y : x; }
template <class T> DEVICE T max(T x, T y) { return y > x ? y : x; }
template <class T> DEVICE T minimum(T x, T y) { return y < x || y != y ? y : x; }
template <class T> DEVICE T maximum(T x, T y) { return y > x || y != y ? y : x; }
template <class T> DEVICE T clamp(T x, T low, T high) { return (x < low ? low : x) > high ? high : x < low ? low : x; }
template <class T> DEVICE T fract(T x) { return x - trunc(x); }
template <class T> DEVICE T recip(T x) { return T(1) / x; }
template <class T> DEVICE bool is_nan(T x) { return x != x; }
template <class T> DEVICE bool is_finite(T x) { return abs(x) < highest<T>(); }
template <class T> DEVICE bool is_infinite(T x) { return abs(x) == highest<T>(); }
template <class T> DEVICE bool is_integer_zero(T x) { return !IS_FLOAT<T> && x == T(0); }
template <class T> DEVICE T at_most(T x, T capacity) { return min(x, capacity); }
template <class T> DEVICE T wrap(T x, T extent) { return x < extent ? x : sub(x, extent); }

template <class T> DEVICE T bit_and(T x, T y) { return T(x & y); }
template <class T> DEVICE T bit_or(T x, T y) { return T(x | y); }
template <class T> DEVICE T bit_xor(T x, T y) { return T(x ^ y); }
template <class T> DEVICE T bit_not(T x) { return T(x ^ T(~Wrapping<T>(0))); }
template <class T> DEVICE T shl(T x, u32 count) { return T(Wrapping<T>(x) << (count & (8 * sizeof(T) - 1))); }
template <class T> DEVICE T shr(T x, u32 count) { return T(x >> (count & (8 * sizeof(T) - 1))); }

// The bits of `x`, with zeros above them; and what undoes that.
template <class T> DEVICE u64 to_word(T x) {
  if constexpr (IS_FLOAT<T>) return bit_cast<If<sizeof(T) == 8, u64, u32>>(x);
  else return u64(x) & ~u64(0) >> (64 - 8 * sizeof(T));
}
template <class T> DEVICE Compute<T> of_word(u64 word) {
  if constexpr (IS_FLOAT<Compute<T>>) return bit_cast<Compute<T>>(If<sizeof(T) == 8, u64, u32>(word));
  else return T(word);
}
template <class T> DEVICE Compute<T> table_entry(usize table, usize position) {
  return of_word<T>(reinterpret_cast<const u64*>(table)[position]);
}

template <class T> DEVICE T rotate_left(T x, u32 count) {
  constexpr u32 LAST = 8 * sizeof(T) - 1;
  const Wrapping<T> bits = to_word(x);
  return T(bits << (count & LAST) | bits >> (-count & LAST));
}
template <class T> DEVICE T rotate_right(T x, u32 count) { return rotate_left(x, -count); }
template <class T> DEVICE u32 count_ones(T x) { return sizeof(T) == 8 ? __popcll(x) : __popc(to_word(x)); }
template <class T> DEVICE u32 leading_zeros(T x) {
  return sizeof(T) == 8 ? __clzll(x) : __clz(to_word(x)) - (32 - 8 * sizeof(T));
}
template <class T> DEVICE u32 trailing_zeros(T x) { return count_ones(T(~x & (Wrapping<T>(x) - 1))); }

template <class T> DEVICE T div(T x, T y) {
  if constexpr (IS_FLOAT<T>) return x / y;
  else return y == T(0) ? T(0) : IS_SIGNED<T> && y == T(-1) ? neg(x) : T(x / y);
}

template <class T> DEVICE T rem(T x, T y) { return y == T(0) || (IS_SIGNED<T> && y == T(-1)) ? T(0) : T(x % y); }

template <class T> DEVICE bool is_negative(T x) {
  if constexpr (IS_FLOAT<T> || IS_SIGNED<T>) return x < T(0);
  else return false;
}

template <class T> DEVICE T rem_euclid(T x, T y) { return is_negative(rem(x, y)) ? add(rem(x, y), abs(y)) : rem(x, y); }

template <class T> DEVICE T div_euclid(T x, T y) {
  T quotient = div(x, y);
  if constexpr (IS_FLOAT<T>) quotient = trunc(quotient);
  return !is_negative(rem(x, y)) ? quotient : y > T(0) ? sub(quotient, T(1)) : add(quotient, T(1));
}

template <class T> DEVICE T signum(T x) {
  if constexpr (IS_FLOAT<T>) return x != x ? x : copysign(T(1), x);
  else return T(int(x > T(0)) - int(is_negative(x)));
}

// The exponential of minus the magnitude cannot overflow, so the smallest results keep their precision.
template <class T> DEVICE T sigmoid(T x) {
  const T small = exp(-abs(x));
  return (x < 0 ? small : T(1)) / (T(1) + small);
}

// Squares and multiplies in the same order as the CPU, so that the bits agree.
template <class T> DEVICE T pow(T x, u32 exponent) {
  T result = 1;
  for (; exponent != 0; exponent >>= 1, x = mul(x, x)) {
    if (exponent & 1) result = mul(result, x);
  }
  return result;
}

template <class T> DEVICE T powi(T x, i32 n) { return n < 0 ? recip(pow(x, u32(abs(n)))) : pow(x, u32(n)); }


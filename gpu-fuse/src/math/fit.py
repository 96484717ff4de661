"""Fits the polynomials of `kernels.rs`. Needs mpmath.

python fit.py | rustfmt > coefficients.rs
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp

mp.mp.dps = 90
Function = Callable[[mp.mpf], mp.mpf]


@dataclass
class Fit:
    """A polynomial `p` that minimises the largest `weight * |p - target|` on `[low, high]`."""

    name: str
    meaning: str
    degree: int
    low: mp.mpf
    high: mp.mpf
    target: Function
    weight: Function


def fits(single: bool) -> list[Fit]:
    """Each weight turns an error in the polynomial into the relative error of the final result."""

    def pick(for_single: float, for_double: float) -> int:
        return int(for_single if single else for_double)

    def in_square(f: Function) -> Function:
        return lambda z: f(mp.sqrt(z))

    def scaled_erfc(t: mp.mpf) -> mp.mpf:
        x = 2 * (1 + t) / (1 - t)
        return mp.erfc(x) * mp.exp(x * x) * (x + 0.5)

    half_ln2, eighth_turn = mp.log(2) * 0.5001, mp.pi / 4 * 1.02
    erfc_end = 10.25 if single else 27.5
    return [
        Fit("EXP", "`exp(r) = 1 + r + r² p(r)`", pick(4, 10), -half_ln2, half_ln2,
            lambda r: (mp.expm1(r) - r) / r**2, lambda r: abs(r * r / mp.expm1(r))),
        Fit("EXP2", "`2^r = 1 + r p(r)`", pick(5, 10), -0.5, 0.5,
            lambda r: (2**r - 1) / r, lambda r: abs(r) / 2**r),
        Fit("ROUGH_EXP2", "The same, with an error of two or three ulp", pick(4, 9), -0.5, 0.5,
            lambda r: (2**r - 1) / r, lambda r: abs(r) / 2**r),
        Fit("LN", "`2 atanh(s) = 2s + s³ p(s²)`", pick(2, 6), 0, 0.1716**2,
            in_square(lambda s: 2 * (mp.atanh(s) - s) / s**3), lambda z: z / 2),
        Fit("TANH", "`tanh(x) = x + x³ p(x²)`, up to 0.625", pick(4, 10), 0, 0.625**2,
            in_square(lambda x: (mp.tanh(x) - x) / x**3), in_square(lambda x: x**3 / mp.tanh(x))),
        Fit("SIN", "`sin(r) = r + r³ p(r²)`", pick(2, 5), 0, eighth_turn**2,
            in_square(lambda r: (mp.sin(r) - r) / r**3), in_square(lambda r: r**3 / mp.sin(r))),
        Fit("COS", "`cos(r) = 1 + r² p(r²)`", pick(3, 6), 0, eighth_turn**2,
            in_square(lambda r: (mp.cos(r) - 1) / r**2), in_square(lambda r: r**2 / mp.cos(r))),
        Fit("ERF", "`erf(x) = x + x p(x²)`, up to 0.875", pick(5, 11), 0, 0.875**2,
            in_square(lambda x: mp.erf(x) / x - 1), in_square(lambda x: x / mp.erf(x))),
        Fit("ERF_TAIL", "`erfc(0.875 + u) = 2^p(u)`, until `erf` rounds to 1", pick(6, 17), 0, pick(4, 6) - 0.875,
            lambda u: mp.log(mp.erfc(0.875 + u), 2), lambda u: mp.erfc(0.875 + u) * mp.log(2) + 10.0 ** -pick(6, 15)),
        Fit("ERFC", "`erfc(x) = exp(-x²) p(t) / (x + 0.5)`, where `t = (x - 2) / (x + 2)`", pick(10, 24),
            -1, (erfc_end - 2) / (erfc_end + 2), scaled_erfc, lambda t: 1 / scaled_erfc(t)),
    ]  # fmt: skip


def shortest(value: mp.mpf, single: bool) -> tuple[float, str]:
    """The nearest float, and the shortest literal for it."""

    def narrow(x: float) -> float:
        return float(struct.unpack("f", struct.pack("f", x))[0]) if single else x

    nearest = narrow(float(value))
    literals = (f"{nearest:.{digits}e}" for digits in range(17))
    return nearest, next(text for text in literals if narrow(float(text)) == nearest)


def solve(fit: Fit, single: bool) -> tuple[list[str], float]:
    """Lawson's reweighted least squares. Coefficients are rounded in turn, so later ones absorb the rounding."""
    count, size = 240, fit.degree + 1
    xs = [fit.low + (fit.high - fit.low) * (1 + mp.cospi(mp.mpf(k + 0.5) / count)) / 2 for k in range(count)]
    ys, weights = [fit.target(x) for x in xs], [fit.weight(x) for x in xs]
    powers = [[x**k for x in xs] for k in range(2 * size)]
    emphasis = [w * w for w in weights]

    def residuals(known: list[mp.mpf]) -> list[mp.mpf]:
        return [y - mp.fdot(known, (row[i] for row in powers)) for i, y in enumerate(ys)]

    def errors(known: list[mp.mpf]) -> list[mp.mpf]:
        return [abs(w * r) for w, r in zip(weights, residuals(known), strict=True)]

    def complete(known: list[mp.mpf]) -> list[mp.mpf]:
        free = range(len(known), size)
        moments = [mp.fdot(emphasis, row) for row in powers]
        rest = [e * r for e, r in zip(emphasis, residuals(known), strict=True)]
        normal = mp.matrix([[moments[i + j] for j in free] for i in free])
        return list(mp.lu_solve(normal, [mp.fdot(rest, powers[i]) for i in free]))

    for _ in range(12):
        missed = errors(complete([]))
        worst = max(missed)
        emphasis = [e * (m / worst + 0.01) for e, m in zip(emphasis, missed, strict=True)]
    rounded: list[tuple[float, str]] = []
    for _ in range(size):
        rounded.append(shortest(complete([value for value, _ in rounded])[0], single))
    return [text for _, text in rounded], float(max(errors([value for value, _ in rounded])))


def main() -> None:
    print("//! Written by `fit.py`. Coefficients run from the constant term up.\n")
    print("#![allow(clippy::approx_constant)]\n")
    print("pub(super) trait Coefficients: Sized + 'static {")
    for fit in fits(True):
        print(f"/// {fit.meaning}.\nconst {fit.name}: &[Self];")
    print("}")
    for name, single in [("f32", True), ("f64", False)]:
        print(f"\n#[rustfmt::skip]\nimpl Coefficients for {name} {{")
        for fit in fits(single):
            literals, error = solve(fit, single)
            print(f"    // Relative error {error:.1e}.\n    const {fit.name}: &[Self] = &[")
            step = 7 if single else 4
            for start in range(0, len(literals), step):
                print(f"        {', '.join(literals[start : start + step])},")
            print("    ];")
        print("}")


if __name__ == "__main__":
    main()

"""Writes special.txt: the special functions at 60 digits, by mpmath.

Each line is a name, its arguments, and the true value. An inverse is checked
through the distribution: its line has the x at which that is the rounded p.
"""

import random
from collections.abc import Callable

import mpmath as mp

mp.mp.dps = 60
random.seed(1)
HALF = mp.mpf(1) / 2
Real = mp.mpf


def beta(a: Real, b: Real, x: Real) -> Real:
    """The regularised incomplete beta function, from its hypergeometric series."""
    series = mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**7, maxprec=10**5)
    return x**a * (1 - x) ** b / (a * mp.beta(a, b)) * series


def f_cdf(x: Real, n: Real, d: Real) -> Real:
    with mp.workdps(400):
        if n * x < d:
            return beta(n / 2, d / 2, n * x / (n * x + d))
        return 1 - beta(d / 2, n / 2, d / (n * x + d))


def f_sf(x: Real, n: Real, d: Real) -> Real:
    return f_cdf(1 / x, d, n)


def t_cdf(x: Real, n: Real) -> Real:
    tail = f_sf(x * x, Real(1), n) / 2 if n < 1e4 else t_tail(abs(x), n)
    return tail if x < 0 else 1 - tail


def t_tail(x: Real, n: Real) -> Real:
    return (1 - beta(HALF, n / 2, x * x / (x * x + n))) / 2


def chi2_cdf(x: Real, n: Real) -> Real:
    a = n / 2
    series = mp.hyp1f1(1, a + 1, x / 2, maxterms=10**7)
    return (x / 2) ** a * mp.exp(-x / 2) / mp.gamma(a + 1) * series


def chi2_sf(x: Real, n: Real) -> Real:
    with mp.workdps(400):
        return 1 - chi2_cdf(x, n)


def line(name: str, f: Callable[..., Real], *args: float) -> None:
    print(name, *args, mp.nstr(f(*map(Real, args)), 25))


def inverse(name: str, f: Callable[..., Real], x: float, *more: float) -> None:
    rest = [Real(m) for m in more]
    p = float(f(Real(x), *rest))
    if 1e-300 < p < 1 - 1e-9:
        near = (Real(x), Real(x) * (1 + Real(10) ** -12))
        root = mp.findroot(lambda y: f(y, *rest) / p - 1, near, tol=1e-60)
        print(name, p, *more, mp.nstr(root, 25))


def spread(low: float, high: float) -> float:
    return float(f"{10 ** random.uniform(low, high):.6g}")


for i in range(16):
    sign = (-1) ** i
    line("erf", mp.erf, sign * spread(-4, 0.8))
    line("erfc", mp.erfc, sign * spread(-1, 1.4))
    line("gamma", mp.gamma, sign * spread(-3, 2.2))
    line("lgamma", lambda x: mp.log(abs(mp.gamma(x))), sign * spread(-9, 3) * (1e20 if i % 4 == 0 else 1))
    line("asinh", mp.asinh, sign * spread(-8, 25))
    line("acosh", mp.acosh, 1 + spread(-12, 22))
    line("atanh", mp.atanh, sign * spread(-8, 0))
    z = sign * spread(-2, 1.55)
    line("normal_pdf", mp.npdf, z)
    line("normal_cdf", mp.ncdf, z)
    inverse("normal_inv", mp.ncdf, z)
for n in [0.5, 1, 2, 3, 7.3, 30, 31, 200, 5000, 1e6, 1e9]:
    for z in [-11, -2.1, -0.3, 0.002, 1.96, 5] + ([-1e9] if n < 10 else []):
        line("t_cdf", t_cdf, z, n)
        inverse("t_inv", t_cdf, z, n)
    for z in [-9, -1, 0.2, 2, 7] if n < 1e9 else []:
        x = float(f"{n * 2 ** (z * (4 / (n + 3)) ** 0.5):.9g}")
        line("chi2_cdf", chi2_cdf, x, n)
        line("chi2_sf", chi2_sf, x, n)
        inverse("chi2_inv", chi2_cdf, x, n)
        if n < 1e6:
            d, ratio = random.choice([1, 4, 12.5, 60, 900]), float(f"{x / n:.6g}")
            line("f_cdf", f_cdf, ratio, n, d)
            line("f_sf", f_sf, ratio, n, d)
            inverse("f_inv", f_cdf, ratio, n, d)

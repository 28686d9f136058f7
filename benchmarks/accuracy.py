"""The largest error of `approximate-math`, in ULP.

    python benchmarks/accuracy.py [STEP]

A function of one f32 gets every STEP-th f32. The others get as many seeded arguments. The exact
value is NumPy's in `longdouble`, which on x86 has 11 bits more than f64.
"""

import collections
import itertools
import sys

import numpy as np
import scipy.special

import workbench as wb

LIMITS = collections.defaultdict(lambda: 3, erfc=5)
OPS = {
    "exp": "exponential",
    "expm1": "exponential_minus_one",
    "log": "log",
    "log1p": "log_plus_one",
    "tanh": "tanh",
    "sin": "sine",
    "cos": "cosine",
    "power": "power",
    "arctan2": "atan2",
    "expit": "logistic",
    "erf": "erf",
    "erfc": "erfc",
}
CASES = [(name, "f32") for name in OPS] + [(name, "f64") for name in list(OPS)[:5]]


def exact_function(name):
    return getattr(np, name, None) or getattr(scipy.special, name)


def approximation(name, fma, element="f32"):
    type, names = f"tensor<?x{element}>", ["%x", "%y"][: exact_function(name).nin]
    module = wb.parse(f"""func.func @main({", ".join(f"{x}: {type}" for x in names)}) -> {type} {{
      %z = {"math" if "erf" in name else "stablehlo"}.{OPS[name]} {", ".join(names)} : {type}
      return %z : {type}
    }}""")
    steps = f"hlo-to-linalg, tile, approximate-math{{fma={str(fma).lower()}}}, vectorize"
    lowering = wb.lower(module, steps)
    assert any(r.op_name.startswith("math.") for r in lowering.stage("approximate-math").rewrites)
    return wb.compile(lowering.final)


def ulps(actual, name, *xs):
    """The distance from the exact value. A wrong NaN, infinity or sign is infinitely far."""
    with np.errstate(all="ignore"):
        wide = np.float64 if actual.dtype == np.float32 else np.longdouble
        exact = exact_function(name)(*(x.astype(wide) for x in xs))
        rounded = exact.astype(actual.dtype)
        gaps = np.spacing(np.minimum(np.abs(rounded), np.finfo(actual.dtype).max * 0.75))
        errors = np.abs(actual - exact) / gaps
    if name == "expit":  # Where exp(-x) overflows, it gives 0 for a subnormal number.
        errors[(actual == 0) & (exact < np.finfo(actual.dtype).tiny)] = 0
    errors[np.isnan(errors) | (np.signbit(actual) != np.signbit(rounded))] = np.inf
    errors[
        np.where(np.isnan(rounded), np.isnan(actual), np.isinf(rounded) & (actual == rounded))
    ] = 0
    return errors


def arguments(name, element, step):
    """Batches of them: the special values in every pairing, and then numbers of all sizes."""
    dtype, count = np.dtype(f"f{int(element[1:]) // 8}"), exact_function(name).nin
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    edges = [
        0,
        0.5,
        1,
        2,
        3,
        2**24,
        np.inf,
        np.nan,
        limits.smallest_subnormal,
        limits.tiny,
        limits.max,
    ]
    edges += [88.72, 88.73, 87.4, 103.9, 104.1, 709.78, 709.79, 745.1, 745.2, np.pi, np.pi / 2]
    edges += [16367173 * 2.0**72]  # The f32 that is nearest to a multiple of π/2.
    both_signs = np.array([*edges, *(-float(x) for x in edges)], dtype)
    yield [x.ravel() for x in np.meshgrid(*[both_signs] * count)]
    for start in range(0, 2**32, 2**16 * step):
        bits = np.arange(start, min(start + 2**16 * step, 2**32), step, np.uint32)
        if (element, count) == ("f32", 1):
            yield [bits.view(dtype)]
        else:
            yield list(
                np.frombuffer(rng.bytes(count * bits.size * dtype.itemsize), dtype).reshape(
                    count, -1
                )
            )
        sizes = 10 ** rng.uniform(-3, 3, (count, bits.size))
        yield list((rng.standard_normal(sizes.shape) * sizes).astype(dtype))


def largest_error(name, element, fma, step):
    kernel = approximation(name, fma, element)
    return max(ulps(kernel(*xs), name, *xs).max() for xs in arguments(name, element, step))


def main(step=1):
    are_all_met = True
    for (name, element), fma in itertools.product(CASES, (True, False)):
        largest = largest_error(name, element, fma, step)
        print(
            f"{name}, {element}, {'with' if fma else 'without'} fma: {largest:.2f} ULP", flush=True
        )
        are_all_met &= largest <= LIMITS[name]
    return are_all_met


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)

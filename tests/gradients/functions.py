"""JAX functions to differentiate: one for each rule and its options, generated ones, and models."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special

ROWS = np.array([2, 0, 2, 7, -9], np.int32)


def conv(x, k, numbers=("NHWC", "HWIO", "NHWC"), strides=(1, 1), padding="SAME", **options):
    return lax.conv_general_dilated(x, k, strides, padding, dimension_numbers=numbers, **options)


def pool(x, start, combine, *window, **options):
    return lax.reduce_window(x, start, combine, *window, **options)


def recurrent(xs, w, h):
    def step(h, x):
        h = jnp.tanh(h @ w + x)
        return h, h * x

    last, all_of_them = lax.scan(step, h, xs)
    return all_of_them + last


def nested(x, w):
    inner = lambda i, y: lax.fori_loop(0, 2, lambda j, z: jnp.sin(z * w) + i, y)  # noqa: E731
    return lax.fori_loop(1, 4, inner, x)


ON_ANY = "exp exp2 expm1 tanh sin cos tan sinh cosh arctan arcsinh abs negative square cbrt"
ON_ANY += " floor sign round ceil"
ON_FRACTIONS = "log log2 log1p sqrt arcsin arccos arctanh reciprocal"
BINARY = "add subtract multiply divide maximum minimum arctan2 fmod remainder hypot logaddexp"

# name: (function, the shape of each argument)
RULES = {
    **{name: (getattr(jnp, name), (3, 4)) for name in ON_ANY.split()},
    **{n: (lambda x, n=n: getattr(jnp, n)(jax.nn.sigmoid(x)), (5,)) for n in ON_FRACTIONS.split()},
    **{name: (getattr(jnp, name), (3, 4), (4,)) for name in BINARY.split()},
    **{n: (getattr(jax.nn, n), (3, 4)) for n in ("gelu", "silu", "elu", "softmax", "log_softmax")},
    "arccosh": (lambda x: jnp.arccosh(x * x + 1.5), (5,)),
    "rsqrt": (lambda x: lax.rsqrt(x * x + 1), (5,)),
    "power": (lambda x, y: (x * x + 0.5) ** y + x**3, (5,), (5,)),
    "erf": (lambda x: special.erf(x) + 3 * special.erfc(x), (5,)),
    "erfinv": (lambda x: special.erfinv(jnp.tanh(x) * 0.9), (5,)),
    "gamma": (lambda x: special.gammaln(x * x + 1) + special.digamma(x * x + 1), (5,)),
    "clamp": (lambda a, x, b: lax.clamp(a - 0.5, x, b + 0.5), (9,), (9,), (9,)),
    "where": (lambda x, y: jnp.where(x > y, x * y, -y), (9,), (9,)),
    "convert": (lambda x: (x.astype(jnp.float16) * 2).astype(x.dtype) + x.astype(int), (5,)),
    "barrier": (lambda x: lax.optimization_barrier((x, x * x))[1], (5,)),
    "checkpoint": (jax.checkpoint(lambda x: jnp.sin(jnp.sin(x))), (5,)),
    "broadcast": (lambda x: lax.broadcast_in_dim(x, (4, 2, 3, 5), (0, 2, 3)), (4, 1, 5)),
    "shapes": (lambda x: x.reshape(6, 2, 2).transpose(2, 0, 1)[:, ::-1], (2, 3, 4)),
    "concatenate": (lambda x, y: jnp.concatenate([x, y, x[:, :0], x], 1), (2, 3), (2, 1)),
    "slice": (lambda x: lax.slice(x, (1, 0), (6, 4), (2, 3)), (7, 5)),
    "pad": (lambda x, v: lax.pad(x, v, [(-1, 2, 1), (1, -2, 2)]), (3, 4), ()),
    "dynamic_slice": (lambda x: lax.dynamic_slice(x, (x.argmax(), 1), (2, 2)), (4, 4)),
    "update_slice": (lambda x, u: lax.dynamic_update_slice(x, u, (3, u.argmax())), (4, 4), (2, 2)),
    **{
        name: (lambda x, name=name: getattr(jnp, name)(x, (0, 2)), (3, 2, 5))
        for name in ("sum", "max", "min", "prod", "mean", "var")
    },
    "prod_with_a_zero": (lambda x: jnp.prod(x - x[0]), (5,)),
    "max_from": (lambda x: lax.reduce(x, 0.8, lax.max, (1,)), (6, 3)),
    "logsumexp": (lambda x: special.logsumexp(x, 1), (3, 4)),
    "variadic": (
        lambda x, y: sum(
            lax.reduce((x, y), (0.0, 1.0), lambda a, b: (a[0] + b[0], a[1] * b[1]), [1])
        ),
        *[(2, 5)] * 2,
    ),
    **{
        f"{name}{'_reversed' * back}": (lambda x, n=name, b=back: getattr(lax, n)(x, 1, b), (2, 7))
        for name in ("cumsum", "cumprod", "cummax", "cummin", "cumlogsumexp")
        for back in (False, True)
    },
    "sum_pool": (
        lambda x: pool(
            x,
            0.0,
            lax.add,
            (2, 3),
            (2, 1),
            [(1, 0), (2, 1)],
            base_dilation=(1, 2),
            window_dilation=(2, 1),
        ),
        (7, 5),
    ),
    "max_pool": (lambda x: pool(x, -np.inf, lax.max, (1, 3, 3), (1, 2, 2), "SAME"), (2, 7, 6)),
    "min_pool": (lambda x: pool(x, np.inf, lax.min, (2, 2), (1, 1), "VALID"), (4, 5)),
    "matmul": (jnp.matmul, (2, 3, 4), (4, 5)),
    "matvec": (jnp.dot, (3, 4), (4,)),
    "dot_general": (
        lambda x, y: lax.dot_general(x, y, (((3, 0), (1, 2)), ((2,), (3,)))),
        *((2, 3, 4, 5), (6, 5, 2, 4)),
    ),
    "conv": (conv, (2, 5, 6, 3), (3, 2, 3, 4)),
    "conv_strided": (
        lambda x, k: conv(x, k, ("NCHW", "OIHW", "CNWH"), (2, 3), [(2, -1), (0, 1)]),
        *((2, 3, 8, 9), (4, 3, 3, 2)),
    ),
    "conv_dilated": (
        lambda x, k: conv(
            x, k, strides=(2, 1), padding=[(1, 2)] * 2, lhs_dilation=(3, 2), rhs_dilation=(1, 2)
        ),
        *((1, 4, 4, 2), (2, 3, 2, 3)),
    ),
    "conv_groups": (lambda x, k: conv(x, k, feature_group_count=2), (2, 4, 4, 6), (2, 2, 3, 4)),
    "conv_depthwise": (lambda x, k: conv(x, k, feature_group_count=3), (2, 4, 4, 3), (3, 3, 1, 3)),
    "conv_batch_groups": (lambda x, k: conv(x, k, batch_group_count=2), (4, 4, 4, 3), (2, 2, 3, 6)),
    "take": (
        lambda x: x.at[ROWS].get(mode="clip") + x.at[ROWS].get(mode="fill", fill_value=1),
        (4, 3),
    ),
    "take_along": (lambda x: jnp.take_along_axis(x, x.argsort(1)[:, :2], 1), (4, 3)),
    "pairs": (lambda x: x[ROWS % 4, :, ROWS % 3], (4, 2, 3)),
    **{
        f"scatter_{name}": (lambda x, u, n=name: getattr(x.at[ROWS], n)(u), (4, 3), (5, 3))
        for name in ("add", "subtract", "set", "max", "min")
    },
    "scatter_multiply": (
        lambda x, u: x.at[ROWS[1:4]].multiply(u, unique_indices=True),
        *((4, 3), (3, 3)),
    ),
    "sort": (lambda x, y: sum(lax.sort((x, y), 0)), (5, 2), (5, 2)),
    "top_k": (lambda x: lax.top_k(x, 2)[0], (3, 5)),
    "cond": (lambda x, y: lax.cond(x[0] > 0, lambda: x * y, lambda: jnp.sin(y)), (3,), (3,)),
    "switch": (lambda x: lax.switch(x.argmax(), [jnp.sin, jnp.cos, lambda x: x * x], x), (3,)),
    "scan": (recurrent, (5, 3), (3, 3), (3,)),
    "scan_reversed": (
        lambda x: lax.scan(lambda c, r: (c * r, c), x[0], x, reverse=True)[1],
        (4, 2),
    ),
    "swap_in_loop": (
        lambda x, y: lax.fori_loop(0, 3, lambda i, s: (s[1], s[0] * y), (x, x * 0 + 1))[0],
        (2,),
        (2,),
    ),
    "nested_loops": (nested, (3,), (3,)),
    "no_trips": (lambda x: lax.fori_loop(0, 0, lambda i, y: y * y, x), (3,)),
    "unused": (lambda x, y: x * 2, (3,), (2,)),
}


def as_loss(function):
    """Each element of the result gets a weight of its own, so that none can stand for another."""

    def loss(*arguments):
        result = function(*arguments)
        return (result * np.cos(np.arange(result.size)).reshape(result.shape)).sum()

    return loss


def arguments_for(shapes, seed=0, dtype=np.float32):
    random = np.random.default_rng(seed)
    return [np.asarray(random.standard_normal(shape), dtype) for shape in shapes]


STEPS = [
    lambda x, y: jnp.tanh(x) * y,
    lambda x, y: x / (y * y + 1),
    lambda x, y: jnp.maximum(x, y),
    lambda x, y: jnp.where(x > 0, jnp.sin(y), x),
    lambda x, y: jnp.clip(x, -0.7, 0.6) + abs(y),
    lambda x, y: jax.nn.gelu(x) - jax.nn.sigmoid(y),
    lambda x, y: jnp.log1p(x * x) + jnp.sqrt(y * y + 1),
    lambda x, y: x - y.mean(0),
    lambda x, y: x * y.max(1, keepdims=True),
    lambda x, y: x + jnp.tanh(y).prod(0),
    lambda x, y: jax.nn.softmax(x, 0) * y,
    lambda x, y: (x - x.mean()) * lax.rsqrt(x.var(1, keepdims=True) + 1) + y,
    lambda x, y: jnp.tanh(x @ y.T) @ x / 2,
    lambda x, y: jnp.einsum("ij,ik,lk->lj", x, jnp.cos(y), y) / x.size,
    lambda x, y: jnp.cumsum(x, 1) / 2 + lax.cummax(y, 0),
    lambda x, y: jnp.roll(x, 1, 0) + y[::-1],
    lambda x, y: x.T.reshape(x.shape) - y,
    lambda x, y: jnp.pad(x, 1, mode="edge")[2:, :-2] * y,
    lambda x, y: jnp.concatenate([x, y], 1)[:, ::2],
    lambda x, y: x[np.arange(len(x)) // 2] + y,
    lambda x, y: x.at[np.arange(len(x)) // 2].add(y),
    lambda x, y: x.at[0].set(y[-1]),
    lambda x, y: jnp.sort(x, 1) + y,
    lambda x, y: pool(x, -np.inf, lax.max, (2, 2), (1, 1), "SAME") - y,
    lambda x, y: pool(x, 0.0, lax.add, (3, 1), (1, 1), "SAME") * y / 3,
    lambda x, y: conv(x[None, ..., None], jnp.tanh(y[:2, :3, None, None]))[0, ..., 0],
    lambda x, y: lax.scan(lambda h, r: (jnp.tanh(h + r),) * 2, y[0], x)[1],
    lambda x, y: lax.cond(x.sum() > 0, jnp.multiply, jnp.subtract, x, y),
]


def generated(seed):
    """A function of two matrices, whose values are each used any number of times; and its inputs."""
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 7, 2))
    plan = [
        (STEPS[random.integers(len(STEPS))], random.integers(n + 2))
        for n in range(random.integers(2, 7))
    ]

    def function(*values):
        values = list(values)
        for step, other in plan:
            values.append(step(values[-1], values[other]))
        return values[-1]

    return as_loss(function), arguments_for([shape] * 2, seed)


def _normalized(x, axes):
    return (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + 1e-5)


def transformer_block(x, qkv, out, up, down):
    q, k, v = (_normalized(x, -1) @ qkv / 4).reshape(len(x), 3, 2, -1).transpose(1, 2, 0, 3)
    scores = jnp.where(jnp.tri(len(x), dtype=bool), q @ k.swapaxes(1, 2) / 3, -jnp.inf)
    x = x + (jax.nn.softmax(scores) @ v).swapaxes(0, 1).reshape(x.shape) @ out / 4
    return x + jax.nn.gelu(_normalized(x, -1) @ up / 4) @ down / 8


def residual_block(x, first, second, shortcut):
    y = jax.nn.relu(_normalized(conv(x, first, strides=(2, 2)), (0, 1, 2)))
    y = _normalized(conv(y, second), (0, 1, 2)) + conv(x, shortcut, strides=(2, 2))
    return pool(jax.nn.relu(y), -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


MODELS = {
    "transformer": (transformer_block, (10, 16), (16, 48), (16, 16), (16, 64), (64, 16)),
    "residual": (residual_block, (2, 9, 8, 4), (3, 3, 4, 8), (3, 3, 8, 8), (1, 1, 4, 8)),
}

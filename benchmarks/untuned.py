"""Programs that no pass was tuned on. One that is used for tuning moves to `programs.py`."""

import jax
import jax.numpy as jnp


def gru(xs, w, u):
    def step(h, x):
        (a, b, c), (d, e, f) = jnp.split(x @ w, 3, -1), jnp.split(h @ u, 3, -1)
        keep = jax.nn.sigmoid(a + d)
        h = keep * h + (1 - keep) * jnp.tanh(c + jax.nn.sigmoid(b + e) * f)
        return h, h

    return jax.lax.scan(step, jnp.zeros((32, 96)), xs)[1]


def gated_layer(x, gate, up, down):
    normed = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)
    return x + (jax.nn.silu(normed @ gate) * (normed @ up)) @ down


def mixer(x, across, along):
    x = x + jnp.einsum("btf,ts->bsf", jax.nn.gelu(x, approximate=False), across)
    return x + jax.nn.relu(x) @ along


def adam_step(weights, gradient, mean, square):
    mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * abs(square) + 0.001 * gradient**2
    return weights - 0.001 * mean / (jnp.sqrt(square) + 1e-8), mean, square


def separable_convolution(x, depthwise, pointwise):
    layout = "NHWC", "HWIO", "NHWC"
    x = jax.lax.conv_general_dilated(x, depthwise, (1, 1), "SAME", None, None, layout, 96)
    return jnp.clip(x, 0, 6) @ pointwise


def mixture_likelihood(points, means):
    return jax.nn.logsumexp(-((points[:, None] - means) ** 2).sum(-1), 1).sum()


def wave_equation(now, before):
    def step(_, fields):
        u, old = fields
        edged = jnp.pad(u, 1)
        around = edged[2:, 1:-1] + edged[:-2, 1:-1] + edged[1:-1, 2:] + edged[1:-1, :-2]
        return 2 * u - old + 0.2 * (around - 4 * u), u

    return jax.lax.fori_loop(0, 30, step, (now, before))[0]


def correlation(x):
    return jnp.corrcoef(x, rowvar=False)


UNTUNED = {
    "GRU": (gru, (60, 32, 48), (48, 288), (96, 288)),
    "gated layer": (gated_layer, (48, 576), (576, 1536), (576, 1536), (1536, 576)),
    "mixer layer": (mixer, (4, 196, 192), (196, 196), (192, 192)),
    "Adam step": (adam_step, *[(1000, 777)] * 4),
    "separable convolution": (separable_convolution, (2, 56, 56, 96), (3, 3, 1, 96), (96, 24)),
    "mixture likelihood": (mixture_likelihood, (30_000, 5), (12, 5)),
    "wave equation": (wave_equation, (300, 300), (300, 300)),
    "correlation matrix": (correlation, (5000, 150)),
}

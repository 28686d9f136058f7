"""The programs of `programs.py` again, written for PyTorch. They take the same inputs."""

import io
import warnings

import torch
from torch.nn import functional


def layer_norm(x, gain=None, bias=None):
    return functional.layer_norm(x, x.shape[-1:], gain, bias)


def gelu(x):
    return functional.gelu(x, approximate="tanh")


def block(x, gain, bias, qkv, out, up, down):
    parts = (layer_norm(x, gain[0], bias[0]) @ qkv).chunk(3, 1)
    q, k, v = (each.reshape(1, len(x), 4, -1).transpose(1, 2) for each in parts)
    mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + mixed.transpose(1, 2).reshape(x.shape) @ out
    return x + gelu(layer_norm(x, gain[1], bias[1]) @ up) @ down


def decoding_step(x, keys, values, query, out, up, down):
    q = (layer_norm(x) @ query).reshape(8, 1, 64)
    x = x + ((q @ keys.transpose(1, 2) / 8).softmax(-1) @ values).reshape(1, 512) @ out
    return x + gelu(layer_norm(x) @ up) @ down


def mlp_gradient(x, targets, *weights):
    def loss(weights):
        y = x
        for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            y = (y @ w + b).relu()
        return -(targets * (y @ weights[-2] + weights[-1]).log_softmax(1)).sum(1).mean()

    return torch.func.grad(loss)(weights)


def residual_block(x, *weights):
    def layer(x, kernel, gain, bias):
        x = functional.conv2d(x, kernel.permute(3, 2, 0, 1), padding=1)
        return functional.batch_norm(x, None, None, gain, bias, training=True)

    x = x.permute(0, 3, 1, 2)
    return (x + layer(layer(x, *weights[:3]).relu(), *weights[3:])).relu().permute(0, 2, 3, 1)


def recurrent_net(xs, w, u):
    states = [torch.zeros(8, 64)]
    for x in xs:
        states.append(torch.tanh(x @ w + states[-1] @ u))
    return torch.stack(states[1:])


def stencil(grid):
    g = grid.clone()
    for _ in range(20):
        g[1:-1, 1:-1] = (g[:-2, 1:-1] + g[2:, 1:-1] + g[1:-1, :-2] + g[1:-1, 2:]) / 4
    return g


def n_body(places, masses):
    apart = places[None] - places[:, None]
    pull = masses * torch.rsqrt((apart * apart).sum(-1) + 0.01) ** 3
    return (apart * pull[..., None]).sum(1)


def k_means(points, centres):
    nearest = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
    members = functional.one_hot(nearest, len(centres)).float()
    return members.T @ points / members.sum(0).clamp(min=1)[:, None]


def waves(x):
    return torch.sin(40 * x) * torch.cos(9 * x) + torch.erf(x)


PROGRAMS = {
    "transformer block": block,
    "decoding step": decoding_step,
    "an MLP's gradient": mlp_gradient,
    "residual block": residual_block,
    "recurrent net": recurrent_net,
    "stencil": stencil,
    "n-body": n_body,
    "k-means": k_means,
    "sines and erf": waves,
}


def eager(name, inputs):
    tensors = list(map(torch.from_numpy, inputs))
    return lambda: PROGRAMS[name](*tensors)


def compiled(name, inputs):
    function, tensors = torch.compile(PROGRAMS[name]), list(map(torch.from_numpy, inputs))
    return lambda: function(*tensors)


def onnx_runtime(name, inputs):
    import onnxruntime

    class Program(torch.nn.Module):
        forward = staticmethod(PROGRAMS[name])

    model, names = io.BytesIO(), [f"x{n}" for n in range(len(inputs))]
    tensors = tuple(map(torch.from_numpy, inputs))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Program(), tensors, model, input_names=names, dynamo=False)
    session = onnxruntime.InferenceSession(model.getvalue())
    return lambda: session.run(None, dict(zip(names, inputs, strict=True)))


PEERS = {"PyTorch": eager, "`torch.compile`": compiled, "ONNX Runtime": onnx_runtime}

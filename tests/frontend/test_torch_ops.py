"""Each conversion against PyTorch itself, on generated inputs: static, and with a dynamic size."""

import math
import zlib

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.stages import assert_same

pytestmark = pytest.mark.slow

# Inputs by name: x, y and h are floats of one shape, and s has special values. i and j are integers,
# b is boolean, and at has indices below 4. All have the leading size n, but for w, kernel and v.
STATIC_TOO = """
x + y; torch.add(i, x, alpha=3); 2 - x; x * i; i * 2.5; x / y; i / j; h * 0.1 + h; x.double() + y
i // j; i % j; x % y; x // y; -3 % j; torch.fmod(i, j); torch.div(x, 0.3, rounding_mode="trunc")
x ** 2; x ** 3; x.abs() ** -0.5; x.abs() ** y; 2 ** x; i ** 2; -x; s.abs(); s.sign(); 1 / s; i.sign()
s.exp(); x.expm1(); s.log(); x.abs().log1p(); s.log2(); s.log10(); x.exp2(); s.sqrt(); s.rsqrt()
x.sin(); x.cos(); x.tan(); s.tanh(); x.sinh(); x.cosh(); x.asin(); x.acos(); s.atan(); x.asinh()
x.acosh(); x.atanh(); x.atan2(y); s.erf(); x.erfc(); x.erfinv(); x.lgamma(); x.abs().digamma()
s.floor(); s.ceil(); s.round(); s.trunc(); i.floor(); x.round(decimals=1); s.sigmoid(); x.hypot(y)
s.relu(); F.gelu(x); F.gelu(h, approximate="tanh"); F.elu(x, 0.5); F.leaky_relu(x, 0.2); F.silu(x)
F.hardtanh(x); s.clamp(-1, 2); x.clamp(min=y); s.maximum(x); i.minimum(j); s.fmax(x); s.fmin(x)
s == x; s != s; i < 0.5; x <= y; i > j; x >= 0; s.isnan(); s.isinf(); i.isinf(); s.signbit()
i & j; i | 3; b ^ (x > 0); ~i; ~b; i << 2; i >> 1; x.logical_and(i); b.logical_or(x); x.logical_not()
i.logical_xor(b); torch.where(b, x, i); x.masked_fill(b, -math.inf); x.to(torch.int32); i.bool()
x.to(torch.bfloat16) * 3; x.view(torch.int32); x.nextafter(y); x.clone().copy_(v); x.copysign(y)
torch.view_as_real(torch.complex(x, y) * torch.view_as_complex(x[..., :2].contiguous())[..., None])
x.sum(); x.sum((0, 2), keepdim=True); b.sum(1); h.sum(-1); x.prod(1); x.mean(0); x.mean(); s.amax(1)
i.amin((0, 1)); x.max(); s.max(1); i.min(0); s.argmax(); i.argmin(2, True); b.any(); x.any(1); b.all(0)
x.var(); x.var(0, correction=0); x.std(1); torch.var_mean(x, 1); x.cumsum(0); i.cumsum(1); x.cumprod(2)
s.sort(stable=True); i.sort(dim=0, descending=True, stable=True); x.topk(2); x.topk(1, 1, False)
x.softmax(0); h.softmax(-1); x.log_softmax(1); F.layer_norm(x, (5,), v, -v); F.normalize(x)
F.group_norm(image, 2, v[:4], v[1:]); F.batch_norm(image, v[:4], v[1:].abs(), v[:4], v[1:])
F.batch_norm(image, None, None, training=True); F.dropout(x, 0.5, False); torch.native_dropout(x, 0, True)
x.reshape(-1, 5); x.flatten(); x.permute(2, 0, 1); x[:, None].squeeze(1); x[:, :1].expand(-1, 3, -1)
x[1:, ::2, -3:]; x[-1]; x[:, 2]; x[:0]; x.split([1, 3], 1); torch.cat([x, i]); torch.stack([x, y], 2)
x.flip(0, 2); x.repeat(2, 1, 3); x.diagonal(1, 1, 2); F.pad(x, (1, -1, 0, 2), value=3); x.tril()
x.slice_scatter(y[:, 1:3], 1, 2); x.slice_scatter(y[:, ::2], 1, 1, step=2); x.select_scatter(y[0], 0, -1)
torch.arange(x.shape[0]); torch.arange(1, 3, 0.25) + v[0]; torch.full_like(x, 2); x.new_zeros(x.shape[0], 2)
x / x.shape[0]; torch.scalar_tensor(3) * x; x.clone().fill_(2); x.new_empty(0); x.detach()
w[at]; x[:, at[0, 0]]; x[:, at[0], -at[1] - 1]; image[:, at[0, 0], :, at[1, 0]]; F.embedding(at, w)
x.index_select(1, at[0, 0]); x.gather(1, at); x.scatter_add(1, at, y); x.scatter(1, at[:, :1], y)
x.scatter(2, at, 7); x.scatter_reduce(1, at, y, "amax"); x.scatter_reduce(1, at, y, "mean", include_self=False)
w.index_put((at[:, 0, 0],), x[:, 0], accumulate=True); x.index_put((b,), v[0]); x.masked_scatter(b, y)
x @ w.T; x @ y.mT; F.linear(x, w, v[:4]); torch.addmm(v[:4], x[:, 0], w.T, beta=2, alpha=3); h @ h.mT
F.conv2d(image, kernel.repeat(1, 2, 1, 1), v[:4], padding=1); F.conv2d(image, kernel, None, 2, (1, 0), (1, 2), 2)
F.conv_transpose2d(image, kernel, v[:4], 2, 1, 1, 2); F.conv1d(x, kernel[:, :1, 0], groups=4)
F.max_pool2d(image, 3, 2, 1); F.max_pool2d(image, 2, None, 0, 2, True, True); F.max_pool3d(image[:, None], 2)
F.avg_pool2d(image, 3, 2, 1, True, False); F.avg_pool2d(image, 2, divisor_override=3); F.avg_pool1d(x, 2)
F.avg_pool3d(image[:, None], 2, 1, 1); F.adaptive_avg_pool2d(image, (3, 2)); F.adaptive_max_pool2d(image, 2)
F.adaptive_avg_pool3d(image[:, None], 2); F.pad(image, (2, 1, 0, 3), "reflect"); F.pad(x, (2, 1), "replicate")
F.pad(x, (2, 1), "reflect"); F.pad(image, (1,) * 4, "replicate"); F.pad(image[:, None], (1,) * 6, "reflect")
F.pad(image[:, None], (1,) * 6, "replicate"); F.interpolate(image, scale_factor=2); F.interpolate(image, (4, 9), mode="bilinear")
attention(x, y, x); attention(x, y, y, is_causal=True, scale=2); attention(x, y, y, b[..., :4] & b[..., :1])
attention(image, image[:, :2], image[:, 2:], enable_gqa=True); attention(h, h, h, h[..., :4])
torch.cdist(x, y); torch.cdist(x, y, math.inf); torch.fft.rfft(x); torch.fft.fft(x, dim=1, norm="ortho")
torch.fft.irfft(x); torch.fft.ifft2(torch.complex(x, y))
"""
STATIC_ONLY = """
x.as_strided((2, 3), (7, 2), 1); torch.pdist(x[:, 0], 1); x.unfold(2, 3, 2); torch.empty_strided((0,), (1,)) + v[0]
F.embedding_bag(at[:, 0], w, mode="mean"); F.embedding_bag(at[0, 0], w, torch.tensor([0, 2, 2]), mode="max")
F.grid_sample(image, x[:, :, :4].reshape(-1, 4, 2, 2), align_corners=False); F.fold(x[..., :4], 3, 2)
"""


def each_of(table):
    return [each.strip() for line in table.strip().splitlines() for each in line.split(";")]


def drawn(source, n):
    torch = tools.torch()
    torch.manual_seed(zlib.crc32(source.encode()) + n)
    x, y, h, s = torch.randn(4, n, 4, 5)
    s[0, 0], s[1, 1] = torch.tensor([math.nan, math.inf, -math.inf, 0, -0.0]), 2.5
    tensors = {"x": x, "y": y, "h": h.half(), "s": s, "b": torch.rand(n, 4, 5) < 0.5}
    tensors |= {"i": torch.randint(-9, 9, x.shape), "j": torch.randint(-4, 4, x.shape) * 2 + 1}
    tensors |= {"at": torch.randint(0, 4, x.shape), "image": torch.randn(n, 4, 7, 6)}
    tensors |= {"w": torch.randn(4, 5), "v": torch.randn(5), "kernel": torch.randn(4, 2, 3, 2)}
    used = compile(source, "", "eval").co_names
    return {name: tensor.clone() for name, tensor in tensors.items() if name in used}


def function_of(source):
    torch, functional = tools.torch(), tools.torch().nn.functional
    scope = {"torch": torch, "F": functional, "math": math}
    scope["attention"] = functional.scaled_dot_product_attention
    return eval(f"lambda {', '.join(drawn(source, 3))}: {source}", scope)


def assert_like_torch(actual, expected, source):
    from torch.utils._pytree import tree_leaves

    from workbench.frontend.pytorch.graphs import to_array

    actual, expected = tree_leaves(actual), [to_array(x) for x in tree_leaves(expected)]
    is_narrow = any(x.dtype.itemsize == 2 for x in expected)
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        unsigned = (x if x.dtype.kind in "biu" else np.asarray(x + 0) for x in (ours, theirs))
        assert_same(*unsigned, 4e-3 if is_narrow else 2e-5, source, scale=1.0)


@pytest.mark.parametrize("source", each_of(STATIC_TOO) + each_of(STATIC_ONLY))
def test_an_op_gives_what_pytorch_does(source):
    function, inputs = function_of(source), drawn(source, 3).values()
    module = wb.from_torch(function, *inputs)
    assert_like_torch(wb.interpret(module, *inputs), function(*inputs), source)
    assert_like_torch(
        wb.compile(wb.lower(module, "fast").final)(*inputs), function(*inputs), source
    )


@pytest.mark.parametrize("source", each_of(STATIC_TOO))
def test_so_it_does_with_a_dynamic_size(source):
    function, example, n = function_of(source), drawn(source, 7), tools.torch().export.Dim.AUTO
    dynamic = {name: None if name in ("w", "v", "kernel") else {0: n} for name in example}
    module = wb.from_torch(function, *example.values(), dynamic_shapes=dynamic)
    kernel = wb.compile(wb.lower(module, "fast").final)
    for size in (3, 9):
        inputs = drawn(source, size).values()
        assert_like_torch(wb.interpret(module, *inputs), function(*inputs), source)
        assert_like_torch(kernel(*inputs), function(*inputs), source)


GRADIENTS = """
F.conv2d(image, kernel, v[:4], 2, (1, 0), (1, 2), 2); F.conv_transpose2d(image, kernel, None, 2, 1, 1, 2)
F.conv1d(x, kernel[:, :1, 0].repeat(1, 4, 1), stride=2); F.max_pool2d(image, 3, 2, 1); F.embedding(at, w)
F.avg_pool2d(image, 3, 2, 1, True, False); F.adaptive_avg_pool2d(image, (3, 4)); F.layer_norm(x, (5,), v, -v)
F.max_pool3d(image[:, None], 2); F.avg_pool3d(image[:, None], 2); F.adaptive_avg_pool3d(image[:, None], 3)
F.group_norm(image, 2, v[:4], v[1:]); F.batch_norm(image, None, None, v[:4], training=True)
attention(image, image, image, is_causal=True); F.cross_entropy(x, at[:, 0]); F.gelu(F.linear(x, w))[1:, 0]
"""


@pytest.mark.parametrize("source", each_of(GRADIENTS))
def test_a_gradient_under_torch_compile_is_pytorchs(source):
    torch, function, inputs = tools.torch(), function_of(source), drawn(source, 3).values()
    varying = [x.requires_grad_() for x in inputs if x.is_floating_point()]
    torch.compiler.reset()
    compiled = torch.compile(function, backend="workbench", fullgraph=True)
    ours, theirs = (
        torch.autograd.grad(f(*inputs).sin().sum(), varying) for f in (compiled, function)
    )
    assert len(wb.torch_lowerings()) >= 2
    for a, b in zip(ours, theirs, strict=True):
        assert_same(a.numpy(), b.numpy(), 1e-4, source, scale=1.0)


def test_every_core_op_is_converted_decomposed_or_refused_for_a_reason():
    torch = tools.torch()
    from workbench.frontend.pytorch.capture import decompositions
    from workbench.frontend.pytorch.table import conversion_for

    names = (
        x[6:].partition(".") for x in torch._C._dispatch_get_all_op_names() if x[:6] == "aten::"
    )
    overloads = (getattr(getattr(torch.ops.aten, a), b or "default") for a, _, b in names)
    core, decomposed = [op for op in overloads if torch.Tag.core in op.tags], decompositions()
    left = {
        op.__name__.partition(".")[0] for op in core if not (conversion_for(op) or op in decomposed)
    }
    assert len(core) > 150
    assert {x for x in left if not x.startswith("sym_")} == {
        *("rand", "randn", "randperm", "nonzero", "_local_scalar_dense", "resize_")
    }

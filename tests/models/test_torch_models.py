"""Whole PyTorch models: imported, jitted, under `torch.compile`, and one that is pretrained."""

import copy
import re

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.stages import assert_same, ops

pytestmark = pytest.mark.slow


@pytest.fixture
def torch():
    module = tools.torch()
    module.manual_seed(0)
    module.compiler.reset()
    return module


@pytest.fixture
def net(torch):
    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.linear = torch.nn.LayerNorm(40), torch.nn.Linear(40, 40)

        def forward(self, x):
            return x + self.linear(self.norm(x)).relu()

    return torch.nn.Sequential(Block(), Block())


def assert_near(ours, theirs, share=1e-5):
    ours, theirs = (x.detach().numpy() if hasattr(x, "detach") else x for x in (ours, theirs))
    assert_same(ours, theirs, share, scale=np.abs(theirs).max())


def test_weights_are_shared_and_each_op_knows_its_layer_and_its_line(torch, net):
    x = torch.randn(3, 40)
    for model, prefix in (net, ""), (lambda x: net(x), "net."):
        module = wb.from_torch(model, x)
        assert_near(wb.interpret(module, x), net(x))
        place = ops(module, "stablehlo.dot_general")[1].location
        assert (place.file, place.layer) == (__file__, f"{prefix}1.linear")
        assert "self.linear(" in place.source_line and str(place).endswith("1.linear)")
    weights = [op.value for op in module.walk() if op.is_constant and op.type.shape == (40, 40)]
    assert any(np.shares_memory(each, net[0].linear.weight.detach().numpy()) for each in weights)
    assert "dense_resource<net.0.linear.weight." in str(module)


def test_nested_arguments_keywords_and_an_exported_program(torch, net):
    x, y = torch.randn(2, 3, 40)
    module = wb.from_torch(lambda pair, *, k, z: {"a": pair[0] * k - z, "n": 3}, [x, x], k=2, z=y)
    assert [a.name for a in module.symbols["main"].body.arguments] == ["pair_0", "pair_1", "z"]
    assert_near(wb.interpret(module, y, x, x), y * 2 - x)
    assert_near(wb.interpret(wb.from_torch(torch.export.export(net, (x,))), y), net(y))


def test_a_dynamic_size_is_a_question_mark_and_keeps_its_range(torch, net):
    rows = {0: torch.export.Dim("rows", max=50)}
    module = wb.from_torch(net, torch.randn(3, 40), dynamic_shapes=[rows])
    assert "tensor<?x40xf32>" in str(module)
    kernel = wb.compile(wb.lower(module, "fast").final)
    for x in map(torch.randn, [(1, 40), (50, 40)]):
        assert_near(kernel(x), net(x))
    with pytest.raises(wb.Error, match="size is 51, but the model was traced for at most 50"):
        kernel(torch.randn(51, 40))


def test_all_that_cannot_be_converted_is_listed_at_once_with_its_lines(torch):
    def function(x):
        noise = torch.rand(4)
        middle = (x + noise).median()
        return middle + x.nonzero().sum()

    with pytest.raises(wb.Error, match="3 ops") as caught:
        wb.from_torch(function, torch.ones(4))
    for count, name in enumerate(["rand", "median", "nonzero"], 1):
        line = function.__code__.co_firstlineno + count
        assert re.search(rf":{line}:\d+: aten.{name}", str(caught.value))


def test_a_branch_on_a_value_dropout_and_state_are_refused(torch, capfd):
    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x):
            return x + self.calls.add_(1)

    with pytest.raises(wb.Error, match="torch.where") as caught:
        wb.from_torch(lambda x: x if x.sum() > 0 else -x, torch.ones(2))
    assert "x.sum() > 0" in caught.value.location.source_line and not capfd.readouterr().err
    for model, cause in (torch.nn.Dropout(), "model.eval"), (Counter(), "updates `calls`"):
        with pytest.raises(wb.Error, match=cause):
            wb.from_torch(model, torch.ones(2))


def test_jit_gives_tensors_and_follows_a_change_of_the_weights(torch, net):
    x, jitted = torch.randn(3, 40), wb.jit(lambda x, scale: {"y": net(x) * scale, "n": None})
    assert_near(jitted(x, 2.0)["y"], net(x) * 2)
    first = jitted.lowering
    assert torch.is_tensor(jitted(-x, 2.0)["y"]) and jitted.lowering is first
    with torch.no_grad():
        net[1].linear.weight.mul_(3)
    assert_near(jitted(x, 2.0)["y"], net(x) * 2)
    assert wb.jit(torch.relu)(x.bfloat16()).dtype == torch.bfloat16
    with pytest.raises(wb.Error, match="updates `x`"):
        wb.jit(lambda x: x.add_(1))(x)


def test_torch_compile_trains_as_eager_does_through_graph_breaks_and_new_sizes(torch, net):
    def loss(model, x):
        y = model(x)
        return y.square().mean() if y.sum() > 0 else y.abs().t().mean()

    twin, compiled = copy.deepcopy(net), torch.compile(loss, backend="workbench")
    for rows in (3, 5, 9):
        x = torch.randn(rows, 40)
        for function, model in (compiled, net), (loss, twin):
            function(model, x).backward()
            torch.optim.SGD(model.parameters(), 0.1).step()
    assert_near(net[0].linear.weight, twin[0].linear.weight, 1e-4)
    programs = [lowering.stages[0].module for lowering in wb.torch_lowerings()]
    assert any("?x40" in str(module) for module in programs)
    assert "1.linear" in {op.location.layer for module in programs for op in module.walk()}


def test_distilgpt2_writes_what_it_writes_in_pytorch(torch):
    transformers, name = tools.transformers(), "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    ids = transformers.AutoTokenizer.from_pretrained(name)("A compiler is").input_ids
    expected = model.generate(torch.tensor([ids]), max_new_tokens=20, do_sample=False)[0].tolist()
    window = torch.zeros(1, len(expected), dtype=torch.long)
    module = wb.from_torch(model, window)
    kernel = wb.compile(wb.lower(module, "fast").final)
    while len(ids) < len(expected):
        window[0, : len(ids)] = torch.tensor(ids)
        ids.append(int(kernel(window)[0, len(ids) - 1].argmax()))
    assert ids == expected and len(str(module)) < 400_000
    assert_near(kernel(window), model(window).logits, 1e-3)
    norm, inputs = wb.cut(module, "h.3.ln_1", window)
    assert_near(wb.interpret(norm, *inputs), model.transformer.h[3].ln_1(torch.tensor(inputs[0])))

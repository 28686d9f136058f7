"""One kernel or module, used from several threads or processes."""

import copy
import pickle

import numpy as np
import pytest

import workbench as wb
from workbench.backend import compiled

DOUBLE = """func.func @main(%v: vector<[4]xi32>) -> vector<[4]xi32> {
  %r = arith.addi %v, %v : vector<[4]xi32>
  return %r : vector<[4]xi32>
}"""


def test_a_call_runs_its_own_build_whatever_another_call_does_meanwhile(monkeypatch):
    kernel, run = wb.compile(wb.parse(DOUBLE)), compiled.Kernel._run

    def after_another_call(*arguments):
        monkeypatch.undo()
        assert kernel(np.ones(8, np.int32)).tolist() == [2] * 8
        return run(*arguments)

    monkeypatch.setattr(compiled.Kernel, "_run", after_another_call)
    assert kernel(np.arange(8, dtype=np.int32)[:4]).tolist() == [0, 2, 4, 6]


def test_a_long_module_and_a_kernel_can_be_pickled_and_copied():
    def chain(x):
        for _ in range(500):
            x = x + 1
        return x

    module, kernel = wb.trace(chain, 0), wb.compile(wb.parse(DOUBLE), vscale=2)
    for duplicate in copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing)):
        assert wb.interpret(duplicate(module), 1) == 501
        assert duplicate(kernel)([1] * 8).tolist() == [2] * 8


def test_a_lowering_says_what_to_pickle_instead():
    lowering = wb.lower(wb.parse(DOUBLE), "set-vscale")
    with pytest.raises(wb.Error, match="pickle a module"):
        pickle.dumps(lowering)
    assert str(copy.deepcopy(lowering).final) == str(lowering.final)


def test_a_mistake_can_come_back_from_another_process():
    with pytest.raises(wb.Error) as raised:
        wb.lower(wb.parse(DOUBLE), wb.pattern("arith.addi")(lambda op, rewriter: 1 / 0))
    returned = pickle.loads(pickle.dumps(raised.value))
    assert (str(returned), returned.index) == (str(raised.value), 0)

"""Weights are named in the text, shared in memory, and saved in a file of their own."""

import pickle
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import workbench as wb
from tests.models.layered import WEIGHTS, X, forward, model
from tests.stages import assert_same, random_array


def assert_is_the_model(module):
    assert_same(wb.compile(module)(X), forward(X), 1e-5, scale=1.0)


@pytest.fixture
def saved(tmp_path):
    return model().save(tmp_path / "model.mlir")


def test_no_stage_prints_or_copies_them_and_each_reads_back_in_this_process():
    for stage in wb.lower(model(), "fast").stages:
        text = str(stage.module)
        assert text.count("dense_resource<h.") == 3 and max(map(len, text.splitlines())) < 999
        again = wb.parse(text)
        arrays = [
            x for op in again.walk() for x in op.attributes.values() if isinstance(x, np.ndarray)
        ]
        assert str(again) == text and any(np.shares_memory(x, WEIGHTS[0]) for x in arrays)
    assert_is_the_model(again)


def test_text_alone_says_how_to_bring_the_weights_along():
    text = re.sub(r"weight\.\w{8}", "weight.01234567", str(model()))
    with pytest.raises(wb.Error, match="m.save"):
        wb.parse(text)


def test_an_ordinary_large_constant_is_still_printed_whole():
    table = random_array((100, 100), "f4")
    assert "dense_resource" not in str(wb.trace(lambda x: x + table, table))


@pytest.mark.parametrize("pipeline", [[], "fast"])
def test_a_saved_stage_runs_in_another_process(pipeline, tmp_path):
    file = wb.lower(model(), pipeline).final.save(tmp_path / "my model.mlir")
    assert sorted(x.name for x in tmp_path.iterdir()) == ["my model.mlir", "my model.safetensors"]
    assert_is_the_model(wb.load(file))
    np.save(tmp_path / "x.npy", X)
    command = ["run", file, "--input", tmp_path / "x.npy", "--output", tmp_path / "y.npz"]
    subprocess.run([sys.executable, "-m", "workbench", *command, "--pipeline", "plain"], check=True)
    assert_same(np.load(tmp_path / "y.npz")["arr_0"], forward(X), 1e-5, scale=1.0)


@pytest.mark.parametrize("dtype", ["f8", "f2", ml_dtypes.bfloat16, "i1", "u4", "?", "c8"])
def test_any_large_constant_comes_back_bit_for_bit(dtype, tmp_path):
    table = random_array((40, 50), dtype).T
    file = wb.trace(lambda: table).save(tmp_path / "table.mlir")
    assert_same(wb.interpret(wb.load(file)), table)
    assert file.with_suffix(".safetensors").exists() == (dtype != "c8")


def test_saving_again_replaces_our_own_files_and_a_small_program_needs_only_one(saved, tmp_path):
    assert_is_the_model(wb.load(wb.load(saved).save(saved)))
    wb.examples.load("softmax").save(tmp_path / "small.mlir")
    assert not (tmp_path / "small.safetensors").exists()


def test_a_checkpoint_of_the_same_name_is_not_replaced(tmp_path):
    checkpoint = tmp_path / "model.safetensors"
    safetensors.numpy.save_file({"w": X}, checkpoint, {"format": "pt"})
    with pytest.raises(wb.Error, match="which Workbench did not write"):
        model().save(tmp_path / "model.mlir")
    assert list(tmp_path.iterdir()) == [checkpoint]
    assert_same(safetensors.numpy.load_file(checkpoint)["w"], X)


def changed(change):
    def rewrite(file):
        arrays = safetensors.numpy.load_file(file)
        safetensors.numpy.save_file({name: change(x) for name, x in arrays.items()}, file)

    return rewrite


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file.unlink(), "model.safetensors is missing"),
        (lambda file: file.write_bytes(file.read_bytes()[:-9]), "cannot be read as a safetensors"),
        (lambda file: file.write_bytes(b""), "cannot be read as a safetensors"),
        (lambda file: safetensors.numpy.save_file({"w": X}, file), "belongs to another program"),
        (changed(lambda x: x + 1), "not those that were saved"),
        (changed(lambda x: x.reshape(-1)), r"float32 of shape \[2304\], and not a tensor<48x48"),
    ],
)
def test_a_missing_or_mismatched_file_is_named_at_the_line_that_needs_it(saved, damage, cause):
    damage(saved.with_suffix(".safetensors"))
    with pytest.raises(wb.Error, match=cause) as caught:
        wb.load(saved)
    assert "dense_resource" in caught.value.location.source_line


@pytest.mark.parametrize(("name", "cause"), [("x.ipynb", ".mlir"), ("no/x.mlir", "cannot write")])
def test_a_bad_place_to_save_is_refused(name, cause, tmp_path):
    with pytest.raises(wb.Error, match=cause):
        model().save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_pickle_holds_the_weights():
    data = pickle.dumps(model())
    assert len(data) > sum(x.nbytes for x in WEIGHTS)
    assert_is_the_model(pickle.loads(data))

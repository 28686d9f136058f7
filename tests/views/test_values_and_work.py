import base64
import json
import re

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.views.programs import ROUTE, SCALED, SUM, THREADED, X
from workbench.check.distances import in_f64
from workbench.ir import SCALARS
from workbench.views import arrays, work
from workbench.views.watching import Abandoned


def ask(view, *question, patience=lambda: None):
    return json.loads(json.dumps(view.answer([0, *question], patience), allow_nan=False))


def first_answer(view):
    return list(view.content["answers"].values())[-1]


def test_any_value_can_be_seen_in_any_iteration():
    lowering = wb.lower(wb.parse(SUM), "hlo-to-linalg, tile{sizes=8,7}")
    view = wb.explore(lowering, X)
    moment = sum(len(stage.rewrites) for stage in lowering.stages)
    cut = next(op for op in lowering.final.walk() if op.results and op.type.shape == (8, 7))
    page = ask(view, "array", ["value", moment, cut.result.id, 3], None, None)
    assert np.array_equal(np.array(page["cells"], float), X[:, 21:28])
    with pytest.raises(wb.Error, match="computed only 10 times"):
        ask(view, "array", ["value", moment, cut.result.id, 10], None, None)


def test_a_buffer_is_seen_once_it_has_been_written():
    final = wb.lower(wb.parse(SUM), "plain").final
    buffer = next(op for op in final.walk() if op.name == "memref.alloc" and op.type.rank)
    page = first_answer(wb.show.values(final, X, value=repr(buffer.result)))
    assert list(map(float, page["cells"][0])) == X.sum(1).tolist()


def test_two_programs_differ_where_their_results_do():
    x = np.zeros(40, np.float32)
    other = wb.parse(SCALED.replace("37.5", "40.0"))
    page = first_answer(wb.show.values(wb.parse(SCALED), x, against=other))
    assert page["differing"] == 1 and page["high"] == 2.5
    assert page["others"][0][37 - page["corner"][1]] == "-40.0"


def test_a_lone_difference_survives_shrinking_to_a_heat_map():
    x = np.zeros((700, 900), np.float32)
    y = x.copy()
    y[333, 777], y[1, 1] = 1e-9, -0.0
    page = arrays.page(x, y, None)
    assert page["differing"] == 2 and page["corner"] == [331, 775]
    assert base64.b64decode(page["heat"]).count(0) == 1


@pytest.mark.parametrize("dtype", [bool, np.uint64, np.int8, ml_dtypes.bfloat16, np.complex64])
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 0), (2, 3, 4)])
def test_every_kind_of_array_makes_a_page(dtype, shape):
    x = np.ones(shape, dtype)
    page = json.loads(json.dumps(arrays.page(x, np.zeros(shape, dtype), None), allow_nan=False))
    assert page.get("differing", 0) == x.size


def test_nan_and_infinity_are_counted_apart():
    page = arrays.page(np.array([np.nan, -np.inf, 2, -1]), None, None)
    assert (page["not_finite"], page["low"], page["high"]) == (2, -1, 2)


@pytest.mark.parametrize(
    "dtype, text", [(np.int8, "300"), (np.uint8, "-1"), (np.int32, "1.5"), (bool, "2")]
)
def test_an_edit_must_fit_the_element_type(dtype, text):
    with pytest.raises(wb.Error, match="is not a value of"):
        arrays.with_element(np.zeros(3, dtype), 0, 1, text)


def touches(trace, name):
    """For each element of an array, the steps that touch it."""
    array = next(array for array in trace["arrays"] if array["name"] == name)
    steps = np.empty(array["sheet"], object)
    for index in np.ndindex(steps.shape):
        steps[index] = []
    for step in trace["steps"]:
        for access in (a for a in step["accesses"] if a["array"] == array["number"]):
            for row, column, height, width in np.reshape(access["boxes"], (-1, 4)):
                for cell in steps[row : row + height, column : column + width].flat:
                    cell.append(step)
    return steps


@pytest.mark.parametrize(
    "pipeline",
    [
        "",
        "hlo-to-linalg, tile{sizes=3,16}",
        "hlo-to-linalg, tile-to-tile-op{sizes=3}",
        THREADED,
        f"{THREADED}, plain",
    ],
)
def test_a_sum_reads_each_element_once(pipeline):
    trace = first_answer(wb.show.work(wb.lower(wb.parse(SUM), pipeline), X))
    assert trace["complete"] and all(len(steps) == 1 for steps in touches(trace, "%x").flat)


@pytest.mark.parametrize("pipeline", [THREADED, f"{THREADED}, plain"])
def test_threads_masks_and_accumulators_are_those_of_the_run(pipeline):
    trace = first_answer(wb.show.work(wb.lower(wb.parse(SUM), pipeline), X, threads=3))
    steps = touches(trace, "%x")
    assert [row[0][0]["thread"] for row in steps] == [0, 0, 1, 1, 2, 2, 2, 2]
    (last,) = steps[0, 69]
    assert last["accesses"][0]["lanes"][0] == "1" * 6 + "0" * 10
    assert list(map(float, last["held"][0]["rows"][0])) == X[:2].sum(1).tolist()


def test_the_lanes_of_a_vector_argument_are_followed_through_its_reshapes():
    route = "lower-vector-multi-reduction{lowering-strategy=inner-reduction}"
    trace = first_answer(wb.show.work(wb.lower(wb.examples.load("multi_reduction"), route)))
    numbers = [[trace["steps"].index(s) for (s,) in row] for row in touches(trace, "%v")]
    assert [set(row) for row in numbers[:3]] == [set(row) for row in numbers[3:]]
    assert len({row[0] for row in numbers}) == 3


def test_a_long_nest_is_cut_short_and_says_so():
    trace = first_answer(wb.show.work(wb.lower(wb.parse(SUM), "plain"), X))
    assert len(trace["steps"]) == work.MAX_STEPS and not trace["complete"]


def test_a_run_stops_once_its_answer_is_not_wanted():
    view = wb.explore(wb.lower(wb.parse(SUM), ROUTE), X)

    def patience():
        raise Abandoned

    with pytest.raises(Abandoned):
        ask(view, "array", ["result", 1, 0, 0], None, None, patience=patience)


def test_a_picture_has_a_still_for_github():
    view = wb.show.work(wb.lower(wb.parse(SUM), THREADED), X)
    assert base64.b64decode(view._repr_mimebundle_()["image/png"]).startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "element, fitting, unfit",
    [
        ("f32", "3.4e38 1e-45 -inf nan -0.0 0e9 16777217", "1e40 -3.5e38 1e-60"),
        ("f64", "1e308 5e-324 infinity 0e-999", "1e999 -1e-999"),
        ("f16", "65504 0.1", "70000 1e-9"),
        ("bf16", "3e38 257", "1e39"),
        ("f8E4M3FN", "448 nan", "1000 inf"),
        ("f4E2M1FN", "6 0.5", "100 inf"),
        ("complex<f32>", "1+2j inf -1e-5j", "1+1e40j 1e40 1-1e999j"),
        ("i4", "-8 7", "8"),
        ("ui64", "18446744073709551615", "-1 18446744073709551616"),
    ],
)
def test_a_typed_number_may_be_rounded_but_never_becomes_another(element, fitting, unfit):
    array = np.zeros(1, SCALARS[element].dtype)
    for text in fitting.split():
        stored = complex(in_f64(arrays.with_element(array, 0, 0, text))[0])
        assert stored == pytest.approx(complex(text), rel=0.5, abs=0, nan_ok=True)
    for text in unfit.split():
        with pytest.raises(wb.Error, match=re.escape(element)):
            arrays.with_element(array, 0, 0, text)

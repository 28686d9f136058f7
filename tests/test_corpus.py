"""StableHLO's own test programs: all of them interpreted, and a seeded sample compiled."""

import re

import pytest

from benchmarks import corpus
from tests import tools

SHARDS = {"programs": 8, "ops": 1, "dynamic": 2}
COMPILED_SAMPLE = {"programs": 30, "ops": 15, "dynamic": 5}

# The cases that fail: in which columns, and with what cause. `docs/corpus.md` says why each does.
EVERY_RUN, AFTER_DEFAULT, EVERYWHERE = "interpreted|compiled", "default", ""
TWO_STRIDES = "has 2 items in `window_strides`, but needs 1"
KNOWN_FAILURES = {
    "programs/cosh_float32_20_20_chlo.mlir": (EVERY_RUN, r"got 4777\.05.* at \[11, 8\].*\(1 of 400"),
    "programs/sinh_float32_20_20_chlo.mlir": (EVERY_RUN, r"got -3136\.59.* at \[2, 13\].*\(4 of 400"),
    "programs/pow_complex64_20_30_complex64_20_30.mlir": (EVERY_RUN, r"got \(56249\.8.* at \[0, 4\].*\(69 of 600"),
    "programs/reduce_window_add_float64_4_6.mlir": (AFTER_DEFAULT, r"got -0\.42791099517449.* at \[2, 2\].*\(1 of 15"),
    "ops/reduce_precision.mlir:10": (EVERY_RUN, r"got nan at \[\], but expected inf"),
    "dynamic/conv_general_dilated_1d_stride_2_even_dynamic.mlir": (EVERYWHERE, TWO_STRIDES),
    "dynamic/conv_general_dilated_1d_stride_2_odd_dynamic.mlir": (EVERYWHERE, TWO_STRIDES),
}  # fmt: skip


def unexpected(outcomes):
    """A known failure that passes, or that fails for another cause, is unexpected too."""
    surprises = []
    for outcome in outcomes:
        columns, known_cause = KNOWN_FAILURES.get(outcome.name, (None, None))
        for column, cause in outcome.causes.items():
            must_fail = columns is not None and re.search(columns, column)
            if not (cause and re.search(known_cause, cause) if must_fail else cause is None):
                surprises.append(f"{outcome.name} [{column}]: {cause or 'it passes'}")
    return "\n".join(surprises)


def test_a_known_failure_must_fail_and_for_its_own_cause():
    def outcome(name, cause):
        return corpus.Outcome(name, "dynamic", False, {"interpreted": cause}, 0.0)

    known = "dynamic/conv_general_dilated_1d_stride_2_odd_dynamic.mlir"
    assert unexpected([outcome(known, TWO_STRIDES), outcome("other", None)]) == ""
    assert "it passes" in unexpected([outcome(known, None)])
    assert "crashed" in unexpected([outcome(known, "crashed")])
    assert "other" in unexpected([outcome("other", TWO_STRIDES)])


@pytest.mark.slow
def test_each_known_failure_is_in_the_corpus_and_fails_in_the_same_way_compiled():
    cases = [case for folder in SHARDS for case in corpus.cases(tools.corpus(), folder)]
    known = [case for case in cases if case.name in KNOWN_FAILURES]
    assert len(known) == len(KNOWN_FAILURES)
    assert unexpected(corpus.judge_all(known, corpus.WAYS)) == ""


def interpreted_columns(case, number):
    """A few programs loop thousands of times. Interpreting them once lowered takes minutes."""
    *columns, after_fast = corpus.columns(["interpreted"])
    if case.folder == "programs" and "stablehlo.while" in case.text:
        return columns[:-1]
    return columns if number % 4 else [*columns, after_fast]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "shard"), [(folder, n) for folder, count in SHARDS.items() for n in range(count)]
)
def test_every_case_round_trips_and_runs_interpreted(folder, shard):
    cases = corpus.cases(tools.corpus(), folder)[shard :: SHARDS[folder]]
    assert len(cases) > 100
    outcomes = [corpus.judge(case, interpreted_columns(case, n)) for n, case in enumerate(cases)]
    assert unexpected(outcomes) == ""


@pytest.mark.slow
@pytest.mark.parametrize("folder", COMPILED_SAMPLE)
def test_a_sample_runs_compiled(folder):
    cases = corpus.cases(tools.corpus(), folder, COMPILED_SAMPLE[folder], seed=0)
    assert len(cases) == COMPILED_SAMPLE[folder]
    assert unexpected(corpus.judge_all(cases, ["compiled"])) == ""


def test_the_table_counts_each_failure_and_gives_its_cause(tmp_path, capsys):
    def checking(expected):
        return f"""func.func @f() {{
          %x = stablehlo.constant dense<1> : tensor<i32>
          check.expect_eq_const %x, dense<{expected}> : tensor<i32>
          return
        }}"""

    folder = tmp_path / "stablehlo" / "ops"
    folder.mkdir(parents=True)
    (folder / "one.mlir").write_text(f"{checking(1)}\n// -----\n{checking(2)}")
    (folder / "two.mlir").write_text("// RUN-DISABLED\nfunc.func @f() { nonsense }")
    corpus.main(["--corpus", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "| ops | 3 | 2 (66.7%)" + " | 1 (33.3%)" * 6 in printed
    assert "RUN-DISABLED upstream | 1 | 0 (0.0%)" in printed
    assert "compiled, fast]: check.expect_eq got 1 at [], but expected 2" in printed
    assert "ops/two.mlir (RUN-DISABLED) [all]: there is no op `nonsense`" in printed

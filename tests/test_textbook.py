"""The source as course material: the guided reading, and the reasons that patterns give."""

import ast
import importlib
import random
import re
from pathlib import Path

import workbench as wb
from workbench.fuzz.programs import RECIPES, Hints, generate
from workbench.moved import MOVED
from workbench.rewrite import PASSES
from workbench.rewrite.mistakes import Watch

ROOT = Path(__file__).parent.parent
READING = re.findall(
    r"^\| `(workbench/.*?)` \| (\d+) ", (ROOT / "docs/reading.md").read_text("utf-8"), re.MULTILINE
)


def source(path):
    return (ROOT / path).read_text(encoding="utf-8")


def test_the_guided_reading_is_short_and_its_lengths_are_about_right():
    lengths = {path: len(source(path).splitlines()) for path, _ in READING}
    assert len(lengths) > 30 and sum(lengths.values()) <= 8000
    for path, stated in READING:
        assert abs(int(stated) - lengths[path]) <= 10 + lengths[path] / 10, path


def test_the_guided_reading_meets_no_name_from_fast_or_extras():
    apart = [
        path
        for part in ("fast", "extras")
        for path in ROOT.glob(f"workbench/passes/{part}/**/*.py")
    ]
    patterns = {
        node.name
        for path in apart
        for node in ast.parse(source(path)).body
        if getattr(node, "decorator_list", None) and not node.name.startswith("_")
    }
    assert "fuse_by_rows" in patterns
    for path, _ in READING:
        assert not re.search(r"passes[./](fast|extras)", source(path)), path
        assert not patterns & set(re.findall(r"\w+", source(path))), path


def test_no_pattern_has_a_bare_return():
    built_in = {rule for step in PASSES.values() if step.is_built_in for rule in step.patterns}
    assert len(built_in) > 100
    for rule in built_in:
        nodes = ast.walk(ast.parse(rule.source))
        assert not any(isinstance(n, ast.Return) and n.value is None for n in nodes), rule.name


def test_a_pattern_that_changes_nothing_says_why(monkeypatch):
    silent, call = set(), Watch.call

    def listening(self, rule, op):
        call(self, rule, op)
        if not (self.rewriter.changed or self.rewriter.reason):
            silent.add(rule.name)

    monkeypatch.setattr(Watch, "call", listening)
    for number, name in enumerate(RECIPES):
        module = generate(random.Random(number), name, Hints(), 0.2)
        wb.lower(module, ("default", "fast")[number % 2])
    assert silent == {"fold"}  # That is the driver's own, and is offered every op.


def test_near_misses_come_before_skips():
    module = wb.examples.load("softmax")
    skips = [refusal.is_skip for refusal in wb.lower(module).stage("fuse").declined]
    assert set(skips) == {False, True} and skips == sorted(skips)


def test_a_module_that_has_moved_is_found_under_its_old_path():
    for old, new in MOVED.items():
        assert importlib.import_module(old) is importlib.import_module(new)

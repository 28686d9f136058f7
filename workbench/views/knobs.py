"""The knobs: the options of a pipeline's passes, as text that can be edited."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from workbench.ir import Error
from workbench.rewrite import PASSES, PIPELINES, Pass
from workbench.rewrite.passes import Option
from workbench.rewrite.pipelines import passes_of

WORKGROUP = "workgroup-size"  # Several passes have this option, and one knob turns them all.


def is_registered(each: Pass) -> bool:
    """Whether its name finds it again. That of a user's pattern, or of an edited pass, does not."""
    return each.name in PASSES and PASSES[each.name].plan is each.plan and not each.swaps


def pipeline_name(passes: Sequence[Pass]) -> str | None:
    spelled = [str(each) if is_registered(each) else None for each in passes]
    return next((name for name in PIPELINES if spelled == list(map(str, passes_of(name)))), None)


def knobs_of(passes: Sequence[Pass]) -> list[dict[str, Any]]:
    """A knob for each option of each pass. Its value is empty while it is left at its default."""
    return [
        {
            "position": position,
            "pass": each.name,
            "option": name,
            "choices": option.choices,
            "expects": option.expects,
            "default": Option.write(option.default),
            "value": Option.write(each.settings[name]) if name in each.settings else "",
        }
        for position, each in enumerate(passes)
        for name, option in each.options.items()
        if name != WORKGROUP
    ]


def workgroup_size(passes: Sequence[Pass]) -> int | None:
    """That of the first pass that has one."""
    having = (each for each in passes if WORKGROUP in each.options)
    return next((x.settings.get(WORKGROUP, x.options[WORKGROUP].default) for x in having), None)


def turned(passes: Sequence[Pass], position: int, option: str, text: str) -> list[Pass]:
    """The passes with one option changed. An empty text puts it back to its default."""
    if position >= len(passes) or option not in passes[position].options:
        raise Error(f"the pipeline has changed, and has no option `{option}` there")
    each = passes[position]
    settings = dict(each.settings)
    if text := ",".join(text.replace(",", " ").split()):
        settings[option] = each.options[option].read(text)
    else:
        settings.pop(option, None)
    return [*passes[:position], replace(each, settings=settings), *passes[position + 1 :]]

"""The life of each op: what it was made from, who declined it, and which rewrite ended it.

Time is counted in moments: moment n is the program after the first n rewrites of a lowering.
"""

from dataclasses import dataclass, field
from typing import Any

from workbench.ir import Location, Operation
from workbench.rewrite import Lowering, Rewrite
from workbench.rewrite.blueprints import Blueprint
from workbench.rewrite.edits import Insert


@dataclass
class Life:
    name: str
    types: str
    location: Location
    born: int = 0
    origin: int | None = None  # The id of the op that it was made from.
    died: int | None = None
    # The stage, the pattern, its reason, and whether the op was not even a near miss.
    declined: list[tuple[int, str, str, bool]] = field(default_factory=list)


def lives(lowering: Lowering) -> dict[int, Life]:
    """By id, for every op that is in the program at some moment."""
    found = {op.id: _life(op) for op in lowering.stages[0].module.walk()}
    moment = 0
    for number, stage in enumerate(lowering.stages):
        for rewrite in stage.rewrites:
            moment += 1
            _follow(rewrite, moment, found)
        for refusal in stage.declined:
            said = number, refusal.pattern, refusal.reason, refusal.is_skip
            found[refusal.op_id].declined.append(said)
    return found


def _life(op: Operation | Blueprint, born: int = 0, origin: int | None = None) -> Life:
    return Life(op.name, ", ".join(map(str, op.result_types)), op.location, born, origin)


def _follow(rewrite: Rewrite, moment: int, found: dict[int, Life]) -> None:
    added, removed = rewrite.added, sorted(rewrite.removed)
    namesakes = {(found[id].name, found[id].location): id for id in reversed(removed)}
    neighbours = {found[id].location: id for id in removed}
    for op in (op for edit in rewrite.edits if isinstance(edit, Insert) for op in edit.op.walk()):
        if op.id not in added or op.id in found:
            continue
        # A copy keeps the name and the place of its original, and so does a part of a region.
        origin = rewrite.origins.get(op.id, rewrite.op_id)
        while origin not in found or found[origin].born == moment:  # A copy of a new op.
            origin = rewrite.origins.get(origin, rewrite.op_id)
        if origin == rewrite.op_id and (op.name, op.location) != _identity(found[origin]):
            elsewhere = op.location != found[origin].location
            fallback = neighbours.get(op.location, origin) if elsewhere else origin
            origin = namesakes.get((op.name, op.location), fallback)
        found[op.id] = _life(op, moment, origin)
    for id in removed:
        found[id].died = moment


def _identity(life: Life) -> tuple[str, Location]:
    return life.name, life.location


def history(lowering: Lowering) -> dict[str, Any]:
    """`lives` as plain data. Many ops share a place in the source, so the places are numbered."""
    places: dict[Location, int] = {}
    ops = {
        id: vars(life) | {"location": places.setdefault(life.location, len(places))}
        for id, life in lives(lowering).items()
    }
    sources = [[str(place), place.excerpt() if place.source_line else ""] for place in places]
    return {"ops": ops, "sources": sources}

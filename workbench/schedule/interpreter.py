"""`transform-interpreter`: run the script that stands in the module, one step to a rewrite.

The driver offers ops in the order of the text, and that is the order of the steps.
"""

from workbench.dialects.transform import scripts
from workbench.ir import Error, Module, Operation
from workbench.ir.scope import other_unknown_ops
from workbench.rewrite import Phase, Rewriter, define_pass, once, pattern, repeatedly
from workbench.schedule import applying, finding, loops, nests, padding, tiling
from workbench.schedule.handles import Handles, is_main, is_script


@pattern(Module)
def find_the_script(op: Module, rewriter: Rewriter, *, handles: Handles) -> None:
    """The argument of the main sequence stands for the whole module."""
    script = [x for x in op.walk() if is_script(x)]
    if op.parent or not script:
        return rewriter.decline("it has no script of its own")
    mains = [x for x in script if is_main(x)]
    if len(mains) != 1 or len(mains[0].body.arguments) != 1:
        cause = f"a script needs one sequence @{scripts.MAIN}, with one argument"
        raise Error(cause, script[0].location)
    for x in (x for x in script if type(x) is Operation):
        raise x.error(f"is not a step that Workbench has{other_unknown_ops(x)}")
    handles.bind(mains[0].body.arguments[0], [op])
    rewriter.skip("the steps of its script come next")


@pattern(Module)
def erase_the_script(op: Module, rewriter: Rewriter) -> None:
    """The script has been run, and what is left is the payload."""
    for x in op.body.ops if op.parent is None else ():
        if is_script(x) or (isinstance(x, Module) and all(map(is_script, x.body.ops))):
            rewriter.erase(x)
    if not rewriter.changed:
        rewriter.skip("it has no script of its own")


def phases_with(handles: Handles) -> list[Phase]:
    modules = finding, tiling, nests, loops, applying
    steps = [padding.pad, *(rule for module in modules for rule in module.PATTERNS)]
    return [
        once(find_the_script.using(handles=handles)),
        repeatedly(*(rule.using(handles=handles) for rule in steps)),
        once(erase_the_script),
    ]


@define_pass("transform-interpreter")
def transform_interpreter() -> list[Phase]:
    """Run the schedule `@__transform_main` on the rest of the module, and then drop it."""
    return phases_with(Handles())

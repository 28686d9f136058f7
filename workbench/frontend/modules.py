"""The last step of a frontend."""

from workbench.dialects.func import create_function
from workbench.ir import Block, Builder, Location, Module, Region


def module_around(body: Block, origin: str) -> Module:
    """A verified module with this body as its `main`, less the ops that nothing uses."""
    for op in reversed(body.ops):
        if op.results and not any(result.uses for result in op.results):
            op.destroy()
    module = Module(regions=[Region(Block())], location=Location(f"<{origin}>"))
    builder = Builder(module.body)
    builder.location = module.location
    create_function(builder, "main", Region(body))
    module.verify()
    return module

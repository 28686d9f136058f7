"""Modules that have moved since a release. Their old import paths lead to the new ones."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "workbench.backend.simd": "workbench.backend.cpu.simd",
    "workbench.dialects.combining": "workbench.dialects.shared.combining",
    "workbench.passes.approximate_math": "workbench.passes.fast.approximate_math",
    "workbench.passes.tile_and_fuse": "workbench.passes.fast.tile_and_fuse",
}


class _Redirect(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])


sys.meta_path.append(_Redirect())

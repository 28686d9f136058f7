"""Workbench: watch a tensor compiler work. `docs/api.md` lists what is public.

Names are imported when they are first used, so that `import workbench` loads neither numba,
matplotlib nor the widgets.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

import workbench.passes  # Registers the ops, the passes and the pipelines.
from workbench.backend import compile
from workbench.dialects.constant import splat_value
from workbench.frontend.from_jax import from_jax
from workbench.interpreter import interpret
from workbench.ir import CheckFailed, Error, Module
from workbench.rewrite import lower, pattern
from workbench.syntax import load, parse

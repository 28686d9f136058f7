"""Inputs that are aimed at one program and its stages, where random ones would need luck.

Each module here only proposes inputs. They are then run and judged like any others, so a bad guess
costs time, and never a verdict.
"""

from workbench.check.witnesses.extremes import lone_extremes
from workbench.check.witnesses.sweeps import LANES, sweeps, worst_elements
from workbench.check.witnesses.thresholds import SEARCH_STEPS, at_thresholds

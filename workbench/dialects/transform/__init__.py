"""`transform`: a schedule, written as IR beside the program that it is for, its *payload*.

A value here is a *handle*, which stands for a list of payload ops. `workbench.schedule` runs these.
"""

from workbench.dialects.transform import scripts, steps

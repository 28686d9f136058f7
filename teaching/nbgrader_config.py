"""nbgrader's settings for a Workbench course."""

import sys

try:
    from teaching.grading import configure
except ImportError as problem:  # nbgrader would log this, and go on with its own settings.
    sys.exit(f"error: {problem}. Activate the environment that `make marking` has set up.")

c = get_config()  # noqa: F821
c.CourseDirectory.course_id = "workbench"
# This only stops an answer that never ends. At the usual 30 s, a busy machine could cost marks.
c.Execute.timeout = 900

configure(c)

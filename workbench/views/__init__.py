"""Showing programs, changes, values, work and times in a notebook or on a page of their own.

The browser draws (`web/`), and asks Python questions: `session` has the answers, which are
plain data. `widget` carries them to a notebook, and `export` stores them in a page. Start with
`explorer`. This package imports `check` and what is below that.
"""

from workbench.views import hooks

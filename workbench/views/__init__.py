"""Showing programs, changes, values and times in a notebook.

Each module makes one kind of HTML or SVG, and `explorer` puts them together in a widget. Whatever
comes from a program is escaped on its way in. This package imports `check` and what is below that.
"""

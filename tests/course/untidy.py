"""What students do to the cells of lesson 2, and the marks that each notebook then deserves.

The lesson has `unused` (1 point), `is_sum_of_squares` (2) and `column_means` (1).
"""

import copy

from nbformat import v4

from teaching.answers import TASKS

UNUSED, SQUARES, MEANS = EXERCISES = "unused", "is_sum_of_squares", "column_means"
RIGHT = {name: TASKS[name].solution for name in EXERCISES}
WRONG = {
    UNUSED: "def unused(module):\n    return ['stablehlo.add']",
    SQUARES: "def is_sum_of_squares(reduce):\n    return True",
    MEANS: RIGHT[MEANS].replace("2.0", "3.0"),
}


class Student:
    """Starts with every answer right. Each method is one action in JupyterLab."""

    def __init__(self, notebook):
        self.notebook = copy.deepcopy(notebook)
        self.cells = self.notebook.cells
        self.starters = {name: self[name].source for name in EXERCISES}
        for name in EXERCISES:
            self.write(name, RIGHT[name])

    def at(self, name):
        """The position of the first cell with this id, or else with this text in it."""
        ids = [cell.metadata.get("nbgrader", {}).get("grade_id") for cell in self.cells]
        if name in ids:
            return ids.index(name)
        return next(i for i, cell in enumerate(self.cells) if name in cell.source)

    def __getitem__(self, name):
        return self.cells[self.at(name)]

    def write(self, name, text):
        self[name].source = text
        return self

    def skip(self, name):
        return self.write(name, self.starters[name])

    def delete(self, *names):
        for name in names:
            del self.cells[self.at(name)]
        return self

    def put(self, cell, above=None, below=None):
        place = self.at(above) if above else self.at(below) + 1 if below else len(self.cells)
        self.cells.insert(place, cell)
        return self

    def type(self, text, **where):
        return self.put(v4.new_code_cell(text), **where)

    def paste(self, name, text=None, **where):
        """The copy has the original's metadata, and here its id too."""
        cell = copy.deepcopy(self[name])
        cell.source = text or cell.source
        return self.put(cell, **where)

    def move(self, name, **where):
        return self.put(self.cells.pop(self.at(name)), **where)

    def split(self, name, before):
        text = self[name].source
        cut = text.index("\n" + before)
        return self.paste(name, text[cut + 1 :], below=name).write(name, text[:cut])

    def turn(self, name, kind):
        new = {"code": v4.new_code_cell, "markdown": v4.new_markdown_cell, "raw": v4.new_raw_cell}
        self.cells[self.at(name)] = new[kind](self[name].source, metadata=self[name].metadata)
        return self

    def note(self, name, **metadata):
        self[name].metadata.update(metadata)
        return self

    def reverse(self):
        self.cells.reverse()
        return self

    def strip(self):
        for cell in self.cells:
            cell.metadata.clear()
        return self


IMPORTS = "import workbench as wb"
U_CHECK, S_CHECK, M_CHECK = (f"{name}_check" for name in EXERCISES)
WITH_HELPER = "def unused(module):\n    return [op.name for op in module.walk() if is_dead(op)]"
HELPER = "def is_dead(op):\n    return op.results and not any(r.users for r in op.results)"

# Each leaves all three answers as they were, whether right or wrong, in a notebook that is untidy.
TIDIED = {
    "answer_pasted": lambda s: s.paste(UNUSED, below=UNUSED),
    "check_pasted": lambda s: s.paste(U_CHECK, below=U_CHECK).paste(M_CHECK, above=UNUSED),
    "both_pasted_at_the_end": lambda s: s.paste(SQUARES).paste(S_CHECK),
    "starter_pasted_below": lambda s: s.paste(UNUSED, s.starters[UNUSED], below=UNUSED),
    "copy_used_as_scratch": lambda s: s.paste(UNUSED, "print(1)", below=U_CHECK),
    "copy_holds_another_answer": lambda s: s.paste(UNUSED, s[MEANS].source).delete(MEANS),
    "checks_deleted": lambda s: s.delete(U_CHECK, S_CHECK, M_CHECK),
    "imports_deleted": lambda s: s.delete(IMPORTS),
    "retyped_and_both_deleted": lambda s: s.type(s[UNUSED].source).delete(UNUSED, U_CHECK),
    "retyped_and_check_deleted": lambda s: (
        s.type(s[UNUSED].source, below=U_CHECK).skip(UNUSED).delete(U_CHECK)
    ),
    "retyped_below_the_check": lambda s: s.type(s[SQUARES].source, below=S_CHECK).skip(SQUARES),
    "retyped_above_the_starter": lambda s: s.type(s[MEANS].source, above=MEANS).skip(MEANS),
    "check_above_its_answer": lambda s: s.move(U_CHECK, above=UNUSED),
    "exercise_above_the_imports": lambda s: s.move(MEANS, above=IMPORTS).move(M_CHECK, below=MEANS),
    "all_reversed": lambda s: s.reverse(),
    "function_split": lambda s: s.split(SQUARES, "    return "),
    "text_split_twice": lambda s: s.split(MEANS, "  %means").split(MEANS, "  %sums"),
    "merged_into_the_check": lambda s: s.write(
        U_CHECK, s[UNUSED].source + "\n\n" + s[U_CHECK].source
    ).delete(UNUSED),
    "merged_into_the_answer": lambda s: s.write(
        UNUSED, s[UNUSED].source + "\n\n" + s[U_CHECK].source
    ).delete(U_CHECK),
    "types_changed": lambda s: (
        s.turn(UNUSED, "markdown").turn(MEANS, "raw").turn(S_CHECK, "raw").turn(IMPORTS, "markdown")
    ),
    "metadata_stripped": lambda s: s.strip(),
    "metadata_spoilt": lambda s: s.note(U_CHECK, nbgrader={}).note(
        MEANS, nbgrader={"grade_id": "other", "grade": True}
    ),
    "checks_disarmed": lambda s: (
        s.note(U_CHECK, tags=["skip-execution"]).write(S_CHECK, "course = 5").write(M_CHECK, "")
    ),
}

# With several versions of an answer, the one that counts is the one that Run All would check.
VERSIONS = {
    "spoilt_in_a_copy": (lambda s: s.paste(UNUSED, WRONG[UNUSED], below=UNUSED), 3),
    "mended_in_a_copy": (lambda s: s.paste(UNUSED, WRONG[UNUSED], above=UNUSED), 4),
    "played_with_afterwards": (lambda s: s.type(WRONG[UNUSED]), 4),
    "spoilt_and_check_deleted": (lambda s: s.type(WRONG[UNUSED]).delete(U_CHECK), 3),
    "right_one_put_aside": (lambda s: s.type(WRONG[UNUSED], above=UNUSED).turn(UNUSED, "raw"), 3),
    "skipped_and_deleted": (lambda s: s.delete(UNUSED, U_CHECK), 3),
    "last_two_deleted": (lambda s: s.delete(SQUARES, S_CHECK, MEANS, M_CHECK), 1),
    "answer_deleted": (lambda s: s.delete(SQUARES), 2),
    "helper_further_down": (lambda s: s.write(UNUSED, WITH_HELPER).type(HELPER), 4),
    "builtin_hidden_later": (lambda s: s.type("any = all = None"), 4),
    "syntax_error": (lambda s: s.write(UNUSED, "def unused(module:"), 3),
}

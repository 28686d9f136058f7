"""Runs a submitted notebook to its end, whatever one of its cells does to the kernel."""

from __future__ import annotations

from typing import Any

from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode, v4
from nbgrader.preprocessors import Execute

from teaching.grading.tidying import Unmarkable

# IPython's exit() lets its cell succeed, and ends the kernel in some later one. This one raises.
_PREPARE = """
get_ipython().ask_exit = __import__("sys").exit
__import__("workbench.course")
"""
_MOST_PRINTED = 1_000_000  # Characters that are kept of a cell, which may print without end.


class _StartAgain(Exception):
    pass


class RunToTheEnd(Execute):
    """A cell that kills the kernel, or cannot be interrupted, fails. The others run without it."""

    def preprocess(
        self, nb: NotebookNode, resources: dict[str, Any]
    ) -> tuple[NotebookNode, dict[str, Any]]:
        self.fatal: set[int] = set()
        while True:
            try:
                nb, resources = super().preprocess(nb, resources)
                break
            except _StartAgain:
                pass
        remarks = nb.metadata.marking.remarks
        for cell in nb.cells:
            errors = [x for x in cell.get("outputs", []) if x.output_type == "error"]
            name = cell.metadata.get("nbgrader", {}).get("grade_id", "a cell")
            remarks += [f"{name} {_ENDINGS[x.ename]}" for x in errors if x.ename in _ENDINGS]
            if errors:  # nbgrader gives full marks for a result that is shown before an error.
                cell.outputs = [x for x in cell.outputs if x.output_type != "execute_result"]
            if "course.check(" in cell.source:  # It gives none to a right answer that logs a line.
                for output in cell.get("outputs", []):
                    if output.output_type == "stream":
                        output.name = "stdout"
        if remarks:
            listed = "".join(f"\n    {remark}" for remark in remarks)
            nb.cells.insert(0, v4.new_markdown_cell(f"**Remarks from marking**\n{listed}"))
        return nb, resources

    def preprocess_cell(
        self, cell: NotebookNode, resources: dict[str, Any], index: int
    ) -> tuple[NotebookNode, dict[str, Any]]:
        if index == 0:
            reply = self.wait_for_reply(self.kc.execute(_PREPARE, silent=True))
            if not reply or reply["content"]["status"] != "ok":  # Every check would fail.
                cause = reply["content"].get("evalue") if reply else "it never ends"
                raise Unmarkable(f"the kernel cannot import workbench: {cause}")
        if index in self.fatal:
            return cell, resources
        try:
            return super().preprocess_cell(cell, resources, index)
        except (DeadKernelError, CellTimeoutError) as problem:
            kind = type(problem).__name__
            text = f"This cell {_ENDINGS[kind]}. The others were run again without it."
            cell.outputs = [v4.new_output("error", ename=kind, evalue=text, traceback=[text])]
            self.fatal.add(index)
            raise _StartAgain from problem

    def output(self, outs: list[NotebookNode], msg: dict[str, Any], *rest: Any) -> Any:
        if (
            msg["msg_type"] == "stream"
            and sum(len(x.get("text", "")) for x in outs) > _MOST_PRINTED
        ):
            return None
        return super().output(outs, msg, *rest)


_ENDINGS = {
    "DeadKernelError": "killed the kernel",
    "CellTimeoutError": "ran out of time",
    "SystemExit": "called exit()",
}

"""The comments that tell a cell's solution from its starter, and its hidden tests from the rest.

    ### BEGIN SOLUTION
    return x.sum(axis=1)
    ### STARTER
    return x
    ### END SOLUTION

The marker's notebook has them too, so that an edit there reaches the students. That notebook must
run, so each line of a starter stands behind `#> `, and inside a string of MLIR behind `//> `.
"""

from __future__ import annotations

import re

_SOLUTION = re.compile(
    r"^(?P<indent> *)(?:// )?### BEGIN SOLUTION *\n(?P<solution>.*?)"
    r"(?:^ *(?:// )?### STARTER *\n(?P<starter>.*?))?^ *(?:// )?### END SOLUTION *\n",
    re.MULTILINE | re.DOTALL,
)
_HIDDEN = re.compile(r"\n+### BEGIN HIDDEN TESTS\n.*?### END HIDDEN TESTS", re.DOTALL)
_MARKER = re.compile(r"(BEGIN|END) (SOLUTION|HIDDEN)|### STARTER", re.IGNORECASE)


def has_solution(text: str) -> bool:
    return bool(_SOLUTION.search(text + "\n"))


def solved(text: str) -> str:
    return _SOLUTION.sub(lambda part: part["solution"], text + "\n").strip()


def unsolved(text: str) -> str:
    """What the student gets."""
    return _SOLUTION.sub(_starter, text + "\n").strip()


def solved_with_starter(text: str) -> str:
    """It runs as `solved(text)` does, and `unsolved` gives the same for it as for `text`."""

    def both(part: re.Match[str]) -> str:
        in_mlir = len(re.findall("\"\"\"|'''", text[: part.start()])) % 2 or text[:6] == "%%mlir"
        marker = part["indent"] + ("// ###" if in_mlir else "###")
        starter = re.sub(r"(?m)^ *(?=\S)", r"\g<0>//> " if in_mlir else r"\g<0>#> ", _starter(part))
        return (
            f"{marker} BEGIN SOLUTION\n{part['solution']}"
            f"{marker} STARTER\n{starter}{marker} END SOLUTION\n"
        )

    return _SOLUTION.sub(both, text + "\n").strip()


def _starter(part: re.Match[str]) -> str:
    if part["starter"] is None:
        return part["indent"] + "pass  # Your code here.\n"
    return re.sub(r"(?m)^( *)(# ?|//)> ?", r"\1", part["starter"])  # A formatter makes it `# > `.


def without_hidden_tests(text: str) -> str:
    return _HIDDEN.sub("", text)


def stray_marker(text: str) -> str | None:
    """A marker that is misspelt or has no partner. That would publish what it should hide."""
    text = without_hidden_tests(text)
    marker = _MARKER.search(solved(text) + unsolved(text))
    return marker and marker[0]

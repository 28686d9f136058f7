from typing import NamedTuple

import numpy as np
import pytest

from workbench.dialects.shared.structs import struct
from workbench.ir import I64, DialectAttribute, TensorType, Typed


class Dims(NamedTuple):
    kept: tuple[int, ...] = ()
    axis: int = 0


DIMS = struct(Dims, "toy.dims")


def test_entries_are_read_in_any_order_and_written_without_defaults():
    dims = DIMS.read(DialectAttribute("toy.dims", " axis = 0,\n kept = [2, 1], "))
    assert dims == Dims((2, 1), 0)
    assert DIMS.write(dims) == DialectAttribute("toy.dims", "kept = [2, 1]")


def test_the_older_dictionary_spelling_is_read():
    kept = Typed(np.array([3]), TensorType([1], I64))
    assert DIMS.read({"kept": kept, "axis": 2}) == Dims((3,), 2)


@pytest.mark.parametrize("body", ["other = 1", "axis = [1]", "axis", "axis = 1, axis = 2"])
def test_a_bad_entry_is_refused(body):
    with pytest.raises((ValueError, TypeError)):
        DIMS.read(DialectAttribute("toy.dims", body))

"""The one way in which a pass writes arithmetic, slices and loops.

    with build.loop(0, n, carrying=[zero]) as loop:
        (total,) = loop.carried
        loop.next(total + build.load(buffer, [2 * loop.counter + 1]))

New ops go where the current builder points, which in a pattern is in front of the matched op. An op
that has no function here is made through its class: `Transpose.of(x, permutation=[1, 0])`.

Ops use this package too, to build their own tiles and loops. So it imports only `ir`, and is the
one place where ops are named by strings.
"""

from workbench.build.arithmetic import (
    FORMS,
    all_of,
    any_of,
    apply,
    apply_map,
    atan2,
    cbrt,
    ceil_divide,
    clamp,
    compare,
    copysign,
    cos,
    exp,
    expm1,
    floor,
    is_within,
    log,
    log1p,
    maximum,
    minimum,
    remainder,
    rint,
    select,
    shift_in_zeros,
    sin,
    sqrt,
    tan,
)
from workbench.build.constants import constant, constant_like, from_parts, index, parts
from workbench.build.control import (
    Branch,
    Loop,
    clone,
    each,
    inline,
    loop,
    loops,
    masked,
    nest,
    region_of,
    when,
)
from workbench.build.conversions import bitcast, bits_of, cast_like, convert, sign_cast, signless
from workbench.build.gpu import all_reduce, barrier, launch, shuffle, unravel, workgroup_buffer
from workbench.build.nests import (
    as_index,
    copy_into,
    element_of,
    fill,
    filled,
    generate,
    generic,
    index_in,
    loop_index,
    map_elements,
)
from workbench.build.slices import (
    allocate,
    cast,
    collapse,
    empty_tensor,
    load,
    put_slice,
    regroup,
    size_of,
    sizes_of,
    store,
    take_slice,
)
from workbench.build.tensors import (
    broadcast,
    index_tensor,
    iota,
    merge_axes,
    reshape,
    slice_axis,
    transpose,
)

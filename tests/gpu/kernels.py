"""Launches as one would write them by hand."""

import workbench as wb


def kernel(body, blocks=1, threads=64, size=128, more=""):
    """`body` has %x, %y and a %shared of 64, the ids %b and %t, and the indices %c0, %c1 and so on."""
    numbers = sorted({0, 1, 2, 3, 16, 32, 63, 64, blocks, threads})
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in numbers)
    text = f"""func.func @main(%x: G, %y: G) {{
      {constants}
      gpu.launch blocks(%b, %by, %bz) in (%gx = %c{blocks}, %gy = %c1, %gz = %c1)
                 threads(%t, %ty, %tz) in (%sx = %c{threads}, %sy = %c1, %sz = %c1)
                 workgroup(%shared : S) {more} {{
        {body}
        gpu.terminator
      }}
      return
    }}"""
    text = text.replace(": G", f": memref<{size}xf32>")
    return wb.parse(text.replace(": S", ": memref<64xf32, #gpu.address_space<workgroup>>"))


REVERSE = """%v = memref.load %x[%t] : G
    memref.store %v, %shared[%t] : S
    gpu.barrier
    %other = arith.subi %c63, %t : index
    %w = memref.load %shared[%other] : S
    memref.store %w, %y[%t] : G"""

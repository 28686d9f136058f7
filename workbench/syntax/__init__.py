"""MLIR text, in and out.

The parser is in four layers: `scanner` (characters), `type_parser`, `attribute_parser`
and `parser` (ops and regions). `template` derives an op's custom form from one line of text.
`labels` reads further blocks, `spellings` older text, and `foreign` the ops that we do not know.
`weights` and `saving` keep large arrays out of the text.
`source` is the way in. `slips` and `origins` lead from an error to the line that caused it.
This package imports only `ir` and `limits`.
"""

from workbench.syntax.parser import Parser, Parts
from workbench.syntax.pasted import split_chunks
from workbench.syntax.printer import Listing, Printer, listing, print_op
from workbench.syntax.source import load, parse, parse_file, read_text

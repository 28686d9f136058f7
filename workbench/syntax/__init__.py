"""MLIR text, in and out.

The parser is in three layers: `scanner` (characters), `attribute_parser` (types and attributes)
and `parser` (ops and regions). `template` derives an op's custom form from one line of text.
This package imports only `ir`.
"""

from workbench.syntax.parser import Parser, Parts, parse, split_chunks
from workbench.syntax.printer import Listing, Printer, listing, print_op
from workbench.syntax.source import load, read_text

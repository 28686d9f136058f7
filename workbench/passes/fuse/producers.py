"""Fusing an elementwise producer into its consumer, and deciding when that pays."""

from functools import cached_property

from workbench import build
from workbench.analysis.layout import why_body_is_scalar
from workbench.dialects.linalg import Generic
from workbench.dialects.loop_nests import LoopNest
from workbench.ir import AffineMap, Index, ScalarType, Value, affine
from workbench.passes.fuse.reads import Elements, Read, reads_of, unbounded_loop, with_reads
from workbench.rewrite import Rewriter, pattern

MAX_BODY_OPS = 48  # A longer body runs out of registers, and takes long to compile.
MAX_REPEATED_OPS = 6  # Repeating this much index arithmetic costs less than a trip to memory.


@pattern(Generic)
def fuse_producer(op: Generic, rewriter: Rewriter) -> None:
    """Copy the body of the nest that makes an input into the nest that reads it.

        %t = linalg.generic { t[i, j] = x[i, j] * x[i, j] }
        linalg.generic { sum[i] += t[i, j] }
    becomes
        linalg.generic { sum[i] += x[i, j] * x[i, j] }

    Broadcasts and transposes have no body to speak of, and end up in the maps.
    """
    reasons = []
    for read in dict.fromkeys(reads_of(op)):
        if isinstance(producer := read.source.op, LoopNest):
            fusion = Fusion(producer, op, read)
            if reason := fusion.why_not():
                reasons.append(reason)
            else:
                return rewriter.replace(op, fusion.fused())
    if not reasons:
        return rewriter.skip("no input is made by a loop nest")
    rewriter.decline("; ".join(dict.fromkeys(reasons)))


class Fusion:
    """A producer, a consumer, and the read of the one by the other."""

    def __init__(self, producer: LoopNest, consumer: Generic, read: Read) -> None:
        self.producer, self.consumer, self.read = producer, consumer, read
        written = producer.maps[len(producer.inputs) + read.source.position]
        # Which iteration of the producer makes the element that an iteration of the consumer reads.
        self.iteration = dict(zip(written.picked, read.map.results, strict=True))

    def why_not(self) -> str | None:
        producer, consumer = self.producer, self.consumer
        name = f"the {self.read.source.type}"
        if producer.reduction_loops:
            return f"{name} comes from a reduction, which must finish first"
        if producer.has_effects:
            return f"{name} comes from a nest that has effects"
        if not self._is_cheap():
            is_shared = any(use.op is not consumer for use in self.read.source.uses)
            places = {read.map for read in reads_of(consumer) if read.source.op is producer}
            if is_shared or len(producer.results) > 1:
                return f"{name} is needed elsewhere too, and would be computed twice"
            if producer.parent is not consumer.parent or len(places) > 1 or self._reads_again():
                return f"each element of {name} would be computed each time that it is read"
            if (count := len(producer.body.ops) + len(consumer.body.ops) - 2) > MAX_BODY_OPS:
                return f"the fused body would have {count} ops, and the limit is {MAX_BODY_OPS}"
            if bool(why_body_is_scalar(producer)) != bool(why_body_is_scalar(consumer)):
                return f"of this nest and the one that makes {name}, only one can use vectors"
        if (loop := unbounded_loop(consumer, self._reads())) is not None:
            return f"without {name}, no operand would give the length of loop d{loop}"
        return None

    def _is_cheap(self) -> bool:
        """Whether it only moves elements, or only does a little arithmetic on its indices."""
        count = len(self.producer.body.ops) - 1
        is_small = count <= MAX_REPEATED_OPS and not why_body_is_scalar(self.producer)
        return count == 0 or (is_small and not self._producers_reads)

    def _reads_again(self) -> bool:
        domain = self.consumer.static_domain()
        return any(n != 1 and loop not in self.read.map.picked for loop, n in enumerate(domain))

    @cached_property
    def _producers_reads(self) -> dict[Value, Read]:
        """For each argument of the producer's body, the read in terms of the consumer's loops."""
        producer, loops = self.producer, self.read.map.num_dims
        places = [self.iteration[loop] for loop in range(len(producer.loop_kinds()))]
        return {
            argument: Read(x, AffineMap(loops, tuple(affine.compose(e, places) for e in m.results)))
            for argument, x, m in zip(
                producer.body.arguments, producer.operands, producer.maps, strict=True
            )
            if argument.uses and not isinstance(x.type, ScalarType)
        }

    def _reads(self) -> list[Read]:
        theirs = list(self._producers_reads.values())
        return [
            r for old in reads_of(self.consumer) for r in (theirs if old == self.read else [old])
        ]

    def fused(self) -> list[Value]:
        producer, consumer, theirs = self.producer, self.consumer, self._producers_reads

        def loop_index(loop: int) -> Index:
            expr = self.iteration[loop]
            counters = {each: build.loop_index(each) for each in sorted(affine.dims_in(expr))}
            loops = range(self.read.map.num_dims)
            map = AffineMap(len(loops), (expr,))
            return build.apply_map(map, [counters.get(each, 0) for each in loops])[0]

        def produce(elements: Elements) -> dict[Value, Value]:
            arguments = [
                elements[theirs[argument]] if argument in theirs else operand
                for argument, operand in zip(
                    producer.body.arguments, producer.operands, strict=True
                )
            ]
            made = producer.inline_body(arguments, loop_index)[self.read.source.position]
            pairs = zip(consumer.body.arguments, reads_of(consumer), strict=False)
            return {argument: made for argument, read in pairs if read == self.read}

        return list(with_reads(consumer, self._reads(), produce))

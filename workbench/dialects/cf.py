"""`cf`: unstructured control flow. Here is its assertion; the rest is in `extras`."""

from workbench.ir import I1, INDEX, Array, Attr, Error, Operand, Operation, Run, Value
from workbench.ir.constraints import Relation, with_numbers
from workbench.ir.fields import FLAG, STRING

PREDICATES: dict[Relation, str] = {"==": "eq", "<=": "sle", ">=": "sge"}
_RELATIONS = {predicate: relation for relation, predicate in PREDICATES.items()}


class Assert(Operation):
    """Stops the program with a message, unless the condition holds.

    With `workbench.shows_numbers`, the two indices that the condition compares take the places of
    the message's two `%d`.
    """

    name = "cf.assert"
    syntax = " $condition, $msg$attrs"
    condition = Operand(I1)
    msg = Attr(STRING)
    shows_numbers = Attr(FLAG, False, key="workbench.shows_numbers")
    num_results = 0

    @property
    def comparison(self) -> tuple[Value, Relation, Value] | None:
        """What must hold, if the message shows its two sides."""
        op = self.condition.op
        if not (self.shows_numbers and op and op.name == "arith.cmpi"):
            return None
        (x, y), relation = op.operands, _RELATIONS.get(op.attributes["predicate"])
        return (x, relation, y) if relation and x.type == INDEX else None

    @property
    def failure(self) -> Error:
        return Error(self.msg, self.location)

    def evaluate(self, run: Run, *operands: Array) -> None:
        if operands[0]:
            return
        if self.comparison is None:
            raise self.failure
        x, _, y = self.comparison
        raise Error(with_numbers(self.msg, int(run.value(x)), int(run.value(y))), self.location)


def is_only_asserted(op: Operation) -> bool:
    """Whether this is a comparison of which assertions need the two sides, and nothing else."""
    users = op.result.users if op.name == "arith.cmpi" else []
    return bool(users) and all(isinstance(user, Assert) and user.comparison for user in users)

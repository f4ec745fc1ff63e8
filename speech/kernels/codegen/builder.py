"""A thin layer over llvmlite's builder, so that a kernel reads as loops and arithmetic."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_void_p
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from speechqueue.speech.kernels.call import Call
from speechqueue.speech.kernels.targets import Target

INT, FLOAT, DOUBLE, POINTER = ir.IntType(64), ir.FloatType(), ir.DoubleType(), ir.PointerType()
_INT32 = ir.IntType(32)
_SIGNATURE = ir.FunctionType(ir.VoidType(), [POINTER])


@dataclass(frozen=True, eq=False)
class Value:
    """An integer, a pointer to floats, or a vector. Python's numbers mix with it."""

    kernel: "Kernel"
    ir: Any

    def __add__(self, other: "Operand") -> "Value":
        if self.ir.type == POINTER:
            offset = self.kernel.integer(other).ir
            return self._new(self.kernel.builder.gep(self.ir, [offset], source_etype=FLOAT))
        return self._apply("add", "fadd", other)

    def __sub__(self, other: "Operand") -> "Value":
        return self._apply("sub", "fsub", other)

    def __mul__(self, other: "Operand") -> "Value":
        return self._apply("mul", "fmul", other)

    def __truediv__(self, other: "Operand") -> "Value":
        """Divide. Integers round towards zero."""
        return self._apply("sdiv", "fdiv", other)

    def __lt__(self, other: "Operand") -> "Value":
        builder = self.kernel.builder
        compare = builder.icmp_signed if self.ir.type == INT else builder.fcmp_ordered
        return self._new(compare("<", self.ir, self._like(other)))

    def fma(self, factor: "Operand", addend: "Operand") -> "Value":
        """Multiply and add, with one rounding where the CPU can."""
        kind = self.ir.type
        name = f"llvm.fmuladd.v{kind.count}{kind.element.intrinsic_name}"
        return self.kernel.intrinsic(name, kind, self.ir, self._like(factor), self._like(addend))

    def choose(self, then: "Value", otherwise: "Operand") -> "Value":
        return self._new(self.kernel.builder.select(self.ir, then.ir, then._like(otherwise)))

    def at_most(self, limit: "Operand") -> "Value":
        """The lesser of the two. NaN stays NaN."""
        bound = self._new(self._like(limit))
        return (bound < self).choose(bound, self)

    def at_least(self, limit: "Operand") -> "Value":
        bound = self._new(self._like(limit))
        return (self < bound).choose(bound, self)

    def lane(self, index: int) -> "Value":
        """Fill a vector with one lane of this one."""
        kind = ir.VectorType(_INT32, self.ir.type.count)
        mask = ir.Constant(kind, [index] * kind.count)
        return self._new(self.kernel.builder.shuffle_vector(self.ir, self.ir, mask))

    def to_double(self) -> "Value":
        kind = ir.VectorType(DOUBLE, self.ir.type.count)
        return self._new(self.kernel.builder.fpext(self.ir, kind))

    def shift_bits(self, count: int) -> "Value":
        """Shift the bits of each float to the left."""
        builder, kind = self.kernel.builder, ir.VectorType(_INT32, self.ir.type.count)
        shifted = builder.shl(builder.bitcast(self.ir, kind), kind([count] * kind.count))
        return self._new(builder.bitcast(shifted, self.ir.type))

    def load(self) -> "Value":
        return self._new(self.kernel.builder.load(self.ir, typ=self.kernel.vector, align=4))

    def broadcast(self, constant: bool = False) -> "Value":
        """Load one float into every lane. A `constant` one may be loaded once for a whole loop."""
        builder = self.kernel.builder
        number = builder.load(self.ir, typ=FLOAT)
        if constant:
            number.set_metadata("invariant.load", builder.module.add_metadata([]))
        blank = ir.Constant(self.kernel.vector, ir.Undefined)
        return self._new(builder.insert_element(blank, number, _INT32(0))).lane(0)

    def store(self, vector: "Value") -> None:
        self.kernel.builder.store(vector.ir, self.ir, align=4)

    def prefetch(self) -> None:
        """Ask for this line in the L2 cache. It cannot fault, so it may point anywhere."""
        read, locality, data = map(_INT32, (0, 2, 1))
        self.kernel.intrinsic("llvm.prefetch.p0", ir.VoidType(), self.ir, read, locality, data)

    def _apply(self, on_integers: str, on_floats: str, other: "Operand") -> "Value":
        operation = on_integers if self.ir.type == INT else on_floats
        return self._new(getattr(self.kernel.builder, operation)(self.ir, self._like(other)))

    def _like(self, other: "Operand") -> Any:
        if isinstance(other, Value):
            return other.ir
        return (self.kernel.integer if self.ir.type == INT else self.kernel.constant)(other).ir

    def _new(self, value: Any) -> "Value":
        return Value(self.kernel, value)


Operand = Value | float


class Variable:
    """A value that a loop changes."""

    def __init__(self, first: Value) -> None:
        self._kernel, self._type = first.kernel, first.ir.type
        with self._kernel.builder.goto_entry_block():
            self._slot = self._kernel.builder.alloca(self._type)
        self.set(first)

    def get(self) -> Value:
        return Value(self._kernel, self._kernel.builder.load(self._slot, typ=self._type))

    def set(self, value: Value) -> None:
        self._kernel.builder.store(value.ir, self._slot)


class Kernel:
    """One function that is being written. `kernel["name"]` is a field of its `Call`."""

    def __init__(self, module: Any, name: str, target: Target, constants: list[float]) -> None:
        """Start the function. Each number that it uses is added to `constants`."""
        self.target, self.lanes = target, target.lanes
        self.vector = ir.VectorType(FLOAT, target.lanes)
        self.zero = Value(self, ir.Constant(self.vector, None))
        self._constants = constants
        self._function = function = ir.Function(module, _SIGNATURE, name)
        function.section = f".text.{name}"
        function.attributes.add("nounwind")
        function.args[0].add_attribute("noalias")
        entry, body = function.append_basic_block(), function.append_basic_block()
        self.builder = ir.IRBuilder(entry)
        self.builder.branch(body)
        self.builder.position_at_end(body)

    def __getitem__(self, field: str) -> Value:
        kind = POINTER if dict(Call._fields_)[field] is c_void_p else INT
        return Value(self, self.builder.load(self._field(field), typ=kind))

    def __setitem__(self, field: str, value: Value) -> None:
        self.builder.store(value.ir, self._field(field))

    def number(self, field: str) -> Value:
        """Fill a vector with a field that holds a float."""
        return Value(self, self._field(field)).broadcast(constant=True)

    def integer(self, value: Operand) -> Value:
        return value if isinstance(value, Value) else Value(self, INT(int(value)))

    def constant(self, number: float) -> Value:
        """Load a number from the table. One in the code would need a linker to place it."""
        if number not in self._constants:
            self._constants.append(number)
        return (self["constants"] + self._constants.index(number)).broadcast(constant=True)

    def call(self, field: str) -> None:
        """Run the kernel that this field of the `Call` names."""
        function = self.builder.load(self._field(field), typ=ir.PointerType(_SIGNATURE))
        self.builder.call(function, self._function.args)

    def intrinsic(self, name: str, result: Any, *arguments: Any) -> Value:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = self._function.module.declare_intrinsic(name, fnty=signature)
        return Value(self, self.builder.call(function, arguments))

    @contextmanager
    def loop(self, stop: Operand, step: Operand = 1, start: Operand = 0) -> Iterator[Value]:
        counter = Variable(self.integer(start))
        test, body, after = (self._function.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        index = counter.get()
        self.builder.cbranch((index < stop).ir, body, after)
        self.builder.position_at_end(body)
        yield index
        counter.set(index + step)
        self.builder.branch(test)
        self.builder.position_at_end(after)

    @contextmanager
    def if_given(self, field: str) -> Iterator[Value]:
        """Run a block only if that pointer is not null."""
        pointer = self[field]
        with self.builder.if_then(self.builder.icmp_unsigned("!=", pointer.ir, POINTER(None))):
            yield pointer

    def _field(self, name: str) -> Any:
        offset = INT(getattr(Call, name).offset)
        return self.builder.gep(self._function.args[0], [offset], source_etype=ir.IntType(8))


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate by Horner's rule. The constant term comes first."""
    total = x.kernel.constant(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.fma(x, coefficient)
    return total

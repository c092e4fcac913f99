"""A whole family from outside the package: D = C + weight[0]*rows[0] + weight[1]*rows[1] + ...

Its kernel is plain CUDA with several parameters, one of which is an array of pointers. Its host code
allocates and copies. docs/adding-a-family.md walks through it.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from conformance import Family
from conformance.buffers import Address, Buffer
from conformance.elements import s32
from conformance.kernels import grammar
from conformance.kernels.kernel import Kernel, arch_rule, first_broken
from conformance.kernels.keys import FunctionalKey
from conformance.kernels.nearest import require
from conformance.reference import casts
from conformance.reference.comparison import Output
from conformance.reference.expectation import Expectation
from conformance.testgen.problem import Problem
from conformance.testgen.shrinking import smaller
from conformance.testgen.trial import Trial

_GRAMMAR = grammar.Grammar(
    {
        **grammar.head("SM80_Device_Toy"),
        "the threads, like threads64": rf"_threads(?P<threads>{grammar.NUMBER})",
    },
    {},
)


class ToyKey(FunctionalKey):
    pass


@dataclass(frozen=True, kw_only=True)
class Toy(Kernel):
    family_name = "Toy"
    template = Path(__file__).with_name("kernel.cu.j2")
    api = 2
    key_type = ToyKey

    arch: int
    threads: int

    def __post_init__(self):
        require(self, first_broken(self._rules()))

    def _rules(self):
        yield arch_rule(self.arch)
        yield 1 <= self.threads <= 1024, "a block has 1 to 1,024 threads"

    @property
    def name(self):
        return f"SM{self.arch}_Device_Toy_threads{self.threads}"

    @classmethod
    def from_name(cls, name):
        return cls(**_GRAMMAR.read(name))

    @property
    def key(self):
        return ToyKey()

    def promised_by_name(self):
        return {"threads": self.threads}


@dataclass(frozen=True)
class ToyProblem(Problem):
    rows: int
    length: int


class ToyFamily(Family):
    kernel_type = Toy
    problem_type = ToyProblem

    def problems(self, kernel, built):
        yield ToyProblem("one whole block", 1, kernel.threads)
        yield ToyProblem("several rows and a ragged block", 7, 2 * kernel.threads + 5)

    def trial(self, kernel, problem, random):
        rows, c = (
            random.integers(1, 99, (count, problem.length)).astype(float) for count in (problem.rows, 1)
        )
        weights = 2 + np.arange(problem.rows)
        # Memory holds the rows last to first, so only their pointers say which is which.
        pointers = [Address("rows", 4 * problem.length * place) for place in reversed(range(problem.rows))]
        buffers = [
            Buffer.whole("rows", casts.encode(s32, rows[::-1]), 4),
            Buffer.of_addresses("pointers", pointers),
            Buffer.whole("C", casts.encode(s32, c), 4),
            Buffer.whole("D", casts.encode(s32, -c), 4, writable=True),
        ]
        expected = Expectation(s32, (c + weights @ rows)[None])
        return Trial(
            description=f"rows={problem.rows} length={problem.length}",
            arguments={"rows": problem.rows, "length": problem.length},
            buffers={buffer.name: buffer for buffer in buffers},
            outputs=(Output("D", expected, lambda lines: casts.decode(s32, lines), (1, kernel.threads)),),
            launches=2,
        )

    def simpler(self, kernel, problem):
        return smaller(problem, {"rows": 1, "length": 1})


FAMILIES = (ToyFamily(),)

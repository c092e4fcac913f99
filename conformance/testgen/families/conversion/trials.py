"""Deals a problem's inputs out to the lanes of a converter."""

from functools import partial

import numpy as np

from conformance.buffers import Buffer
from conformance.elements import f32
from conformance.kernels.families.conversion.kernel import Conversion
from conformance.reference.casts import decode, encode
from conformance.reference.comparison import Output
from conformance.reference.expectation import Expectation
from conformance.reference.families.conversion import FORMATS, Codes
from conformance.testgen.families.conversion.bits import WORD, ExpectedBits, as_words, in_memory, spell
from conformance.testgen.families.conversion.contract import Contract
from conformance.testgen.families.conversion.groups import Group, Kind, fixed_groups, grouped
from conformance.testgen.families.conversion.inputs import random_inputs
from conformance.testgen.families.conversion.problems import Inputs
from conformance.testgen.trial import Trial, describe

# Each input visits every lane, unless that takes more results than this.
_MOST_RESULTS = 1 << 18
_LEAST_VECTORS = 256
_ORDINARY = (Group(Kind.POWERS), Group(Kind.NEGATIVE), Group(Kind.POSITIVE))
_ONE, _ADDEND = np.ones((1, 1, 1)), 0.75 * 2.0**-23


def conversion_trial(kernel: Conversion, problem: Inputs, random: np.random.Generator) -> Trial:
    contract, source, target = Contract.of(kernel), kernel.source, kernel.target
    groups = fixed_groups(contract)
    codes = groups[problem.group][problem.start : problem.stop]
    if problem.adds_random:
        drawn = grouped(contract, random_inputs(source, target, random))
        codes = np.concatenate([codes, drawn.get(problem.group, codes[:0])])
    if problem.is_mixed and kernel.lanes > 1:
        ordinary = np.concatenate([groups[group] for group in _ORDINARY if group in groups])
        sources = _mixed(codes, ordinary, kernel.lanes, random)
    else:
        sources = np.resize(codes, (-(-len(codes) // kernel.lanes), kernel.lanes))

    values = FORMATS[source].values(sources)
    expected = in_memory(target, contract.reference.codes(values))
    bits = ExpectedBits(WORD, as_words(expected), reference=contract.reference, sources=sources)
    outputs = [Output("results", bits, as_words, (1, kernel.lanes))]
    if problem.checks_later_sum:
        outputs.append(Output("sum", Expectation(f32, _ONE + _ADDEND), partial(decode, f32), (1, 1)))
    inputs = spell(source, int(codes[0])) if len(codes) == 1 else f"{len(codes):,}"
    return Trial(
        description=describe({"input" if len(codes) == 1 else "inputs": inputs, "vectors": len(sources)}),
        arguments={"vectors": len(sources)},
        buffers={
            "sources": Buffer.whole("sources", in_memory(source, sources), 8),
            # Every bit starts wrong, so a result that is not written cannot pass.
            "results": Buffer.whole("results", ~expected, 8, writable=True),
            "sum": Buffer.whole("sum", encode(f32, _ONE), 4, writable=True),
        },
        outputs=tuple(outputs),
        operands={"sources": values, "source_bits": sources},
    )


def _mixed(codes: Codes, ordinary: Codes, lanes: int, random: np.random.Generator) -> Codes:
    """By vector and lane. Packed converters work on neighbours at once, so those vary too."""
    if len(codes) * lanes > _MOST_RESULTS:
        return np.resize(random.permutation(codes), (-(-len(codes) // lanes), lanes))
    lane = np.resize(codes, max(len(codes), _LEAST_VECTORS // 2))
    lane = np.concatenate([lane, random.choice(ordinary, _LEAST_VECTORS // 2)])
    return np.ascontiguousarray(random.permuted(np.tile(lane[:, None], lanes), axis=0))

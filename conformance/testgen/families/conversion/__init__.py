"""How a numeric converter is tested."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from conformance.kernels.families.conversion.kernel import Conversion
from conformance.kernels.keys import Provider
from conformance.reference.families.conversion import ConversionReference
from conformance.testgen.families.conversion.problems import Inputs, problems_of, simpler
from conformance.testgen.families.conversion.trials import conversion_trial
from conformance.testgen.family import BuildFacts, Family
from conformance.testgen.trial import Trial


class ConversionFamily(Family[Conversion, Inputs]):
    """Tests a `Conversion` by the bits that it gives for each input."""

    kernel_type = Conversion
    problem_type = Inputs
    references: ClassVar[Mapping[Provider, type]] = {Provider.HOST_REFERENCE: ConversionReference}

    def problems(self, kernel: Conversion, built: BuildFacts) -> list[Inputs]:
        return problems_of(kernel, is_on_host=built.read_from_binary.get("capability") == 0)

    def trial(self, kernel: Conversion, problem: Inputs, random: np.random.Generator) -> Trial:
        return conversion_trial(kernel, problem, random)

    def simpler(self, kernel: Conversion, problem: Inputs) -> Iterator[Inputs]:
        return simpler(problem)


FAMILIES = (ConversionFamily(),)

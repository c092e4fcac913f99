"""What JUnit says about one case."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from conformance.execution.device import Device
from conformance.reference.casts import Values
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.toolchain.compilation import Unit

NOT_KNOWN = "none"
SHAPES = "shapes"
"""The property that counts the shapes of `--problems` that ran."""
NEEDS = "needs"
"""The property of a case that went to the CPU: what the GPU at hand is not."""
REFUSED, RIGHT_OUTSIDE_LIMITS = "outside_refused", "outside_right"
"""The properties that count the problems outside CUTLASS's limits. `problems` leaves those out."""
GPU_PROBLEMS = "gpu_problems"
"""The property that counts those of `problems` which the CPU would not have run."""
REASON_OF, LINK_OF = "reason_of_", "link_of_"
"""Before an id, the properties that describe a user's known issue. A report knows the shipped ones."""
NO_ROOM = "too few addresses on the device"

_RESOURCES = ("registers", "spill_bytes", "shared_bytes")


class CaseRecord:
    """Collects a case's JUnit properties as it runs, so that one which ends early has those so far."""

    def __init__(self, case: Case, binary: Unit, environment: Environment) -> None:
        tools = environment.tools
        self.problems_run = 0
        self.properties: dict[str, object] = {
            "compiler": case.compiler,
            "compiler_version": binary.compiler.version,
            "cutlass_version": tools.cutlass.version,
            "cutlass_headers": tools.headers_digest,
            "cutlass_commit": tools.cutlass.commit or NOT_KNOWN,
            "cuda_version": tools.toolkit.nvcc_version,
            "device": environment.device.name if environment.device else NOT_KNOWN,
            "target": str(binary.target or "host"),
            "data_seed": environment.settings.data_seed,
            "ran_on": NOT_KNOWN,
            "problems": 0,
            **dict.fromkeys((*_RESOURCES, "output_digest"), NOT_KNOWN),
            # A file without this has the resources of a wrapper around the kernel, which spills differently.
            "resources_of": "launched_kernel",
            **({SHAPES: 0} if environment.shapes_of(case) else {}),
        }
        for issue in environment.issues:
            if issue.is_users and issue.touches(case.kernel, case.compiler):
                self.properties[REASON_OF + issue.id] = issue.reason
                self.properties |= {LINK_OF + issue.id: issue.link} if issue.link else {}
        self._counts = Counter[str]()
        self._set_aside = dict[str, None]()
        self._digest, self._has_digest = hashlib.sha256(), False

    def note_resources(self, read_from_binary: Mapping[str, int]) -> None:
        self.properties |= {name: read_from_binary[name] for name in _RESOURCES if name in read_from_binary}

    def note_problem(self, device: Device, needs_gpu: bool = False) -> None:
        self.problems_run += 1
        self.properties |= {"ran_on": device.name, "problems": self.problems_run}
        if needs_gpu:
            self.count(GPU_PROBLEMS)

    @property
    def has_tried_limits(self) -> bool:
        return bool(self._counts[REFUSED] or self._counts[RIGHT_OUTSIDE_LIMITS])

    def count(self, name: str) -> None:
        self._counts[name] += 1
        self.properties[name] = self._counts[name]

    def note_set_aside(self, problem_class: str, cause: str) -> None:
        self._set_aside[f"{problem_class} ({cause})"] = None
        self.properties["set_aside"] = ", ".join(self._set_aside)

    def digest(self, exact_outputs: Iterable[Values]) -> None:
        for values in exact_outputs:
            # Devices differ in which NaN they make.
            self._digest.update(np.where(np.isnan(values), np.nan, values).tobytes())
            self._has_digest = True

    def note_pass(self) -> None:
        """Only a case that passed has a digest."""
        if self._has_digest:
            self.properties["output_digest"] = self._digest.hexdigest()[:32]

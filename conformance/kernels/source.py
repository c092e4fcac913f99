"""Renders kernels as CUDA source."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import jinja2

from conformance.activations import LEAKY_RELU_SLOPE
from conformance.kernels.entry_points import entry_variable
from conformance.kernels.kernel import Kernel

Side = Literal["device", "host"]
FILE_OF_SIDE: dict[Side, str] = {"device": "kernel.cu", "host": "shim.cu"}
"""What compile errors, and the files that a failure leaves behind, call each source."""


@dataclass(frozen=True)
class Source:
    """One kernel's code. Sources with the same prelude can share a translation unit."""

    prelude: str
    body: str

    def __str__(self) -> str:
        return self.prelude + self.body


def render(kernel: Kernel, side: Side, **defaults: object) -> Source:
    """The device code, or the host shim that plans its launches. `defaults` are variables of the template."""
    template, variables = _template(kernel.template), {"kernel": kernel, "facts_tag": facts_tag(kernel)}
    prelude, body = (template.render(defaults | variables, part=part) for part in (f"{side}_prelude", side))
    return Source(prelude, body)


def render_standalone(kernel: Kernel, hooks: str) -> str:
    """The kernel and its plan for nvcc and the real runtime, in the namespace `under_test`.

    `hooks` is C++ that comes before any of CUTLASS's headers.
    """
    return _template(kernel.template).render(kernel=kernel, hooks=hooks, part="standalone")


def facts_tag(kernel: Kernel) -> str:
    """Marks the start of this kernel's facts in a binary that holds many kernels."""
    return "facts:" + hashlib.sha256(kernel.name.encode()).hexdigest()[:16]


def _template(file: Path) -> jinja2.Template:
    return _environment(file.parent.parent).get_template(f"{file.parent.name}/{file.name}")


@cache
def _environment(families: Path) -> jinja2.Environment:
    """A template names a shared file as `macros.j2`, and any family's file as `gemm/plan.cuh`."""
    here = Path(__file__).parent
    loader = jinja2.FileSystemLoader([here / "templates", here / "families", families])
    environment = jinja2.Environment(
        loader=loader,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )

    @cache
    def verbatim(file: str) -> str:
        """Plain C++, whose braces Jinja must not read."""
        return loader.get_source(environment, file)[0].rstrip()

    environment.globals.update(
        verbatim=verbatim, entry_variable=entry_variable, leaky_relu_slope=LEAKY_RELU_SLOPE
    )
    return environment

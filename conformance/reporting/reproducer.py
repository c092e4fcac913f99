"""A failing problem as files for a bug report: its arrays, and a program that needs only CUTLASS."""

import math
import shlex
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np

from conformance.arch import Target
from conformance.kernels.source import render_standalone
from conformance.layouts import Layout
from conformance.reference.casts import Values, components
from conformance.reference.comparison import Output
from conformance.reference.expectation import OVERALL_LIMIT
from conformance.running.attempts import Evidence
from conformance.running.environment import Environment
from conformance.testgen.cases import Case
from conformance.toolchain.headers import UTILITIES
from conformance.verdict import FailureKind

PROGRAM, ARRAYS = "reproducer.cu", "arrays.npz"
# Of payload. nvcc takes minutes over a program with more.
_MOST_BYTES = 1 << 20
_COMPONENTS = {"cf32": "float", "cf64": "double"}


def write_arrays(evidence: Evidence, folder: Path) -> None:
    arrays = dict(evidence.trial.operands)
    for output in evidence.trial.outputs:
        arrays[f"{output.name}_expected"] = output.expectation.rounded
        if output.expectation.bound is not None:
            arrays[f"{output.name}_bound"] = output.expectation.bound
        for number, launch in enumerate(evidence.launches):
            arrays[f"{output.name}_actual{f'_{number + 1}' if number else ''}"] = output.values_after(launch)
    np.savez(folder / ARRAYS, allow_pickle=False, **arrays)


def write_program(evidence: Evidence, case: Case, environment: Environment, folder: Path) -> str:
    """Returns the command that builds and runs it, or why there is none."""
    trial, tools, device = evidence.trial, environment.tools, environment.device
    if any(output.revise for output in trial.outputs):
        return "none: the expected D depends on the scales that the kernel chooses"
    if sum(buffer.lines.size for buffer in trial.buffers.values()) > _MOST_BYTES:
        return "none: the operands are larger than 1 MiB. A longer --shrink-time may help"
    assert device
    target = environment.units(case)[0].target or Target.native(tools.toolkit.capabilities[0])
    own_options = [*(f"-I{folder}" for folder in case.kernel.include_folders), *case.kernel.flags_for("nvcc")]
    folders = [f"/{UTILITIES}"] if case.kernel.header_of_tools else []
    folders += [f"/../{folder}" for folder in case.kernel.folders_of_cutlass]

    def options(include: str) -> list[str]:
        first, *others = (f"-I{_for_nvcc(Path(include + each))}" for each in ("", *folders))
        return [first, *own_options, *others]

    text = _template().render(
        name=case.name,
        story=_story(evidence, case, environment),
        command=_command("nvcc", target, options("cutlass/include"), Path(PROGRAM)),
        kernel_source=render_standalone(case.kernel, _verbatim("reproducer_hooks.cuh")),
        driver=_verbatim("reproducer.cuh"),
        arguments={
            name: _literal(value)
            for name, value in (trial.arguments | {"multiprocessors": device.multiprocessors}).items()
        },
        trial=trial,
        may_be_refused=evidence.problem.may_be_refused,
        outputs=list(map(_limits, trial.outputs)),
        seconds=math.ceil(environment.settings.kernel_timeout),
    )
    (folder / PROGRAM).write_text(text)
    paths = [*options(str(tools.cutlass.include)), f"-L{_for_nvcc(tools.toolkit.runtime_library.parent)}"]
    return _command(str(tools.toolkit.nvcc), target, paths, folder / PROGRAM)


def _for_nvcc(folder: Path) -> str:
    """It takes a comma outside quotes for the end of a path."""
    return f'"{folder}"' if "," in str(folder) else str(folder)


def _command(nvcc: str, target: Target, paths: list[str], source: Path) -> str:
    virtual, program = str(target).replace("sm_", "compute_"), f"{source.parent}/{source.stem}"
    flags = ["-std=c++17", "--expt-relaxed-constexpr", "-w", f"-arch={virtual}", f"-code={target},{virtual}"]
    return f"{shlex.join([nvcc, *flags, *paths, str(source), '-o', program])} && {shlex.quote(program)}"


def _story(evidence: Evidence, case: Case, environment: Environment) -> list[str]:
    tools, device = environment.tools, environment.device
    assert device
    lines = [
        *str(evidence.failure).splitlines(),
        evidence.trial.description,
        f"Seen on {device.name}, with CUTLASS {tools.cutlass.version}, and {case.compiler} of CUDA "
        f"{tools.toolkit.nvcc_version}.",
    ]
    if case.compiler != "nvcc":
        lines.append("This is built by nvcc, so it cannot show a fault that only another compiler has.")
    if not device.is_gpu and evidence.failure.kind in (FailureKind.RACE, FailureKind.OUT_OF_BOUNDS):
        lines.append("A GPU can hide a race, and a read of padding that changes no result.")
    return lines


def _limits(output: Output) -> dict[str, object]:
    def in_memory(values: Values) -> list[str]:
        by_line = values if output.layout is Layout.ROW_MAJOR else values.swapaxes(1, 2)
        return list(map(_literal, by_line.ravel().tolist()))

    expectation, (lowest, highest) = output.expectation, output.expectation.interval
    has_noise = expectation.noise is not None
    return {
        "name": output.name,
        "buffer": output.place[0],
        "start": output.place[1].start,
        "element": _COMPONENTS.get(expectation.element.name, expectation.element.cpp),
        "lowest": in_memory(lowest),
        "highest": [] if expectation.is_exact else in_memory(highest),
        "ideal": in_memory(components(expectation.ideal)) if has_noise else [],
        "largest_error": _literal(OVERALL_LIMIT * expectation.usual_error if has_noise else 0),
    }


def _literal(value: float) -> str:
    return repr(float(value)).replace("inf", "INFINITY").replace("nan", "NAN")


def _verbatim(name: str) -> str:
    return (files("conformance.reporting") / "templates" / name).read_text()


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("conformance.reporting"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("reproducer.cu.j2")

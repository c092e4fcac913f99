"""What must hold of a built kernel before it is launched."""

from collections.abc import Mapping

from conformance.arch import REGISTERS_PER_BLOCK, Target
from conformance.execution.device import Device
from conformance.kernels.entry_points import EntryPoint
from conformance.kernels.kernel import Kernel
from conformance.testgen.cases import Case
from conformance.verdict import CannotRun, Failure, FailureKind, NotOffered


def check_name(case: Case, target: Target | None, read_from_binary: Mapping[str, int]) -> None:
    """That the binary is the kernel of the case's name, from its compiler and for its target."""
    promised = case.kernel.promised_by_name() | {
        "nvrtc": case.compiler == "nvrtc",
        "capability": target.capability if target else 0,
    }
    differences = [
        f"{label} is {read_from_binary.get(label, 'missing')}, not {int(value)}"
        for label, value in promised.items()
        if read_from_binary.get(label) != value
    ]
    if differences:
        raise Failure(FailureKind.NAME, f"the binary is not what its name says: {'; '.join(differences)}")


def check_layouts(shim: dict[str, int], binary: dict[str, int]) -> None:
    """That host and kernel agree on the parameters. Two compilers built them, and may pad a struct
    differently.
    """
    if not shim:
        raise Failure(FailureKind.VACUOUS, "the host shim does not say how it lays out Params")
    differences = [
        f"{label} is {value} on the host and {binary.get(label, 'missing')} in the kernel"
        for label, value in shim.items()
        if binary.get(label) != value
    ]
    if differences:
        headline = "host and kernel lay out Params or shared memory differently, so nothing was launched"
        raise Failure(FailureKind.FAULT, headline, {"layout": "\n".join(differences)})


def check_parameters(of_host: Mapping[str, EntryPoint], of_binary: Mapping[str, EntryPoint]) -> None:
    """The same for kernels that the host code chose, of which only the parameters' sizes are known."""
    for label, wanted in of_host.items():
        if label not in of_binary:
            raise NotOffered(f"its header needs nvcc, for the kernel {label[:80]}")
        if (taken := of_binary[label].parameter_bytes) != wanted.parameter_bytes:
            headline = "host and kernel lay out the parameters differently, so nothing was launched"
            sizes = (
                f"{label[:80]} takes {list(taken)} bytes, and the host passes {list(wanted.parameter_bytes)}"
            )
            raise Failure(FailureKind.FAULT, headline, {"layout": sizes})


def other_gpu_needed(
    device: Device, kernel: Kernel, target: Target | None, shared_bytes: int = 0
) -> str | None:
    """What the kernel needs, if this is a GPU that lacks it and another may have it."""
    if not device.is_gpu:
        return None
    if target and not target.runs_on(device.capability):
        return f"an SM{kernel.arch} GPU" + " or later" * kernel.builds_for(Target.native(kernel.arch + 10))
    if device.shared_bytes and shared_bytes > device.shared_bytes:
        return f"a GPU with {shared_bytes:,} bytes of shared memory for each block"
    return None


def check_registers(device: Device, read_from_binary: Mapping[str, int]) -> None:
    """No GPU can launch a block that needs more registers than it has."""
    if device.is_gpu and read_from_binary["threads"]:
        registers, threads = read_from_binary["registers"], read_from_binary["threads"]
        if registers * threads > REGISTERS_PER_BLOCK:
            raise CannotRun(f"{registers} registers for each of {threads} threads")

"""Whether a GPU can serve a run. Found out before the build, it is one message and not one for each case."""

from packaging.version import Version

from conformance.errors import UsageError
from conformance.execution.device import ComputeMode, Device

_TO_SHARE = "`nvidia-smi --compute-mode=DEFAULT` lets processes share it"


def check_driver(device: Device, cuda_version: str) -> None:
    """Within one major version, a driver loads the machine code of any toolkit."""
    if device.driver_version // 1000 < (major := Version(cuda_version).major):
        raise UsageError(
            f"the driver of this {device.name} supports CUDA up to {device.driver_cuda}, and cannot load "
            f"what CUDA {cuda_version} builds. Install a driver for CUDA {major}, give --cuda-home an older "
            "toolkit, or use --run-on cpu."
        )


def check_access(device: Device, workers: int = 1) -> None:
    """That `workers` processes, which take the visible GPUs in turn, can each have a context."""
    if device.compute_mode is ComputeMode.DEFAULT:
        return
    # Imported here, because a run with no GPU should not pay for the CUDA bindings.
    from conformance.execution import driver

    if device.compute_mode is ComputeMode.PROHIBITED:
        raise UsageError(f"this {device.name} is in prohibited mode, so nothing can run on it. {_TO_SHARE}.")
    if workers > (gpus := driver.gpu_count()):
        raise UsageError(
            f"this {device.name} is in exclusive mode, and so takes one process where -n asks for {workers}. "
            f"Use -n auto or -n {gpus}, which still build on all cores; or {_TO_SHARE}."
        )
    try:
        driver.try_context(device.ordinal)
    except driver.DriverError as error:
        raise UsageError(
            f"this {device.name} is in exclusive mode, and another process has it ({error}). {_TO_SHARE}."
        ) from None

"""The operation table with its references."""

from collections.abc import Iterable

from conformance.kernels import keys
from conformance.kernels.kernel import Kernel
from conformance.kernels.keys import FunctionalKey, Provider
from conformance.kernels.operation_table import OperationTable
from conformance.reference.conv import ConvReference
from conformance.reference.device_gemm import DeviceGemmReference, has_cublas
from conformance.reference.gemm import GemmReference
from conformance.reference.reduction import ReductionReference
from conformance.reference.tile_walk import TileWalkReference
from conformance.testgen.trial import Problem

# One core takes some seconds for the products of a problem this large.
_MOST_ON_THE_HOST = 2**34

_GEMMS = (keys.GemmKey, keys.BlockwiseGemmKey, keys.BlockScaledGemmKey)
_REFERENCES: dict[tuple[Provider, type[FunctionalKey]], type] = {
    **{(Provider.HOST_REFERENCE, kind): GemmReference for kind in _GEMMS},
    **{(Provider.DEVICE_REFERENCE, kind): DeviceGemmReference for kind in _GEMMS},
    (Provider.HOST_REFERENCE, keys.Conv2dKey): ConvReference,
    (Provider.HOST_REFERENCE, keys.Conv3dKey): ConvReference,
    (Provider.HOST_REFERENCE, keys.ReductionKey): ReductionReference,
    (Provider.HOST_REFERENCE, keys.EpilogueKey): ReductionReference,
    (Provider.HOST_REFERENCE, keys.TileIteratorKey): TileWalkReference,
}


def operation_table(kernels: Iterable[Kernel] = ()) -> OperationTable[type]:
    return OperationTable(kernels, _REFERENCES)


def reference_for(kernel: Kernel, problem: Problem, has_gpu: bool) -> type:
    providers = [Provider.HOST_REFERENCE]
    if has_gpu and problem.multiply_adds > _MOST_ON_THE_HOST and has_cublas():
        providers.insert(0, Provider.DEVICE_REFERENCE)
    found = (operation_table().reference(kernel.key.by(provider)) for provider in providers)
    return next(filter(None, found))

"""Finds every family: the shipped ones by folder, and others through entry points or `register_family`.

Nothing is imported before it is needed, so the process that runs kernels never loads a family.
"""

import pkgutil
import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from conformance.errors import UsageError, unknown
from conformance.kernels.kernel import Kernel
from conformance.kernels.operation_table import OperationTable
from conformance.testgen import families as shipped
from conformance.testgen.family import AnyFamily, Family

ENTRY_POINTS = "conformance.families"
EXAMPLE = "SM80_Device_Gemm_f16t_f16n_f16t_tensorop_f32_128x128x32_1x1x1_3_align8-8-8"
PROFILER_EXAMPLE = "cutlass_tensorop_s16816gemm_f16_128x128_32x3_tn_align8"

_Registry = dict[type[Kernel], AnyFamily]


@cache
def _registry() -> _Registry:
    folders = (
        import_module(f"{shipped.__name__}.{each.name}") for each in pkgutil.iter_modules(shipped.__path__)
    )
    found: _Registry = {family.kernel_type: family for folder in folders for family in folder.FAMILIES}
    return found


@cache
def _add_installed() -> None:
    """Apart from the shipped ones, because an installed family may import those from `conformance`."""
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            offered = entry.load().FAMILIES
        except (ImportError, AttributeError) as error:
            raise UsageError(f"cannot load the families of the entry point {entry.value}: {error}.") from None
        for family in offered:
            register_family(family)


def register_family(family: AnyFamily) -> None:
    """Adds a family from outside the package. A `conftest.py` is the place to call it."""
    if not isinstance(family, Family):
        raise UsageError(f"register_family takes an instance of a subclass of Family, not {family!r}.")
    word = family.kernel_type.family_name
    if not re.fullmatch("[A-Za-z0-9]+", word):
        raise UsageError(f"a family_name is one word of letters and digits, and {word!r} is not.")
    for other in _registry().values():
        if type(other) is not type(family) and other.kernel_type.family_name.lower() == word.lower():
            raise UsageError(
                f"{type(other).__name__} already has the names with {word}, so {family.kernel_type.__name__} "
                "needs another family_name."
            )
    _registry().setdefault(family.kernel_type, family)


def families() -> tuple[AnyFamily, ...]:
    _add_installed()
    return tuple(_registry().values())


def shipped_kernel_types() -> dict[str, type[Kernel]]:
    """The shipped kernel classes, by the names under which `conformance` exports them."""
    ours = (kind for kind, family in _registry().items() if family.__module__.startswith(shipped.__name__))
    return {kind.__name__: kind for kind in ours}


def family_of(kernel: Kernel) -> AnyFamily:
    _add_installed()
    if family := _registry().get(type(kernel)):
        return family
    raise UsageError(
        f"no family is registered for the class {type(kernel).__name__}, so there are no problems for it. "
        "A subclass may compute something else than its base. To vary a kernel use dataclasses.replace, "
        "and to test a new kind pass a Family to conformance.register_family."
    )


def registered_type(kernel: Kernel) -> type[Kernel] | None:
    """Its class, or for a description that `Family.as_built` made, the registered class that it extends."""
    return next((kind for kind in type(kernel).__mro__ if kind in _registry()), None)


def problem_classes() -> list[str]:
    return sorted({name for family in families() for name in family.problem_type.CLASSES})


def operation_table(kernels: Iterable[Kernel] = ()) -> OperationTable[type]:
    references = {
        (provider, family.kernel_type.key_type): reference
        for family in families()
        for provider, reference in family.references.items()
    }
    return OperationTable(kernels, references)


def parse_kernel(name: str) -> Kernel:
    """The kernel that `name` describes. It has neither `test_` nor a compiler."""
    known = families()
    try:
        return _reader_of(name, known).from_name(name)
    except UsageError as error:
        raise UsageError(f"bad name {name[:200]!r}: {error}") from None


def _reader_of(name: str, known: Sequence[AnyFamily]) -> type[Kernel]:
    match = re.match(r"SM\d+_Device_([a-z0-9]+)", name, re.IGNORECASE)
    if not match:
        raise UsageError(
            f"a name looks like {EXAMPLE}, or like the profiler's {PROFILER_EXAMPLE}. "
            "To select by a part of one, use -k."
        )
    types: list[type[Kernel]] = [
        each.kernel_type for each in known if each.kernel_type.family_name.lower() == match[1].lower()
    ]
    if not types:
        words = {each.kernel_type.family_name for each in known if each.is_determined_by_name}
        raise unknown("family", match[1], sorted(words))
    return next((each for each in types if each.reads_name(name)), types[0])

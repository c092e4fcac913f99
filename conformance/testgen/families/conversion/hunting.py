"""Random converters, and further inputs for them."""

from dataclasses import replace
from random import Random

from conformance.kernels.families.conversion.kernel import Conversion
from conformance.kernels.families.conversion.rules import MOST_LANES, Variant, is_plain_cxx
from conformance.kernels.nearest import Fields
from conformance.reference.families.conversion import FORMATS, Rounding
from conformance.testgen.families.conversion.problems import Inputs
from conformance.testgen.hunting.choices import Choices
from conformance.testgen.hunting.spaces import Space

_WIDTHS: dict[int | None, float] = dict.fromkeys(range(1, MOST_LANES + 1), 1)
_WIDTHS |= {None: 12, 2: 4, 4: 4, 8: 4}
_MOST_FIXED_INPUTS = 256


def _fields(choices: Choices) -> Fields:
    # A hunt chooses the compiler first, and not every converter has a case for the host.
    is_on_host = choices.made.get("compiler") == "host"
    source, target = (choices.pick(label, list(FORMATS)) for label in ("source", "target"))
    variant = choices.theme("variant", {Variant.PLAIN: 30, Variant.CLAMP: 1, Variant.FAST: 1})
    takes_arrays = not is_on_host or is_plain_cxx(source, target, MOST_LANES, variant)
    return {
        "arch": choices.theme(
            "arch", {50: 1} if is_on_host else {50: 3, 80: 2, 89: 1, 90: 2, 100: 2, 120: 1}
        ),
        "source": source,
        "target": target,
        "rounding": choices.pick("rounding", Rounding),
        "width": choices.pick("width", _WIDTHS) if takes_arrays else None,
        "variant": variant,
    }


def random_problem(kernel: Conversion, pattern: Inputs, random: Random) -> Inputs | None:
    """A few of the pattern's inputs. Its new purpose seeds other random ones, and other neighbours."""
    if pattern.checks_later_sum:
        return None
    start = random.randrange(pattern.start, pattern.stop)
    return replace(
        pattern, start=start, stop=min(pattern.stop, start + random.randint(1, _MOST_FIXED_INPUTS))
    )


SPACES = (Space(Conversion, 2, _fields, weight=0.6),)

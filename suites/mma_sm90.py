"""The instructions that Hopper brought, each alone."""

from conformance import Mma, Suite
from conformance.kernels.families.mma.kernel import INSTRUCTIONS

standard = Suite([Mma(**fields) for fields in INSTRUCTIONS if fields["arch"] == 90])

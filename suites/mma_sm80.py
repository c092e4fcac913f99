"""The instructions that Ampere brought, each alone."""

from conformance import Mma, Suite
from conformance.kernels.families.mma.kernel import INSTRUCTIONS

# No GEMM of the suites has this one.
standard = Suite(Mma(arch=80, a="u8", b="s8", accumulator="s32", instruction=(16, 8, 32)))

nightly = Suite([Mma(**fields) for fields in INSTRUCTIONS if fields["arch"] == 80], level="nightly")

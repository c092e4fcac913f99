"""The instructions that Turing brought, each alone."""

from conformance import Mma, Suite
from conformance.kernels.families.mma.kernel import INSTRUCTIONS

nightly = Suite([Mma(**fields) for fields in INSTRUCTIONS if fields["arch"] == 75], level="nightly")

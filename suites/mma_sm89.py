"""The instructions that Ada brought, each alone."""

from conformance import Mma, Suite
from conformance.kernels.families.mma.kernel import INSTRUCTIONS

# No GEMM of the suites has this one.
standard = Suite(Mma(arch=89, a="e4m3", b="e5m2", accumulator="f16", instruction=(16, 8, 32)))

nightly = Suite([Mma(**fields) for fields in INSTRUCTIONS if fields["arch"] == 89], level="nightly")

import subprocess
import sys

_CHURN = """
import resource, sys
from conformance.allocator import keep_freed_memory

if sys.argv[1] == "True":
    keep_freed_memory()
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(20):
    arrays = [b"x" * (4 << 20) for _ in range(8)]
    del arrays
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


def test_freed_arrays_are_reused_without_page_faults():
    plain, tuned = (
        int(subprocess.check_output([sys.executable, "-c", _CHURN, str(tunes)])) for tunes in (False, True)
    )
    assert tuned <= plain / 5

"""Arrays that carry their own rounding error, so that a NumPy function yields its own bound."""

from conformance.reference.tracking import elementwise, rearranging, summing
from conformance.reference.tracking.arithmetic import Arithmetic
from conformance.reference.tracking.tracked import Tracked, Unfollowed

# The three modules register their rules as they are imported.
__all__ = ["Arithmetic", "Tracked", "Unfollowed", "elementwise", "rearranging", "summing"]

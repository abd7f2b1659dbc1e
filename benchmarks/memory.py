"""Peak memory, in one unit on every system."""

import resource
import sys

MEGABYTE = 10**6


def peak_megabytes(usage=None):
    """Of a child, from what `os.wait4` said of it, or else of this process."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / MEGABYTE

"""Run a command, and print its seconds and its peak memory in MB.

A process's peak starts at its parent's, so the parent must be as small as this one.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    print(
        time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    )
    sys.exit(status)

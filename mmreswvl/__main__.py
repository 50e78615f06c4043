"""`python -m mmreswvl`."""

import sys

from mmreswvl.cli import main

if __name__ == "__main__":
    sys.exit(main())

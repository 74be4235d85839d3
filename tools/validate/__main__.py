"""python -m tools.validate DATA_FOLDER [SUBJECT...]"""

import sys
from pathlib import Path

from tools.findings import show, subjects

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    met = [show(subject, subject.check(Path(sys.argv[1]))) for subject in subjects(__package__, sys.argv[2:])]
    sys.exit(not all(met))

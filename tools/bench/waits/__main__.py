import sys

from tools.bench import waits
from tools.findings import show

if __name__ == "__main__":
    sys.exit(not show(waits, waits.measure(sys.argv[1:])))

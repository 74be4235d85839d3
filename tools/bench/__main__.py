"""python -m tools.bench [SUBJECT...]: run it on an otherwise idle machine."""

import sys

from tools.findings import show, subjects

if __name__ == "__main__":
    met = [show(subject, subject.measure()) for subject in subjects(__package__, sys.argv[1:])]
    sys.exit(not all(met))

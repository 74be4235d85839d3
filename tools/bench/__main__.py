"""python -m tools.bench [SUBJECT...]: run it on an otherwise idle machine."""

import sys

from tools.findings import show, subjects

# Each takes from a few minutes to half an hour, so it runs only when it is named.
LONG = (
    "habits",
    "absences",
    "answers",
    "background",
    "binaural_losses",
    "auditory_filter",
    "draws",
    "digits",
    "ema_coverage",
    "groups",
    "histories",
    "many_logs",
    "outcome_noise",
    "path_changes",
    "releases",
    "robustness",
    "soak",
    "speech_accuracy",
    "speech_steering",
    "unusual_listeners",
    "waits",
    "yes_no",
)

if __name__ == "__main__":
    wanted = sys.argv[1:]
    met = [show(subject, subject.measure()) for subject in subjects(__package__, wanted, LONG)]
    if not wanted:
        print(f"\nLeft out for their length: {', '.join(LONG)}. Name them to run them.")
    sys.exit(not all(met))

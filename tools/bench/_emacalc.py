"""Times EmaCalc's iterations. It runs in the peer's own Python: python _emacalc.py FOLDER BUDGET_S"""

import json
import sys
import time
import tomllib
from pathlib import Path

FEW_PARTICLES, CHEAP_ITERATIONS = 50, 12


def main(folder: Path, budget_s: float) -> None:
    import numpy as np
    from EmaCalc import ema_data, ema_group, ema_model, ema_respondent

    settings = tomllib.loads((folder / "study.toml").read_text())
    labels = {name: [str(label) for label in order] for name, order in settings["order"].items()}
    frame = ema_data.EmaFrame.setup(
        situations={name: labels[name] for name in ("Phase", "Situation")},
        phase_key="Phase",
        attributes={name: labels[name] for name in settings["attributes"]},
    )
    data = ema_data.EmaDataSet.load(frame, folder, fmt="csv", participant="Participant", dtype=str)
    ema_group.usePool = False

    # Its first iterations are by far the slowest, so they are run with few particles and are not counted.
    particles, ema_respondent.N_SAMPLES = ema_respondent.N_SAMPLES, FEW_PARTICLES
    model = ema_model.EmaModel.initialize(data, effects=[("Phase", "Situation")], seed=1)
    for _ in range(CHEAP_ITERATIONS):
        model.adapt()
    ema_respondent.N_SAMPLES = particles
    people = list(model.groups[()].participants.values())
    for person in people:
        person.xi = np.tile(person.xi, (particles // FEW_PARTICLES, 1))
    times: list[float] = []
    while sum(times) < budget_s:
        start = time.process_time()
        model.adapt()
        times.append(time.process_time() - start)
    print(json.dumps({"iterations_s": times, "particles": len(people[0].xi)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))

"""Says what is wrong with a log, and what that has cost."""

from dataclasses import dataclass
from pathlib import Path

from runner.errors import InputError
from runner.log.reader import read_log


@dataclass(frozen=True)
class Verdict:
    path: Path
    answered: int
    finished: bool
    problems: list[str]


def verify(path: Path) -> Verdict:
    try:
        log = read_log(path)
    except InputError as error:
        return Verdict(path, 0, False, [str(error)])
    problems = log.problems
    expected: dict[int, int] = {}
    for outcome in log.outcomes:
        part, number = outcome.presented.part, outcome.presented.trial.number
        due = expected.get(part, 1)
        where = f" of part {part + 1}" if len(log.header.parts) > 1 else ""
        if number > due:
            lost = f"trial {due}" if number == due + 1 else f"trials {due} to {number - 1}"
            problems.append(f"no answer is left for {lost}{where}")
        elif number < due:
            problems.append(f"trial {number}{where} is there twice")
        expected[part] = number + (outcome.void is None)
    return Verdict(path, sum(item.void is None for item in log.outcomes), log.finished, problems)

"""The console's paperwork: the queue, the calibration and the logs. It runs in a process of its own."""

import functools
import heapq
import multiprocessing
import os
import signal
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from calibration import CalibrationError, check_warning, last_check, load_calibration
from hearsteer.booth.batteries.visits_left import is_visit, standing_of, standings
from hearsteer.booth.console.live import live_view
from hearsteer.booth.console.messages import Health, Run, Settings, Wording
from hearsteer.booth.console.reporter import wording_of
from hearsteer.booth.queue.jobs import Job, Queue
from hearsteer.logs.booths import booth_of
from hearsteer.logs.finding import KnownLog, find_logs
from hearsteer.logs.history import History
from hearsteer.logs.links import Links
from hearsteer.logs.people import split_name
from hearsteer.logs.withdrawals import without_withdrawn
from runner.errors import InputError
from runner.log.records import Kind
from runner.study.battery import Battery
from runner.study.battery_files import built_in_batteries, load_study_or_battery
from runner.study.files import built_in_studies

MOST_LISTED = 50
MOST_ORDERS_TRIED = 24
MOST_LEFT_LISTED = 200  # those who were here last; `hearsteer visits` has everyone
LOOK_AGAIN_S = 60  # for changes that leave the data folder's own time as it was


def prepare_process() -> None:
    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(19)
    threadpool_limits(1)
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which would outlive this process
    threading.Thread(target=leave_with_parent, daemon=True).start()


def live(settings: Settings, run: Run) -> dict[str, Any]:
    return live_view(Path(settings.data), run)


def papers(settings: Settings) -> tuple[dict[str, Any], Wording]:
    """The console's sections that come from files, and the wording for the first job."""
    queue, rows, upcoming = Queue(Path(settings.data)), [], Wording()
    for place, number in enumerate(queue.waiting()[:MOST_LISTED]):
        try:
            job = queue.read(number)
            upcoming = upcoming if place else _first_wording(queue.data, number, job, _kind(settings))
        except (InputError, OSError) as error:
            rows.append({"id": number, "listener": f"Job {number}", "study": "", "note": str(error)})
            continue
        rows.append(
            {"id": number, "listener": job.listener, "study": Path(job.study).name, "note": _note(job)}
        )
    return {
        "queue": rows,
        "calibration": _calibration(settings),
        "studies": list(_studies(settings)),
    }, upcoming


def add_job(
    settings: Settings,
    listener: str,
    study: str,
    cap_db_spl: float | None,
    resume: bool,
    log: str | None = None,
) -> None:
    """A study can run code, so a browser can only choose among those that the booth offers."""
    studies = _studies(settings)
    if study not in studies:
        raise InputError(f"This booth offers no study '{study}'.")
    job = Job(
        listener=listener.strip(), study=studies[study], cap_db_spl=cap_db_spl, resume=resume, log_id=log
    )
    Queue(Path(settings.data)).add(job, _kind(settings))


def remove_job(settings: Settings, number: int) -> None:
    Queue(Path(settings.data)).remove(number)


def archive(settings: Settings, running: str | None) -> dict[str, Any]:
    """The newest logs, and what each listener has left of a battery."""
    data = Path(settings.data)
    offered = {Path(name).stem: name for name in _studies(settings)}
    changed_ns = [folder.stat().st_mtime_ns for folder in (data, Queue(data).folder) if folder.exists()]
    logs, left = _archive(data, running, *changed_ns, time.monotonic() // LOOK_AGAIN_S)
    return {
        "logs": [row | {"study": offered.get(row["name"])} for row in logs],
        "left": [row | {"study": offered.get(row["name"])} for row in left],
    }


@functools.lru_cache(maxsize=1)
def _archive(data: Path, running: str | None, *_state: float) -> tuple[list[dict], list[dict]]:
    logs, links, booth = without_withdrawn(find_logs(data).logs), Links.read(data), booth_of(data)
    begun = [item for item in standings(logs, links) if item.left]
    last_seen = {log.listener: _written_ns(log) for log in sorted(logs, key=_written_ns)}
    recent = heapq.nlargest(MOST_LEFT_LISTED, begun, key=lambda item: last_seen[item.listener])
    left = []
    for item in sorted(recent, key=lambda item: (item.battery, item.listener)):
        listener, their_booth = split_name(item.listener)
        if their_booth is None or their_booth in links.linked_with(listener, booth):
            text = f"{len(item.left)} of {item.visits} left. Next: {', '.join(item.left[min(item.left)])}"
            left.append({"listener": listener, "name": item.battery, "text": text})
    running_file = str(data / running) if running else None
    ended = (log for log in logs if running_file not in log.copies)
    newest = heapq.nlargest(MOST_LISTED, ended, key=_written_ns)
    return [_log_row(data, log) for log in newest], left


def _written_ns(log: KnownLog) -> int:
    return log.copies[log.file].stamp[1]


def _log_row(data: Path, log: KnownLog) -> dict[str, Any]:
    summary = log.summary
    return {
        "id": summary.id,
        "file": str(log.path.relative_to(data)),
        "listener": split_name(log.listener)[0],
        "name": summary.name,
        "started": f"{datetime.fromisoformat(summary.identity.started):%Y-%m-%d %H:%M}",
        "finished": not summary.parts_left,
    }


def _kind(settings: Settings) -> Kind:
    return "simulated" if settings.simulated else "measured"


def _note(job: Job) -> str:
    notes = {
        "resumes": job.resume or job.log,
        f"visit {job.visit}": job.visit,
        "clinic's audiogram": job.audiogram,
        f"cap {job.cap_db_spl or 0:g} dB SPL": job.cap_db_spl is not None,
    }
    return ", ".join(note for note, applies in notes.items() if applies)


def _studies(settings: Settings) -> dict[str, str]:
    """What the queue takes, by what the console shows."""
    own = sorted(Path(settings.studies).glob("*.toml")) if settings.studies else []
    built_in = {name: name for name in built_in_studies() + built_in_batteries()}
    return {path.name: str(path) for path in own} | built_in


@functools.lru_cache(maxsize=1)
def _first_wording(data: Path, _number: int, job: Job, kind: Kind) -> Wording:
    """None in particular, where it is not yet settled which of two different studies comes first."""
    study = load_study_or_battery(job.study)
    if not isinstance(study, Battery):
        return wording_of(study)
    if job.visit or job.audiogram:
        return Wording()
    visits = [log for log in History.read(data, job.listener, kind).own if is_visit(log, study.name)]
    left = standing_of(visits).left if visits else {}
    names = {studies[0] for studies in list(left.values())[:1]}
    names = names or {study.schedule(group)[0][0] for group in range(MOST_ORDERS_TRIED)}
    first, *others = (wording_of(item) for item in study.studies.values() if item.name in names)
    return first if all(other == first for other in others) else Wording()


def _calibration(settings: Settings) -> list[Health]:
    if settings.simulated:
        return [Health("Calibration", "idle", "Simulated, and silent")]
    path = Path(settings.calibration)
    try:
        calibration = load_calibration(path)
    except (CalibrationError, OSError) as error:
        return [Health("Calibration", "bad", str(error))]
    kind = "measured" if calibration.response else "flat"
    found = Health("Calibration", "good", f"{calibration.device}, {kind}, {calibration.date or 'undated'}")
    try:
        warning = check_warning(check := last_check(path), calibration)
    except (CalibrationError, OSError) as error:
        return [found, Health("Daily check", "bad", str(error))]
    if warning or not check:
        return [found, Health("Daily check", "warning", str(warning))]
    return [found, Health("Daily check", "good", f"Passed {check.time:%Y-%m-%d %H:%M}")]

import asyncio
import contextlib
import json
import logging
import resource
import signal
import socket
import ssl
import stat
import subprocess
import sys
import time

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from hearsteer.booth.console import access, opening
from hearsteer.booth.console.board import Board
from hearsteer.booth.console.link import Link
from hearsteer.booth.console.messages import Shown, Wording
from hearsteer.booth.console.screen import may_press, texts_for
from hearsteer.io.ssh import SshSettings
from runner.boxes.base import STOP, Cue
from runner.study.screen import Screen
from tools.scripted import FLAT, save_checked
from tools.ssh_server import ssh_server


def feed(url, path, token, **more):
    return connect(f"{url.replace('http', 'ws')}{path}?token={token}", proxy=None, open_timeout=90, **more)


def test_every_request_needs_its_own_token(booth):
    operator, screen = booth.access.operator_token, booth.access.screen_token
    number = booth.queue("Ann")
    for path, body in [
        ("/", None),
        ("/api/state", None),
        ("/report", None),
        ("/nothing", None),
        ("/api/start", {}),
    ]:
        for token in ("", "wrong", "é", screen):
            assert booth.request(path, body, token)[0] == 403
    assert booth.request("/screen", token="")[0] == 403
    for path, token in [("/api/live", ""), ("/api/live", screen), ("/screen/live", "")]:
        with pytest.raises(InvalidStatus):
            feed(booth.url, path, token)
    assert booth.server.queue.read(number).log is None
    status, page = booth.request("/screen", token=screen)
    assert status == 200 and operator not in page
    assert booth.request("/api/state")[0] == 200


def test_the_tokens_are_kept_from_other_users(booth):
    assert stat.S_IMODE((booth.server.queue.data / access.NAME).stat().st_mode) & 0o027 == 0
    process = booth.until(lambda: booth.simulated.console.process)
    assert booth.access.operator_token not in " ".join(process.args)


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/api/queue", {"listener": "A", "study": "../quick.toml"}, 400, "offers no study"),
        ("/api/queue", {"listener": " ", "study": "binaural"}, 400, "printable"),
        ("/api/queue", {"listener": "A", "study": "binaural", "cap_db_spl": 130}, 400, "cap_db_spl"),
        ("/api/queue", {"listener": "A" * 5000, "study": "binaural"}, 413, "bytes"),
        ("/api/unqueue", {"id": 999}, 400, "No job 999"),
        ("/api/answer", {"cue": 0, "buttons": [1]}, 409, "did not take"),
        ("/report?log=../quick.toml", None, 404, "no such log"),
    ],
)
def test_bad_requests_are_refused_with_the_reason(booth, path, body, status, message):
    answer = booth.request(path, body)
    assert answer[0] == status and message in answer[1]
    assert not booth.server.queue.waiting()


def test_a_screen_can_only_give_the_answers_on_offer():
    question = Shown(7, "answer", 4, (2, 3))
    assert may_press(question, (3,))
    assert not any(may_press(question, buttons) for buttons in [(), (1,), (STOP,), (2, 3, 2)])
    assert not may_press(Shown(7, "interval", 4, (2, 3)), (2,))
    assert not may_press(Shown(7, "ready"), (STOP,))


def test_trials_go_on_while_the_web_server_is_frozen_and_after_it_dies(booth):
    booth.simulated.speed = 10_000
    number = booth.queue("Bob", trials=120)
    first = booth.until(lambda: booth.simulated.console.process)
    first.send_signal(signal.SIGSTOP)
    try:
        booth.server.start()
        booth.until(lambda: number in booth.server.queue.done())
    finally:
        first.kill()
    assert sum(item.void is None for item in booth.log(number).outcomes) == 120

    def shown_trials():
        run = json.loads(booth.request("/api/state")[1])["status"]["run"]
        return run and run["listener"] == "Bob" and run["parts"][0]["answered"]

    booth.until(lambda: shown_trials() == 120)


def test_a_warning_during_the_run_reaches_the_console(booth):
    booth.queue("Cleo")
    booth.server.start()
    booth.until(lambda: booth.server.status.state == "measuring")
    logging.getLogger("hearsteer").warning("The listener stopped answering.")
    booth.until(lambda: "The listener stopped answering." in booth.request("/api/state")[1])


def test_a_stalled_reader_holds_up_nobody_and_then_gets_only_the_latest():
    async def scenario():
        board = Board()
        stalled, quick = board.changes(), board.changes()
        await anext(stalled), await anext(quick)
        for count in range(100):
            board.post("count", count)
            assert json.loads(await anext(quick)) == {"count": count}
        assert json.loads(await anext(stalled)) == {"count": 99}

    asyncio.run(scenario())


@pytest.fixture
def channel():
    near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with near, far:
        yield near, lambda kind, **fields: far.send(json.dumps({"type": kind, **fields}).encode())


def test_a_late_touch_does_not_answer_the_next_trial(channel):
    near, send = channel
    link = Link(near, None)
    send("Screens", connected=[1])
    for phase in ("answer", "interval", "answer"):
        link.show(Cue(phase, 2, (1, 2)))
    send("Pressed", cue=1, buttons=[1])
    send("Pressed", cue=3, buttons=[2])
    assert [press.button for press in link.wait(0)] == [2]


@pytest.mark.parametrize("kind", ["idle", "half a request", "half an order", "idle feed"])
def test_pause_and_stop_get_past_1100_connections(booth, kind):
    token = booth.access.operator_token
    sent = {
        "idle": "",
        "half a request": "GET / HTTP/1.1\r\nHo",
        "half an order": f"POST /api/queue?token={token} HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{{",
        "idle feed": f"GET /api/live?token={token} HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\n"
        f"Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {'A' * 22}==\r\n\r\n",
    }[kind]
    process = booth.until(lambda: booth.simulated.console.process)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (1024, most_files))  # a service's usual limit
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    number = booth.queue("Finn")
    booth.server.start()
    booth.until(lambda: booth.server.status.state == "measuring")
    with contextlib.ExitStack() as stack:
        for _ in range(1100):
            stack.enter_context(socket.create_connection(("127.0.0.1", booth.access.port))).sendall(
                sent.encode()
            )
        assert booth.request("/api/pause", {})[0] == 204
        booth.until(lambda: booth.server.status.state == "paused")
        with feed(booth.url, "/api/live", token) as live:
            live.send(json.dumps({"order": "stop"}))
            booth.until(lambda: number in booth.server.queue.done())
    assert booth.server.queue.read(number).outcome == "stopped by the operator"


@pytest.mark.parametrize("task", ["forced-choice", "yes-no", "detection", "matrix", "spoken"])
def test_both_languages_have_every_text(task):
    english, german = (texts_for(Wording(task), language) for language in ("en", "de"))
    assert english.keys() == german.keys() >= set(Screen.__struct_fields__) - {"buttons"}
    assert "" != english["instructions"] != german["instructions"]


def test_the_console_is_reached_through_an_ssh_tunnel(cli, booth, tmp_path):
    def first_message(port, token):
        with feed(f"http://127.0.0.1:{port}", "/api/live", token) as live:
            return json.loads(live.recv())

    async def scenario(server):
        address, settings = f"booth:{booth.server.queue.data}", SshSettings(config=server.config)
        async with opening.tunnel(address, settings) as (found, port, closed):
            assert port != booth.access.port
            assert "status" in await asyncio.to_thread(first_message, port, found.operator_token)
            server.link.drop_connections()
            await closed

    with ssh_server(tmp_path) as server:
        asyncio.run(scenario(server))
        assert "No console" in cli.refusal("console", f"booth:{tmp_path}", "--ssh-config", server.config)
    assert booth.access.address() in cli("console", booth.server.queue.data, "--no-browser").stdout


def test_a_console_that_is_ended_leaves_no_file_with_the_token(booth, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("BROWSER", "true")
    command = [sys.executable, "-m", "hearsteer", "console", str(booth.server.queue.data)]
    with subprocess.Popen(command) as console:
        while not list(home.glob("*.html")):
            assert console.poll() is None
            time.sleep(0.05)
        console.terminate()
    assert not list(home.glob("*.html"))


@pytest.fixture
def serve(tmp_path):
    save_checked(FLAT, tmp_path / "booth.toml")
    return [
        "serve",
        "--calibration",
        tmp_path / "booth.toml",
        "--box",
        "screen",
        "--data",
        tmp_path,
        "--port",
        "0",
    ]


def test_another_address_needs_tls(cli, serve, tmp_path):
    assert "needs TLS" in cli.refusal(*serve, "--listen", "127.0.0.1")
    wrong = ["--tls-cert", tmp_path / "booth.toml", "--tls-key", tmp_path / "booth.toml"]
    assert "no PEM" in cli.refusal(*serve, "--listen", "127.0.0.1", *wrong)


def test_serve_gives_a_tablet_its_screen_over_tls_and_keeps_its_token(serve, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=booth -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    (tmp_path / access.NAME).write_text('{"format":1,"port":1,"operator_token":"old","screen_token":"kept"}')
    options = ["--listen", "127.0.0.1:0", "--tls-cert", certificate, "--tls-key", key, "--language", "de"]
    with subprocess.Popen(
        [sys.executable, "-m", "hearsteer", *serve, *options], stderr=subprocess.PIPE
    ) as process:
        try:
            while (granted := access.load(tmp_path / access.NAME)).port == 1:
                assert process.poll() is None
                time.sleep(0.05)
            assert granted.operator_token != "old"
            with feed(f"http://127.0.0.1:{granted.port}", "/api/live", granted.operator_token) as live:
                url, _, token = json.loads(live.recv())["about"]["screen"].partition("/screen?token=")
            assert url.startswith("https://") and token == "kept"
            with feed(
                url, "/screen/live", token, ssl=ssl.create_default_context(cafile=certificate)
            ) as screen:
                assert json.loads(screen.recv())["screen"]["texts"]["welcome"] == "Willkommen"
        finally:
            process.terminate()
        # This ends only once the web server and its helper, which share the pipe, have gone too.
        assert granted.operator_token.encode() not in process.stderr.read()
    assert process.returncode == 0


def test_the_demo_runs_a_simulated_listener_behind_the_console(tmp_path):
    command = [sys.executable, "-m", "hearsteer", "demo", "--console", "--no-browser", "--data", tmp_path]
    with subprocess.Popen([*command, "--speed", "50"], stdout=subprocess.PIPE, text=True) as process:
        try:
            url, _, token = [process.stdout.readline() for _ in range(2)][1].split()[-1].partition("/?token=")
            with feed(url, "/api/live", token) as live:
                news = next(news for news in map(json.loads, live) if news.get("live", {}).get("estimates"))
            assert news["live"]["estimates"][0]["name"] == "sigma_mon"
        finally:
            process.terminate()
    assert process.returncode == 0

"""Which losses of a screen pause a test, first on the booth's side alone and then with a browser."""

import contextlib
import os
import socket

import msgspec
import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from hearsteer.booth.console import screen_watch
from hearsteer.booth.console.link import Link
from hearsteer.booth.console.messages import Pressed, Screens
from runner.boxes import open_box
from runner.boxes.base import STOP, Cue, monotonic_s
from runner.errors import DeviceLost
from runner.log.records import Paused


class Detection:
    """A one-button test that has just begun, with screens 1 and 2 open."""

    def __init__(self, near, far, buttons):
        self.link, self.far = Link(near, buttons), far
        assert not self.pauses_after(Screens({1, 2}))
        self.link.screens.follow("measuring")
        self.link.show(Cue("answer", 0, (1,), task="detection"))

    def pauses_after(self, *messages):
        for message in messages:
            self.far.send(msgspec.json.encode(message))
        try:
            self.presses = [press.button for press in self.link.wait(0)]
        except DeviceLost:
            return True
        return False


@pytest.fixture(params=["screen alone", "with buttons"])
def test(request):
    near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    finger, port = os.openpty()
    with near, far, contextlib.closing(open_box(f"serial:{os.ttyname(port)}")) as buttons:
        detection = Detection(near, far, buttons if request.param == "with buttons" else None)
        detection.finger = finger
        yield detection


def test_the_screen_that_answered_is_missed_until_one_is_touched(test):
    assert not test.pauses_after(Pressed(1, (1,), screen=1))
    assert test.pauses_after(Screens({2}))
    test.link.show(Cue("paused"))
    assert test.pauses_after(Screens({2, 3}), Pressed(1, (1,), screen=2))
    assert not test.pauses_after(Pressed(2, (1,), screen=3)) and test.presses == []


def test_a_spare_screen_may_go_only_once_another_has_answered(test):
    assert not test.pauses_after(Pressed(1, (1,), screen=1), Screens({1}))
    test.link.screens.follow("preparing")
    assert test.pauses_after(Screens({1, 2}), Screens({1}))


def test_a_short_stall_voids_a_tone_and_needs_no_touch_to_end(test):
    assert not test.pauses_after(Pressed(1, (1,), screen=1), Screens({1, 2}, stalled={2}))
    assert test.pauses_after(Screens({1, 2}, stalled={1}))
    test.link.show(Cue("paused"))
    assert test.pauses_after() and not test.pauses_after(Screens({1, 2}))
    test.link.show(Cue("answer", 3, (1, 2, 3)))  # a choice waits for its answer
    assert not test.pauses_after(Screens({1, 2}, stalled={1}))


def test_a_silent_web_server_loses_every_screen(test, monkeypatch):
    monkeypatch.setattr(screen_watch, "monotonic_s", lambda: monotonic_s() + 4)
    assert test.pauses_after()


def test_a_stop_counts_however_late_and_also_in_a_pause(test):
    assert test.pauses_after(Screens({2}))
    assert not test.pauses_after(Pressed(0, (STOP,), screen=2)) and test.presses == [STOP]


@pytest.mark.parametrize("test", ["with buttons"], indirect=True)
def test_a_listener_can_go_on_with_the_buttons(test):
    assert test.pauses_after(Screens(set()))
    os.write(test.finger, b"1")
    end_s = monotonic_s() + 90
    while test.pauses_after():
        assert monotonic_s() < end_s
    assert test.presses == [1] and not test.pauses_after(Screens({3}), Screens(set()))


HIDE = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_an_audiogram_pauses_whenever_its_screen_goes_and_the_listener_can_stop_it(booth, open_page):
    booth.simulated.answers_itself, booth.simulated.speed = False, 1
    spare, page = (open_page(booth.access.address(screen=True)) for _ in range(2))
    number = booth.queue("Gus", "audiogram")
    expect(spare.locator("#go")).to_be_visible()
    expect(page.locator("#stop")).to_be_hidden()
    booth.simulated.console.link.screens.is_on = True
    page.tap("#go")

    def expect_pause():
        expect(spare.locator("#heading")).to_have_text("The test is paused.")
        assert isinstance(booth.log(number).records[-1], Paused)

    for lose in (page.reload, lambda: page.evaluate(HIDE, True)):
        page.get_by_text("I hear it").tap()
        lose()
        expect_pause()
        page.evaluate(HIDE, False)
        page.get_by_text("Go on").tap()
    page.get_by_text("I hear it").tap()
    page.close()
    expect_pause()

    spare.get_by_text("Go on").tap()
    spare.get_by_text("Hold to stop the test").tap()
    assert spare.evaluate("stopping") is None  # a slip
    spare.hover("#stop")
    spare.mouse.down()
    booth.until(lambda: booth.server.status.state in ("changeover", "ready"))
    assert booth.log(number).records[-1].stop_reason == "stopped by the listener"


def test_a_frozen_screen_pauses_a_test_though_another_is_alive(booth, open_page):
    booth.simulated.answers_itself, booth.simulated.speed = False, 1
    spare = open_page(booth.access.address(screen=True))
    booth.queue("Ida", "audiogram")
    booth.simulated.console.link.screens.is_on = True
    expect(spare.locator("#go")).to_be_visible()
    with connect(
        f"{booth.url.replace('http', 'ws')}/screen/live?token={booth.access.screen_token}", proxy=None
    ):
        booth.server.start()
        expect(spare.locator("#heading")).to_have_text("The test is paused.")

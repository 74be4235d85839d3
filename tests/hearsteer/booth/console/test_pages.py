"""Both pages in headless Chromium."""

import contextlib
import dataclasses
import json

import pytest
from playwright.sync_api import TimeoutError as PageTimeout
from playwright.sync_api import expect

from hearsteer.booth.console.demo import simulated_booth
from hearsteer.booth.console.hosting import Options
from hearsteer.booth.console.messages import Part, Run, Status, Wording
from hearsteer.booth.queue.jobs import Job
from runner.boxes.base import CONFIRM, DONE, ERASE, TYPED, Cue, monotonic_s
from runner.log.records import Paused
from runner.tasks.base import Presentation
from runner.tasks.digits import Digits
from runner.tasks.rating import Rating


def tap_until_taken(page, selector):
    """On a busy machine the page may just be reconnecting, and a listener would touch it again."""
    cue = page.evaluate("view.cue")
    for _ in range(10):
        page.tap(selector)
        with contextlib.suppress(PageTimeout):
            return page.wait_for_function(f"() => view.cue > {cue}", timeout=9000)
    raise AssertionError("the touch was never taken")


def test_the_operator_takes_a_listener_from_the_queue_to_the_report(booth, open_page):
    page = open_page(booth.access.address())
    page.select_option("[name=study]", "quick.toml")
    for name in ("<b>Ann</b>", "Bob"):
        page.fill("[name=listener]", name)
        page.click("text=Add to queue")
        expect(page.locator("#queue")).to_contain_text(name)
        expect(page.locator("[name=listener]")).to_have_value("")
    page.get_by_label("Remove Bob").click()
    expect(page.locator("#queue li")).to_have_count(1)
    (number,) = booth.server.queue.waiting()

    page.click("#start")
    expect(page.locator("#estimates figure svg")).to_have_count(4)
    expect(page.locator("#who")).to_contain_text("<b>Ann</b>")
    page.click("#pause")
    expect(page.locator("#state")).to_have_text("paused")
    answered = [item for item in booth.log(number).outcomes if item.void is None]
    expect(page.locator("#readings")).to_contain_text(f"Trials{len(answered)}of at most 840")
    expect(page.locator("#readings")).to_contain_text("min")
    expect(page.locator("#answers table")).to_contain_text(f"{len(answered)}N")
    expect(page.locator("#dose")).to_contain_text("%")
    page.click("text=Go on")
    expect(page.locator("#state")).to_have_text("measuring")
    page.click("#stop")
    expect(page.locator("#message")).to_have_text("Ended: stopped by the operator")

    log = booth.log(number)
    assert [item.reason for item in log.of_type(Paused)] == ["operator"]
    logged = log.results[0].estimates["sigma_bin"].value
    shown = "parseFloat(document.querySelectorAll('#estimates .value')[1].firstChild.data)"
    page.wait_for_function(f"() => Math.abs({shown} / {logged} - 1) < 0.01")
    with page.expect_popup() as popup:
        page.locator("#logs li", has_text="Ann").get_by_text("Open").click()
    expect(popup.value.locator("h1")).to_contain_text("<b>Ann</b>")
    page.locator("#logs li", has_text="Ann").get_by_text("Resume").click()
    expect(page.locator("#queue")).to_contain_text("resumes")


def test_the_console_shows_what_a_listener_has_left(booth, open_page):
    page = open_page(booth.access.address())
    booth.simulated.speed = 1000
    booth.queue("Cem", "two-days")
    page.click("#start")
    expect(page.locator("#left")).to_contain_text("1 of 2 left. Next: gap-detection")


def test_the_listener_answers_by_touch_and_never_learns_the_target(booth, open_page):
    booth.simulated.answers_itself, booth.simulated.speed = False, 2
    messages = []
    page = open_page(booth.access.address(screen=True), lambda text: messages.append(json.loads(text)))
    number = booth.queue("Dora", "german", trials=4, seed=1)
    expect(page.locator("#instructions")).to_contain_text("Sie hören")
    assert page.evaluate("parseFloat(getComputedStyle(instructions).fontSize)") >= 24
    tap_until_taken(page, "#go")
    for button in (2, 3, 3, 2):
        expect(page.locator("#heading")).to_have_text("Wo war der <Ton>?")
        assert page.locator("#marks button").all_inner_texts() == ["2", "3"]
        tap_until_taken(page, f"[data-button='{button}']")
    # The study is unfinished, as after any stop: no welcome, and still in the listener's language.
    expect(page.locator("#heading")).to_contain_text("Der Test wurde angehalten.")
    expect(page.locator("#instructions")).to_be_empty()

    outcomes = [item for item in booth.log(number).outcomes if item.void is None]
    assert [item.answer for item in outcomes] == [2, 3, 3, 2]
    assert {item.presented.target for item in outcomes} == {2, 3}
    # Whichever the target, the page was told the same in each phase before the answer.
    views = [message["screen"] for message in messages if message]
    told = {}
    for view in (view for view in views if view["phase"] in ("interval", "gap", "answer")):
        rest = {name: value for name, value in view.items() if name not in ("cue", "progress", "begun")}
        assert told.setdefault((view["phase"], view["marked"]), rest) == rest
    assert {phase for phase, _ in told} == {"interval", "gap", "answer"}


class Stage:
    """A console whose cues the test gives."""

    def __init__(self, link, access):
        self.link, self.access = link, access

    def show(self, cue, task=None, sentence=(), **looks):
        wording = Wording(task or cue.task, buttons_are_intervals=cue.task == "forced-choice", **looks)
        part = Part("study", "dB", wording, None, None, 1, False)
        run = Run("Eva", "study", "none", [part], 0, 0, [], 0, None, 90, list(sentence), {}, None)
        self.link.send(Status("measuring", 1, "", run))
        self.link.show(cue)

    def presses_from(self, touch):
        for _ in range(10):
            touch()
            if presses := self.link.wait(monotonic_s() + 9):
                return [press.button for press in presses]
        return []


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with simulated_booth(tmp_path_factory.mktemp("stage"), 1, options=Options(port=0)) as (simulated, access):
        yield Stage(simulated.console.link, access)


def test_marks_feedback_and_rests(stage, open_page):
    page = open_page(stage.access.address(screen=True))
    stage.show(Cue("interval", 3, (1, 2, 3), 2))
    expect(page.locator(".lit")).to_have_text("2")
    expect(page.locator("#marks button:enabled")).to_have_count(0)
    stage.show(Cue("answer", 3, (1, 2, 3)))
    expect(page.locator("#marks button:enabled")).to_have_count(3)
    assert stage.presses_from(lambda: page.keyboard.press("3")) == [3]
    page.evaluate(
        "new MutationObserver(() => window.saw ||= heading.textContent.includes('Wrong'))"
        ".observe(heading, {childList: true})"
    )
    stage.show(Cue("wrong", 3, (1, 2, 3)))
    page.wait_for_function("() => window.saw")
    stage.show(Cue("rest"))
    assert stage.presses_from(lambda: page.get_by_text("Go on").tap()) == [1]


@pytest.mark.parametrize(
    ("cue", "label", "button"),
    [
        (Cue("answer", 1, (1, 2), task="yes-no"), "No", 2),
        (Cue("answer", 0, (1,), task="detection"), "I hear it", 1),
    ],
)
def test_other_tasks_get_their_own_buttons(stage, open_page, cue, label, button):
    page = open_page(stage.access.address(screen=True))
    stage.show(cue)
    assert stage.presses_from(lambda: page.get_by_role("button", name=label, exact=True).tap()) == [button]


def test_the_word_grid_sends_one_word_for_each_column(stage, open_page):
    page = open_page(stage.access.address(screen=True))
    grid = tuple(tuple(f"w{slot}-{word}" for word in range(1, 11)) for slot in range(1, 6))
    codes = (*(1000 * slot + word for slot in range(1, 6) for word in range(1, 11)), DONE)
    stage.show(Cue("answer", 1, codes, task="matrix", words=grid))
    for word in ("w1-2", "w1-3", "w2-1", "w2-1", "w5-10"):
        page.get_by_text(word, exact=True).tap()
    assert page.evaluate(
        "document.querySelector('main').scrollHeight <= document.querySelector('main').clientHeight"
    )
    assert stage.presses_from(lambda: page.tap("#go")) == [1003, 5010, DONE]


def test_the_operator_scores_a_spoken_sentence_that_the_screen_never_sees(stage, open_page):
    messages = []
    screen = open_page(stage.access.address(screen=True), messages.append)
    console = open_page(stage.access.address())
    stage.show(
        Cue("answer", 1, (1001, 2004, DONE), task="matrix"), "spoken", [(1001, "Peter"), (2004, "buys")]
    )
    expect(screen.locator("#heading")).to_have_text("Repeat the words that you heard.")
    expect(screen.locator("button:visible")).to_have_text(["Hold to stop the test"])
    console.click("text=buys")
    assert stage.presses_from(lambda: console.click("#sentence >> text=OK")) == [2004, DONE]
    assert messages and not any("Peter" in text or "1001" in text for text in messages)


def test_pause_works_while_the_browser_waits_for_reports(booth, open_page):
    page = open_page(booth.access.address())
    page.route("**/api/pause", lambda route: None)  # never sent, as when six reports are being fetched
    booth.queue("Hanna")
    page.click("#start")
    page.click("#pause")
    expect(page.locator("#state")).to_have_text("paused")


def test_a_scale_takes_one_touch_and_digits_are_typed_corrected_and_confirmed(stage, open_page):
    page = open_page(stage.access.address(screen=True))
    scale = Rating(categories=("not heard", *[""] * 9, "<too loud>"), first=0)
    stage.show(scale.cue(Presentation(None), "answer"), layout=scale.layout, labels=scale.labels)
    assert stage.presses_from(lambda: page.tap("text=<too loud>")) == [10, CONFIRM]

    cue = Digits().cue(Presentation(None), "answer")
    stage.show(cue, layout="keypad", texts={"language": "de"})
    expect(page.locator("#entry")).to_have_text("___")
    expect(page.get_by_text("OK", exact=True)).to_be_disabled()
    number = page.evaluate("view.cue")
    assert stage.presses_from(lambda: page.tap("[data-button='0']")) == [TYPED[0]]
    assert stage.presses_from(lambda: page.tap("text=Löschen")) == [ERASE]
    assert stage.presses_from(lambda: page.keyboard.press("7")) == [TYPED[7]]
    stage.link.show(dataclasses.replace(cue, entry="735"))
    expect(page.locator("#entry")).to_have_text("735")
    assert page.evaluate("view.cue") == number  # or a key on its way would be dropped as late
    assert stage.presses_from(lambda: page.tap("text=OK")) == [CONFIRM]


def test_a_note_says_whose_it_is_when_the_next_listener_is_shown(booth, open_page):
    booth.queue("Ida", "intensity-discrimination", cap_db_spl=75, trials=1)
    booth.server.queue.add(Job(listener="Jon", study="intensity-discrimination"))
    page = open_page(f"{booth.url}/?token={booth.access.operator_token}")
    booth.server.start()
    booth.until(lambda: booth.server.status.state == "changeover")
    expect(page.get_by_text("Under the cap of 75 dB SPL")).to_contain_text("Ida: Under the cap")

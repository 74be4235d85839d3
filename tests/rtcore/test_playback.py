"""The compiled callback, called as PortAudio would call it."""

import ctypes
import time

import numpy as np
import pytest

from rtcore.playback import Player

RATE_HZ, FRAMES, UNDERFLOW = 48_000, 256, 4
CALLBACK = ctypes.CFUNCTYPE(
    ctypes.c_int, *[ctypes.c_void_p] * 2, ctypes.c_ulong, ctypes.c_void_p, ctypes.c_ulong, ctypes.c_void_p
)


@pytest.fixture
def player():
    return Player(RATE_HZ, 0.05)


def pull(player, buffers, flags=0, ahead_s=None):
    """Without timestamps, the callback takes the time from its first call and the frame count."""
    output = np.full((buffers, FRAMES, 2), np.nan, np.float32)
    times = np.zeros(3) if ahead_s is None else np.array([0, 1, 1 + ahead_s])
    for buffer in output:
        arguments = buffer.ctypes.data, FRAMES, times.ctypes.data, flags, player.state_address
        assert CALLBACK(player.callback_address)(None, *arguments) == 0
    return output.reshape(-1, 2)


def test_a_sound_is_copied_whole_from_its_scheduled_frame(player):
    sound = np.random.default_rng(0).uniform(0.1, 1, (1000, 2)).astype(np.float32)
    heard = [pull(player, 1)]
    player.schedule(sound, wanted_s := time.monotonic() + 0.5)
    while player.busy:
        heard.append(pull(player, 1))
    output, (first, onset_s) = np.concatenate(heard), player.start
    assert np.array_equal(output[first : first + 1000], sound) and np.count_nonzero(output) == sound.size
    assert onset_s >= wanted_s - 1e-9 and not player.was_cut


def test_stop_fades_within_10_ms_without_a_step(player):
    player.schedule(np.ones((RATE_HZ, 2), np.float32), 0)
    assert pull(player, 2).all()
    with pytest.raises(RuntimeError, match="has not ended"):
        player.schedule(np.ones((1, 2), np.float32), 0)
    player.stop()
    fade = pull(player, 4)[:, 0]
    assert np.abs(np.diff(fade, prepend=1)).max() < 0.004 and not fade[480:].any()
    assert player.was_cut and not player.busy


def test_a_sound_that_is_stopped_before_it_begins_stays_silent(player):
    player.schedule(np.ones((100, 2), np.float32), 0)
    player.stop()
    assert not pull(player, 2).any() and player.start is None and not player.busy


def test_a_flag_or_a_lasting_step_of_the_clock_is_a_dropout(player):
    pull(player, 2)
    pull(player, 1, flags=UNDERFLOW)
    pull(player, 2, ahead_s=1000)
    pull(player, 1)
    assert player.last_dropout_frame == 2 * FRAMES
    pull(player, 3, ahead_s=1000)
    assert player.last_dropout_frame == 8 * FRAMES

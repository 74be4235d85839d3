"""Built-in stimuli: one function per module, under the module's name.

Each gives one interval as (frames, 2) pascals. All its randomness must come from `rng`.
"""

from runner.schema import Scalar, Seconds, Section

# What the trial loop can hand to a stimulus, beside the study's settings and the condition's fields.
PROVIDED = {"frames", "rate_hz", "is_target", "level", "rng", "sounds", "zero_hl_db_spl"}
# These give way to a study's own setting or field of the same name.
ALSO_PROVIDED = {"interval_number", "trial_rng", "log_value", "intervals_s", "are_targets"}
# What `level` means to each of ours. The others take a plain difference in dB.
LEVEL_UNITS = {
    "dB HL": ("pure_tone", "bone_tone", "low_noise_noise"),
    "dB SPL": ("notched_noise", "forward_masking", "loudness_match", "matrix_sentence", "sound_files"),
    "dB SNR": ("tone_in_noise", "digits_in_noise"),
    "ms": ("gap",),
    "µs": ("interaural_time",),
    "%": ("frequency_difference",),
    "cents": ("pitch_match",),
}


class StimulusSettings(Section, frozen=True, kw_only=True):
    function: str
    settings: dict[str, Scalar] = {}  # noqa: RUF012 (msgspec copies it)
    # A stimulus that makes the whole trial has this long before the first interval, and after the last.
    before_s: Seconds = 0.0
    after_s: Seconds = 0.0

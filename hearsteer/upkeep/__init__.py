"""Keeping a booth true: the guided calibration and the daily check."""

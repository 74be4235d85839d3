"""What happens in the booth: studies, models, stimuli, procedures, the trial loop, devices and the log."""

"""Not installed: set-up, benchmarks, validation and the virtual sound card."""

"""The log: the only state of a measurement. Its format is described in docs/log-format.md."""

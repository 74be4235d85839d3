"""One module per command, each with a `command`. `--help` imports them all, so heavy imports wait inside."""

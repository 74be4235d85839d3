"""Pulls logs from booths to the analysis PC. The booth runs nothing for it but its SSH server."""

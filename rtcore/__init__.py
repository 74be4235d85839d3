"""The fixed-memory core: table, posterior, steering and audio callback. Knows nothing of hearing."""

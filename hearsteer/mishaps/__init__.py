"""What happens to a log afterwards: notes, corrections, exclusions, and the withdrawal of consent."""

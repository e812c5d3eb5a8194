"""Judging a hand-written gradient: record the code, differentiate the recording, compare, explain."""

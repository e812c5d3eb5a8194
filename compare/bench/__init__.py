"""Timing the gradient: our two sides beside their peers."""

"""Timing the user's own gradient against compiled autodiff of their cost."""

"""Numbers and users' strings as the reports show them."""

import re
import sys


def three_digits(number: float) -> str:
    return f"{number:,.{0 if number >= 99.95 else 1 if number >= 9.995 else 2}f}"


def time_text(seconds: float) -> str:
    for unit, size in [("s", 1), ("ms", 1e-3)]:
        if seconds >= 0.9995 * size:
            return f"{three_digits(seconds / size)} {unit}"
    return f"{three_digits(seconds * 1e6)} µs"


def printable(text: str, longest: int = sys.maxsize) -> str:
    """A user's text with its control characters spelled out, so that it cannot steer the terminal."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", lambda m: repr(m[0])[1:-1], text)
    return text if len(text) <= longest else text[: longest - 3] + "..."

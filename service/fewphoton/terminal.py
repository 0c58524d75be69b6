"""Users' text on a terminal, where some characters would move the cursor or turn a line round."""

import re

_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Those are written as JSON writes them, so JSON keeps its meaning."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def as_one_entry(text: str) -> str:
    """Its further lines are marked, so that none can pass for the program's own."""
    return inert(text).replace("\n", "\n  | ")

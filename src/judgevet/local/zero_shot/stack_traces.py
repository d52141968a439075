"""Stack traces, whose frames the model takes for prose: it sees steps to reproduce in any list of calls."""

import re

_FRAME = "|".join(
    [
        r'File "[^"\n]{1,300}", line \d+.*(?:\n {4}.*){0,2}',  # Python, with the line of code and its markers
        r"Traceback \(most recent call last\):.*",
        r"at [\w$.<>/-]{1,300}(?:[ (].{0,300})?(?::\d+|:line \d+|\.\w+|Source|Method)\)\r?$",  # Java, JavaScript
        r"(?:at|from) (?:.{1,300} in )?\S{1,300}\.\w{1,4}:(?:line )?\d+.*",  # C#, Ruby, Rust
        r"\S{1,300}\.go:\d+ \+0x.*",
        r"#\d+ +(?:0x|/).*",  # gdb, PHP
    ]
)
_FRAMES = re.compile(rf"(?m)(?:^[ \t]{{0,16}}(?:{_FRAME})\n?)+")


def without_frames(text: str) -> str | None:
    """The text with each run of frames named instead, or None if it has none. The error's own message stays."""
    plain, runs = _FRAMES.subn("(with a stack trace)\n", text)
    return plain if runs else None

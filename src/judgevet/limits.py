"""Sizes past which input is refused. docs/limits.md states the same figures."""

MIB = 1 << 20

DEPTH = 64
CONTAINERS = 1_000_000  # objects and arrays in one JSON text; each takes some 30 times its size in memory
STATE_BYTES = 32 * MIB
DEFINITION_BYTES = 4 * MIB  # a questions file or a policy
QUESTIONS = 1000
LABELS = 255
LEVELS = 10
MANIFEST_BYTES = 1 * MIB
IMAGES = 16
IMAGE_BYTES = 8 * MIB
TOTAL_IMAGE_BYTES = 32 * MIB
PHOTO_BYTES = 64 * MIB  # one that a row names, or that the local model is given
TOTAL_PHOTO_BYTES = 256 * MIB
IMAGE_PIXELS = 120_000_000
REPLY_BYTES = 16 * MIB
WORKBOOK_BYTES = 1024 * MIB  # unpacked
CONCURRENCY = 1024
BODY_BYTES = 32 * MIB  # one request to our server, after decompression
HELD_BODY_BYTES = 128 * MIB  # all the requests that it holds
BODY_VALUES = 300_000  # counted by commas and opening brackets, which needs no parsing
TIERS = 4
QUEUE = 256
LOCAL_STATE_TOKENS = 32_768
LOCAL_STATE_CHARACTERS = 500_000
LOCAL_INSTRUCTION_CHARACTERS = 4000
LOCAL_CLAIM_TOKENS = 256
LOCAL_CLAIMS = 10_000  # of all the questions in a request, as are the characters below
LOCAL_CLAIM_CHARACTERS = 1_000_000
LOCAL_WORK_TOKENS = 1_500_000  # read for one state; enough to weigh some 35 claims against the longest


def size_text(size: int) -> str:
    return f"{size // MIB} MiB" if size % MIB == 0 else f"{size:,} bytes"

"""The library names its parameters in backticks. Here each becomes what a user of the command line would type."""

import re

_SAME_NAME = """assume_random base_url check_labels concurrency confidence encoder encoding gate holdout keep keep_share
    max_disagreement max_error max_leak max_miss model only output pass_share policy provider rate
    sample sheet skip windows"""
_ON_THE_COMMAND_LINE = {
    **{name: f"--{name.replace('_', '-')}" for name in _SAME_NAME.split()},
    "address": "--scheduler",
    "api_key": "--api-key-file or --api-key",
    "costs": "--cost-wrong-pass and --cost-wrong-fail",
    "evidence": "--evidence-file",
    "image_columns": "--image-column",
    "labels": "--label",
    "questions": "--questions-file",
    "read_files": "--files",
    "records": "RECORDS",
    "rows": "--input",
    "state_columns": "--state-column",
    "train": "judgevet train",
}


def in_cli_terms(message: str) -> str:
    return re.sub(r"`(\w+)`", lambda found: _ON_THE_COMMAND_LINE.get(found[1], found[0]), message)

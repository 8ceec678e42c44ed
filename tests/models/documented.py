"""What docs/tflite.md and docs/onnx.md promise."""

import re

from support import REPOSITORY


def documented_operators(file_format: str) -> set[str]:
    """The names in the first column of a format's operator table."""
    page = (REPOSITORY / f"docs/{file_format.lower()}.md").read_text()
    first_cells = re.findall(r"^\| (.*?) \|", page, re.MULTILINE)
    return set(re.findall(r"`(\w+)`", " ".join(first_cells)))

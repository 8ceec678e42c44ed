"""What docs/models.md promises."""

import re

from support import REPOSITORY


def documented_operators(file_format: str) -> set[str]:
    """The names in the first column of a format's operator table."""
    page = (REPOSITORY / "docs/models.md").read_text()
    section = page.split(f"## {file_format} operators\n")[1].split("\n## ")[0]
    first_cells = re.findall(r"^\| (.*?) \|", section, re.MULTILINE)
    return set(re.findall(r"`(\w+)`", " ".join(first_cells)))

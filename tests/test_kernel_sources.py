"""Rules of OpenCL C that PoCL does not enforce, checked on the text of every kernel."""

import re
from pathlib import Path

import pytest

KERNELS = Path(__file__).parent.parent / "kernels/cl"

# "Reserved Data Types" in the OpenCL C specification, and the keywords that version 2.0 added.
WIDTH = "(?:2|3|4|8|16)"
RESERVED = re.compile(
    rf"\b(?:(?:quad|ulonglong){WIDTH}?|bool{WIDTH}|(?:float|double){WIDTH}x{WIDTH}"
    r"|complex|imaginary|long\s+(?:long|double)|pipe|generic|uniform)\b"
)

# An activation's bounds are infinite where it has none.
INFINITE = ["INFINITY", "HUGE_VALF?", r"bounds\)?\.(?:low|high)"]


def code_of(text):
    return re.sub(r"/\*.*?\*/|//[^\n]*|\\\n", " ", text, flags=re.DOTALL)


def reserved_names(code):
    return RESERVED.findall(code)


def any_of(patterns):
    return rf"\b(?:{'|'.join(patterns)})\b"


def infinite_names(code):
    """Macros and variables that are set to an infinity, or straight from one that is."""
    names = set(INFINITE)
    while True:
        value = rf"[-(\s]*(?:\w+\)[-(\s]*)?{any_of(names)}"
        found = re.findall(rf"#define (\w+) {value}|(\w+)(?:\[[^=;]*\])? = {value}", code)
        grown = names | {macro or variable for macro, variable in found}
        if grown == names:
            return names
        names = grown


def calls_of_comparisons(code):
    for call in re.finditer(r"\b(?:max|min|clamp)\(", code):
        depth, end = 1, call.end()
        while depth:
            depth += {"(": 1, ")": -1}.get(code[end], 0)
            end += 1
        yield code[call.start() : end]


def infinite_comparisons(code):
    """max, min and clamp are undefined for an infinity, unlike fmax and fmin."""
    infinite = any_of(infinite_names(code))
    return [call for call in calls_of_comparisons(code) if re.search(infinite, call)]


@pytest.mark.parametrize("rule", [reserved_names, infinite_comparisons])
def test_every_kernel_keeps_the_rule(rule):
    files = [*KERNELS.rglob("*.cl"), *KERNELS.rglob("*.h")]
    assert files
    faults = {path.name: rule(code_of(path.read_text())) for path in files}
    assert {name: found for name, found in faults.items() if found} == {}


@pytest.mark.parametrize(
    ("rule", "text", "faults"),
    [
        (reserved_names, "int quad = quads; /* a quad */ bool4 b;", ["quad", "bool4"]),
        (infinite_comparisons, "fmax(x, -INFINITY); min(f(x), INFINITY)", ["min(f(x), INFINITY)"]),
        (
            infinite_comparisons,
            "#define LOWEST (-INFINITY)\nValues most = (Values)LOWEST; most = max(most, x);",
            ["max(most, x)"],
        ),
        (
            infinite_comparisons,
            "max(x, bounds.low) + max(x, bounds.low_code)",
            ["max(x, bounds.low)"],
        ),
    ],
)
def test_the_rules_find_faults(rule, text, faults):
    assert rule(code_of(text)) == faults

"""Every kernel family in floats, integers and bools. A file runs on one core, so there are two."""

import pytest
from support.unit_programs import check_variants


@pytest.mark.parametrize("dtype", ["f32", "f16", "i64", "i32", "bool"])
def test_every_family(dtype):
    check_variants(dtype)

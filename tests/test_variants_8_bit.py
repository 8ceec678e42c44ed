"""Every kernel family in the 8-bit types. A file runs on one core, so there are two."""

import pytest
from support.unit_programs import check_variants


@pytest.mark.parametrize("dtype", ["qasymm8", "qasymm8_signed"])
def test_every_family(dtype):
    check_variants(dtype)

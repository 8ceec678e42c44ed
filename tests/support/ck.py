"""ck-nntest's datasets of shapes, as `ck` jobs."""

import json
from pathlib import Path

from .client import Json

WITHOUT_UINT8 = ("gemm", "lstm", "winogradconv")


def operators_for(operator: str, env: Json, every_method: bool) -> list[str]:
    """The convolution datasets also feed the direct and Winograd programs, where those apply."""
    operators = [operator]
    if operator == "conv" and every_method:
        if env["CK_CONV_KERNEL"] in (1, 3, 5):
            operators.append("directconv")
        if env["CK_CONV_KERNEL"] in (3, 5) and env["CK_CONV_STRIDE"] == 1:
            operators.append("winogradconv")
    return operators


def shape_jobs(shapes_file: Path, every_method: bool = False) -> list[Json]:
    """Each shape in f32 and, where ck-nntest has it, in uint8; tagged "dataset/shape"."""
    jobs = []
    for dataset_name, dataset in json.loads(shapes_file.read_text())["datasets"].items():
        for shape in dataset["shapes"]:
            for operator in operators_for(dataset["op"], shape["env"], every_method):
                program = operator if operator == "lstm" else f"{operator}-armcl-opencl"
                for suffix in [""] if operator in WITHOUT_UINT8 else ["", "-uint8"]:
                    jobs.append(
                        {
                            "ck": {"program": program + suffix, "env": shape["env"]},
                            "tags": [f"{dataset_name}/{shape['name']}"],
                        }
                    )
    return jobs

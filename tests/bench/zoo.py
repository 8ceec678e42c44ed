#!/usr/bin/env python3
"""Runs a folder of recorded cases with verification, and compares their outputs with the records.

A model that --dtype converts no longer computes what was recorded, so its error is shown, but only
its verification and finite outputs count. One that cannot take the type is skipped.
"""

import argparse
import math
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import Client, Daemon, Json, build_dir
from support.cases import case_error, case_request, read_case

ROW = "{:44}{:7}{:16}{:10}{:>9}  {:8}{:>9}{:>11}{:>9}  {}"
HEADINGS = "model device dtype outputs error verify launches wall_ms setup_s notes"
GOOD_VERDICTS = ("match", "converted", "skipped")
LARGEST_PLAIN_SHARE = 0.05
TIMEOUT_S = 7200


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path, help="a folder of folders, each with a case.json")
    parser.add_argument("names", nargs="*", help="only the cases whose name contains one of these")
    parser.add_argument("--build", type=Path, default=build_dir(), help="the folder of nnbenchd")
    parser.add_argument("--devices", default="cpu,cl0", help="ids, with commas between")
    parser.add_argument("--dtype", help="the default is each model's own")
    parser.add_argument("--tune", default="off", choices=["off", "plain", "quick", "full"])
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--no-profile", action="store_true", help="do not look for plain kernels")
    parser.add_argument("--state", type=Path, help="a folder that keeps programs and tuning")
    return parser.parse_intermixed_args()


def find_cases(zoo: Path, names: list[str]) -> list[Path]:
    return [
        folder
        for folder in sorted(path.parent for path in zoo.glob("*/case.json"))
        if any(name in folder.name for name in names or [""])
        and read_case(folder)["model"].endswith((".onnx", ".tflite", ".gguf"))
    ]


def slow_plain_operators(result: Json) -> list[str]:
    shares: Counter[str] = Counter()
    for layer in result["layers"]:
        if (layer.get("variant") or "").partition("/")[0].endswith("_plain"):
            shares[layer["op"]] += layer.get("share") or 0
    return [
        f"plain {op} {share:.0%}"
        for op, share in shares.most_common()
        if share > LARGEST_PLAIN_SHARE
    ]


def is_converted(client: Client, job: Json) -> bool:
    own = {"job": {**job["request"], "dtype": None}, "dry_run": True}
    dtype = client.post("/v1/suites", own).expect(200)["jobs"][0]["dtype"]
    return bool(dtype != job["request"]["dtype"])


def judge(client: Client, folder: Path, job: Json, changes_dtype: bool) -> tuple[str, float]:
    """The verdict on the outputs, and their error as a share of the case's tolerance."""
    if job["state"] != "done":
        return "FAILED", math.nan
    error = case_error(client, folder, job)
    if error <= 1:
        return "match", error
    warned = any(warning["code"] == "batch_mixed" for warning in job["result"]["warnings"])
    if warned and read_case(folder).get("may_refuse"):
        return "skipped", error
    if changes_dtype and math.isfinite(error) and is_converted(client, job):
        return "converted", error
    return "WRONG", error


def result_cells(job: Json) -> list[str]:
    result = job["result"]
    notes = [job["error"]["detail"]] if job["error"] else []
    if not result:
        return ["-", "-", "-", "-", *notes]
    notes += sorted({warning["code"] for warning in result["warnings"]})
    return [
        result["verify"]["status"],
        str(sum(layer.get("launches") or 0 for layer in result["layers"])),
        f"{result['timing']['wall_ms']['median']:.3f}" if result["timing"] else "-",
        f"{result['setup_ms']['total'] / 1000:.1f}",
        ", ".join(notes + slow_plain_operators(result)),
    ]


def run_case(client: Client, folder: Path, request: Json, changes_dtype: bool) -> str:
    """Prints the case's row, and gives its verdict."""
    answer = client.post("/v1/jobs", request)
    if answer.status == 202:
        job = client.wait(answer.json, TIMEOUT_S)
        verdict, error = judge(client, folder, job, changes_dtype)
        cells = [job["request"]["dtype"], verdict, f"{error:.3g}", *result_cells(job)]
        client.request("DELETE", f"/v1/jobs/{job['id']}")
    else:
        pointer = answer.json.get("pointer")
        excused = (pointer == "/dtype" and changes_dtype) or (
            pointer == "/batch" and read_case(folder).get("may_refuse")
        )
        verdict = "skipped" if excused else "REFUSED"
        cells = [request.get("dtype", "-"), verdict, *"-----", answer.json["detail"]]
    print(ROW.format(folder.name.removesuffix(".case"), request["device"], *cells), flush=True)
    return verdict


def main() -> int:
    arguments = parse_arguments()
    folders = find_cases(arguments.zoo, arguments.names)
    if not folders:
        sys.exit(f"{arguments.zoo} has no such case")
    options = {
        "tune": arguments.tune,
        "verify": True,
        "timeout_s": TIMEOUT_S,
        "measure": {"runs": arguments.runs, "warmup": min(arguments.runs - 1, 3)},
    } | ({"dtype": arguments.dtype} if arguments.dtype else {})
    verdicts: Counter[str] = Counter()
    with Daemon(arguments.state, binary=arguments.build / "nnbenchd") as daemon:
        print(ROW.format(*HEADINGS.split()), flush=True)
        for folder in folders:
            recorded = case_request(daemon, folder)
            request = recorded | options
            changes_dtype = request.get("dtype") != recorded.get("dtype")
            for device in arguments.devices.split(","):
                how = {"device": device, "profile": device != "cpu" and not arguments.no_profile}
                verdicts[run_case(daemon, folder, request | how, changes_dtype)] += 1
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    return 0 if all(verdict in GOOD_VERDICTS for verdict in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

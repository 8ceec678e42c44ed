"""Puts the default kernels of the built-in networks, a ViT and packed products through
Mesa's Mali compiler.

It fails on a crash, a spill, scratch memory, or a long inner loop in the f32 1x1 convolution.
The compiler's listings stay in BUILD/mesa/listings, and an unchanged program is not built again.
"""

import argparse
import gzip
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mesa.cache import cache_jobs
from mesa.packed import block_jobs, packed_job
from mesa.vit import vit_job

# Each one's id for Mesa's shim, and its cores on a common board.
GPUS = {"G52": ("7212", 2), "G57": ("9093", 3), "G610": ("a867", 4)}
DTYPES = ["f32", "f16", "qasymm8"]

LOOP_MULTIPLY_ADDS = 64
MOST_LOOP_INSTRUCTIONS = 115


@dataclass
class Program:
    network: str
    layer: str
    variant: str
    kernel: str
    options: str
    source: str

    def text(self) -> str:
        return f"{self.kernel}\n{self.options}\n{self.source}"


def default_programs(build: Path, gpu: str, dtype: str) -> list[Program]:
    description = {
        "type": "gpu",
        "name": f"Mali-{gpu}",
        "compute_units": GPUS[gpu][1],
        "max_work_group_size": 256,
        "local_memory_bytes": 32768,
        "max_allocation_bytes": 1 << 30,
        "unified_memory": True,
        "images": {"max_width": 16384, "max_height": 16384, "max_read": 128, "max_written": 8},
        "extensions": ["cl_khr_fp16", "cl_khr_integer_dot_product"],
    }
    program = build / "tests/mesa/default_kernels"
    jobs = [vit_job(dtype)] if dtype == "qasymm8" else [vit_job(dtype), packed_job(dtype)]
    jobs += cache_jobs() + block_jobs() if dtype == "f32" else []
    lines = subprocess.check_output(
        [program, json.dumps(description), dtype, *map(json.dumps, jobs)], text=True
    )
    return [Program(**json.loads(line)) for line in lines.splitlines()]


class Compiler:
    """One emulated process for many programs, since starting it takes as long as three of them."""

    def __init__(self, mesa: Path, gpu: str, folder: Path):
        self.mesa, self.gpu, self.folder = mesa, gpu, folder
        self.process: subprocess.Popen[str] | None = None

    def start(self) -> None:
        (self.folder / "rusticl.icd").write_text("libRusticlOpenCL.so.1\n")
        settings = {
            "OCL_ICD_VENDORS": str(self.folder),
            "RUSTICL_ENABLE": "panfrost",
            "PAN_GPU_ID": GPUS[self.gpu][0],
            "BIFROST_MESA_DEBUG": "shaders,shaderdb",
            "MESA_SHADER_CACHE_DISABLE": "true",
        }
        # Qemu's default CPU has pointer authentication, which is several times slower to emulate.
        emulator = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", str(self.mesa / "mali")]
        shim = ["-E", "LD_PRELOAD=libpanfrost_noop_drm_shim.so"]
        self.process = subprocess.Popen(
            [*emulator, *shim, self.mesa / "compile_kernels"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | settings,
            cwd=self.folder,
            text=True,
        )
        greeting = self.answer()
        if f"= Mali-{self.gpu} " not in greeting:
            sys.exit(f"Mesa did not start as a {self.gpu}: {greeting}")

    def answer(self) -> str:
        assert self.process and self.process.stdout
        lines = []
        for line in self.process.stdout:
            lines.append(line)
            if line.startswith("= "):
                break
        else:
            self.stop()
        return "".join(lines)

    def listing(self, program: Program) -> str:
        if not self.process:
            self.start()
        assert self.process
        (self.folder / "kernel").write_text(program.text())
        print("kernel", file=self.process.stdin, flush=True)
        return self.answer()

    def stop(self) -> None:
        if self.process:
            self.process.communicate()
        self.process = None


def is_built(listing: str) -> bool:
    return listing.endswith("= built\n")


def largest(pattern: str, listing: str) -> int:
    """Rusticl builds each kernel twice, with and without global offsets. The worse one counts."""
    return max(map(int, re.findall(pattern, listing, re.MULTILINE)), default=0)


def product_loop_length(listing: str) -> int | None:
    """The instructions of the loop that does a 4x4 tile's multiply-adds, in Valhall's assembly."""
    instructions = [line for line in listing.splitlines() if line.startswith("   ")]
    lengths = []
    for index, line in enumerate(instructions):
        if jump := re.match(r"   BRANCHZ.* offset:-(\d+)$", line):
            body = instructions[index + 1 - int(jump[1]) : index + 1]
            if sum("FMA.f32" in each for each in body) == LOOP_MULTIPLY_ADDS:
                lengths.append(len(body))
    return max(lengths, default=None)


def is_f32_pointwise_tile(program: Program) -> bool:
    defines = {"-DF32=1", "-DPOINTWISE=1", "-DDEPTH=4", "-DROWS=4", "-DV=4", "-DVECTORS=1"}
    return program.kernel == "product_direct" and defines <= set(program.options.split())


def judge(gpu: str, program: Program, listing: str) -> tuple[bool, str]:
    if not is_built(listing):
        return False, "the build failed" if listing.endswith("= failed\n") else "Mesa crashed"
    if "spills:fills" not in listing:
        return False, "Mesa printed no statistics"
    spills = largest(r"(\d+):\d+ spills:fills", listing)
    fills = largest(r"\d+:(\d+) spills:fills", listing)
    scratch = largest(r"^scratch: (\d+)", listing)
    passed = spills == fills == scratch == 0
    figures = f"{largest(r'([0-9]+) instrs', listing)} instructions"
    if registers := largest(r"(\d+) registers used", listing):
        figures += f", {registers} registers"
    if not passed:
        figures += f", {spills} spills, {fills} fills, {scratch} bytes of scratch"
    if gpu != "G52" and is_f32_pointwise_tile(program):
        length = product_loop_length(listing)
        passed = passed and length is not None and length <= MOST_LOOP_INSTRUCTIONS
        figures += f", {length} in the loop (at most {MOST_LOOP_INSTRUCTIONS})"
    return passed, figures


def kept_listing(compiler: Compiler, program: Program) -> tuple[Path, str]:
    packages = (compiler.mesa / "mali/packages.txt").read_text()
    digest = hashlib.sha256((packages + program.text()).encode()).hexdigest()
    path = compiler.mesa / "listings" / f"{compiler.gpu}-{digest[:12]}.gz"
    listing = gzip.decompress(path.read_bytes()).decode() if path.exists() else ""
    if not is_built(listing):
        listing = compiler.listing(program)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(listing.encode()))
    return path, listing


def check_gpu(gpu: str, arguments: argparse.Namespace) -> list[bool]:
    verdicts: dict[str, bool] = {}
    with tempfile.TemporaryDirectory() as folder:
        compiler = Compiler(arguments.build.resolve() / "mesa", gpu, Path(folder))
        for dtype in arguments.dtype:
            for program in default_programs(arguments.build, gpu, dtype):
                name = f"{program.variant} {program.kernel} ({program.network} {program.layer})"
                if program.text() in verdicts or not re.search(arguments.match, name):
                    continue
                path, listing = kept_listing(compiler, program)
                passed, figures = judge(gpu, program, listing)
                verdicts[program.text()] = passed
                mark = "ok  " if passed else "FAIL"
                print(f"{mark} {path.name} {dtype} {name}: {figures}\n", end="", flush=True)
        compiler.stop()
    return list(verdicts.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--gpu", nargs="+", choices=GPUS, default=list(GPUS))
    parser.add_argument("--dtype", nargs="+", choices=DTYPES, default=DTYPES)
    parser.add_argument("--match", default="", help="a pattern for the variant, kernel or layer")
    arguments = parser.parse_args()
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda gpu: check_gpu(gpu, arguments), arguments.gpu)
        verdicts = [verdict for result in results for verdict in result]
    print(f"{sum(verdicts)} of {len(verdicts)} programs passed")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

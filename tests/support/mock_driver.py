"""Steers the test OpenCL driver of tests/mock/, which wraps PoCL.

    driver = MockDriver(tmp_path, name="Mali-G52", type="gpu")
    daemon = make_daemon(**driver.daemon_options())
    driver.set(faults=[{"call": "clEnqueueNDRangeKernel", "times": 1}])

The driver sees new settings at its next call. They are:

faults            Rules, each with a "call" and optionally:
                    "action"  fail (the default), crash, hang; for a launch also skip, which writes
                              nothing, corrupt, which overwrites the output's first four bytes, and
                              overrun, which writes past the end of a watched output
                    "error"   what a failing call returns (-5)
                    "match"   text in the kernel's name or the build options; "profiling" picks
                              profiling queues
                    "after", "times"  how many matching calls to let by, and then to affect (all);
                              a new worker counts afresh
                  The calls are clGetPlatformIDs, clGetDeviceIDs, clCreateContext, clReleaseContext,
                  clCreateCommandQueue, clCreateBuffer, clCreateProgramWithBinary, clBuildProgram,
                  clEnqueueNDRangeKernel, clFinish, clWaitForEvents and clGetEventInfo, where the
                  error becomes the event's status.
watch_buffers     True: buffers' bytes are counted, and so are the released ones that were overrun.
keep_program      True: the last program's "source" and "options" are written to the folder.
defer             True: launches execute only at a wait.
launch_us         What each launch adds to the wait for it.
profiling_us      On a profiling queue, each launch is waited for, and then this long.
event_times       zero, constant (2 and 3 ns), tiny (each lasts 500 ns), slow or fast (by three
                  times), reversed, too_long or missing.
bad_event_period  Only every so-many-th profiled launch has those times.
tick_ns           The event clock's resolution, as reported and as kept.
device_work_group, kernel_work_group, max_launch_items   Larger launches are refused.
type              "gpu" passes the device off as one.
extensions        Replaces the list. Arm's dot products are supplied as plain functions.
name, vendor, version, driver_version, platform_name, platform_version, vendor_id, clock_mhz,
compute_units, memory_bytes, max_allocation_bytes, image_support, image_width, image_height,
read_images       What the queries answer.
"""

import json
import struct
from pathlib import Path
from typing import Any, NamedTuple

from .daemon import build_dir


class Counters(NamedTuple):
    """As in tests/mock/mock.h. Events are those of launches, and `faults` counts rules applied."""

    launches: int
    builds: int
    live_events: int
    most_live_events: int
    deepest_queue: int
    faults: int
    buffer_bytes: int
    most_buffer_bytes: int
    overruns: int


COUNTERS_FORMAT = struct.Struct(f"{len(Counters._fields)}q")


class MockDriver:
    """The settings given here last; those of `set` last until the next `set`."""

    def __init__(self, folder: Path, **lasting: Any) -> None:
        self.library = build_dir() / "tests" / "libmock_opencl.so"
        assert self.library.exists(), f"{self.library} has not been built"
        self.folder = folder / "mock-driver"
        self.folder.mkdir(parents=True)
        self.lasting = lasting
        (self.folder / "counters").write_bytes(bytes(COUNTERS_FORMAT.size))
        self.set()

    def daemon_options(
        self, *, as_icd: bool = False, beside_pocl: bool = False, **config: object
    ) -> dict[str, Any]:
        """Keywords for a Daemon whose only OpenCL device is the mock, unless `beside_pocl`."""
        env = {"NNBENCH_MOCK_FOLDER": str(self.folder)}
        if as_icd:
            (self.folder / "mock.icd").write_text(f"{self.library}\n")
            env["OCL_ICD_VENDORS"] = str(self.folder)
        else:
            config["opencl_libraries"] = [self.library]
        return {"config": config, "env": env, "opencl": beside_pocl}

    def set(self, **settings: Any) -> None:
        partial = self.folder / "settings.partial"
        partial.write_text(json.dumps({**self.lasting, **settings}))
        partial.replace(self.folder / "settings.json")

    @property
    def counters(self) -> Counters:
        return Counters(*COUNTERS_FORMAT.unpack((self.folder / "counters").read_bytes()))

    def reset_counters(self) -> None:
        with (self.folder / "counters").open("r+b") as file:
            file.write(bytes(COUNTERS_FORMAT.size))

/* What the supervisor and its children say to each other: JSON objects, each behind a 32-bit
 * little-endian length, on a socket that the child finds at CHILD_SOCKET.
 *
 * Every child is this same binary, started by exec as `nnbenchd --child ROLE`. Its first message
 * carries `config`, an object with state_dir, sysfs_root, opencl_libraries (paths),
 * memory_budget_mb (0: automatic), plan_cache_mb, program_cache_mb, reference_cache_mb,
 * power_sensor, allow_custom_kernels, allow_governor_pinning and worker_cpus ("big", "little",
 * "all" or a list such as "4-7"), and the keys of the other runtimes.
 *
 * ROLE devices, short-lived:
 *   > {"config"}
 *   < {"devices", "warnings"}, as devices_list gives them, and then `cpu`
 *
 * ROLE inspect, short-lived, and with no `config`:
 *   > a task of api/admission/inspect.h
 *   < {"type": "alive"}, now and then
 *   < {"type": "answer", "answer"}, or {"type": "refusal", "kind", "pointer", "detail"}
 *
 * ROLE worker, one per device:
 *   > {"type": "start", "config", "device": its entry in the list, "warnings": the list's,
 *      "twin": how many equal devices come before it, "tuning": {key: record}}
 *   < {"type": "ready", "driver"}, or {"type": "unavailable", "error"} and it exits
 *   > {"type": "job", "id", "request", "files", "upload_order", "keep_dir"}
 *   < {"type": "progress", "id", "progress": {"phase", "done", "total"}}
 *   < {"type": "clock", "clock": "event" or "wall", "problem"}, early in a job on OpenCL
 *   < {"type": "compile", "key", "kernel"}, before a compile, and with a null "kernel" after it
 *   < {"type": "tuning", "key", "record"}
 *   > {"type": "tuning", "records": {key: record}}, before the next job after an import
 *   > {"type": "cancel", "id"}
 *   < {"type": "finished", "id", "state": "done", "failed" or "cancelled", "error", "result",
 *      "samples", "trace", "kept", "restart"}
 *
 * An `error` is null or {"title", "detail"}. `result`, `samples` and `trace` are as the API serves
 * them, or null. With "keep", the worker creates `keep_dir` and writes raw tensors there, and
 * `kept` is {name: {"file", "dtype", "shape", "layout"}}, with `layout` null for a tensor that has
 * none. `restart` asks to be replaced, since the driver is lost or a user's kernel has run. A
 * worker exits when the socket closes. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#define CHILD_SOCKET 3
#define MAX_MESSAGE_BYTES (256u << 20)

/* Both block. At a clean end of the stream, receiving succeeds and gives NULL. */
bool message_send(int socket, const json_t *message, Error *error);
bool message_receive(int socket, json_t **ret, Error *error);

/* For a side that must not block. Taking a message off the front gives NULL until it is whole. */
void message_frame(Buffer *stream, const char *text);
bool message_unframe(Buffer *stream, json_t **ret, Error *error);

/* The children's entry points; each returns its exit status. */
int devices_main(int socket);
int worker_main(int socket);
int inspect_main(int socket);

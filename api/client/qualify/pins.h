/* 8-bit jobs whose outputs are the same on every board and in every release. They show a fault that
 * a board's reference or data generator shares with its device, which verification cannot. */
#pragma once

typedef struct {
    const char *name, *dtype;
    const char *job;    /* JSON */
    const char *sha256; /* the first output's canonical_sha256 */
} Pin;

/* Ends with a NULL name. */
extern const Pin PINS[];

/* SPDX-License-Identifier: MIT */
/* A recording's options, checked, copied, and completed from the environment. */
#ifndef PZ_RUNTIME_SETTINGS_H
#define PZ_RUNTIME_SETTINGS_H

#include <perfzone/perfzone.h>
#include <stdbool.h>

typedef enum pz_output_kind {
    PZ_OUTPUT_FILE,
    PZ_OUTPUT_TCP,
    PZ_OUTPUT_RING,  /* the buffer itself, until pz_snapshot() */
    PZ_OUTPUT_RECORD /* shared memory that `perfzone record` drains */
} pz_output_kind;

typedef struct pz_settings {
    pz_output_kind output_kind;
    bool from_environment; /* the program did not choose the output */
    bool continues;        /* an earlier stream of the session went to the same output */
    bool waits;            /* for space, rather than dropping at once */
    bool waits_sparingly;  /* see runtime/buffer/space.h */
    bool steady_ticks;
    bool with_arguments;    /* of the command line */
    uint32_t flags;         /* PZ_START_... */
    uint32_t counter_every; /* 0 if not given */
    uint32_t samples_per_second;
    uint64_t session;
    uint64_t inherited_file; /* see pz_os_file_request */
    void *buffer;
    size_t buffer_bytes;
    /* "" if not given. */
    char output[4096];
    char app[128];
    char build[128];
    char labels[1024];
    char token[512];
    char counters[2048];
    char counter_zones[2048];
} pz_settings;

/** Until this is called with NULL, settings come from these "NAME=VALUE" and not the environment.
 */
void pz_settings_use(const char *const *variables);

/** Whether `perfzone record` or PERFZONE_OUTPUT asks for a recording. */
bool pz_settings_ask_to_record(void);

/** `options` as this release knows them, whichever release the caller was built with. */
pz_status pz_options_read(const pz_options *given, pz_options *options, const char **reason);

/** With `ignore_record`, act as if `perfzone record` had not started the program. */
pz_status pz_settings_read(const pz_options *options, bool ignore_record, pz_settings *settings,
                           const char **reason);

/** Take over what a pz_start() can still change in a recording that has begun. */
void pz_settings_adopt(pz_settings *settings, const pz_options *options);

/** Set the environment so that programs that this one starts join its session. */
void pz_settings_bequeath(const pz_settings *settings, uint64_t file);

/** Copy as much of `text`, which may be NULL, as fits in whole characters. False if it was cut. */
bool pz_copy_text(char *out, size_t out_bytes, const char *text);

#endif

/* SPDX-License-Identifier: MIT */
/* Reads pz_options and the PERFZONE_ variables. */
#include "runtime/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "observe/observer.h"
#include "runtime/buffer/buffer.h"
#include "runtime/os/os.h"
#include "wire/frame.h"

static const char *const *given_variables;

void pz_settings_use(const char *const *variables)
{
    given_variables = variables;
}

static const char *setting(const char *name)
{
    size_t bytes = strlen(name);

    for (const char *const *at = given_variables; at && *at; at++) {
        if (strncmp(*at, name, bytes) == 0 && (*at)[bytes] == '=' && (*at)[bytes + 1])
            return *at + bytes + 1;
    }
    return given_variables ? NULL : pz_os_environment(name);
}

bool pz_copy_text(char *out, size_t out_bytes, const char *text)
{
    if (!text) {
        out[0] = 0;
        return true;
    }

    size_t bytes = strnlen(text, out_bytes);
    bool whole = bytes < out_bytes;

    if (!whole) {
        bytes--;
        for (int i = 0; i < 3 && bytes > 0 && (text[bytes] & 0xc0) == 0x80; i++)
            bytes--;
    }
    memcpy(out, text, bytes);
    out[bytes] = 0;
    return whole;
}

static pz_status refuse(const char **reason, const char *text)
{
    *reason = text;
    return PZ_ERR_ARGUMENT;
}

static const char *given_or(const char *given, const char *variable)
{
    return given && *given ? given : setting(variable);
}

static bool variable_is(const char *variable, const char *value)
{
    const char *text = setting(variable);
    return text && strcmp(text, value) == 0;
}

static uint64_t number_in(const char *variable)
{
    const char *text = setting(variable);
    return text ? strtoull(text, NULL, 10) : 0;
}

bool pz_settings_ask_to_record(void)
{
    return setting("PERFZONE_RECORD") || setting("PERFZONE_OUTPUT");
}

pz_status pz_options_read(const pz_options *given, pz_options *options, const char **reason)
{
    *options = (pz_options){0};
    if (!given)
        return PZ_OK;
    if (given->struct_bytes < sizeof given->struct_bytes)
        return refuse(reason, "struct_bytes must be sizeof(pz_options)");
    memcpy(options, given,
           given->struct_bytes < sizeof *options ? given->struct_bytes : sizeof *options);
    if ((options->buffer || options->buffer_bytes) && options->buffer_bytes < PZ_BUFFER_MIN_BYTES)
        return refuse(reason, "the buffer is smaller than PZ_BUFFER_MIN_BYTES");
    if (options->overflow > PZ_OVERFLOW_WAIT)
        return refuse(reason, "overflow is not a pz_overflow");
    return PZ_OK;
}

/* "16777216", "16M" or "1.5GB"; a size past the limits takes the nearest. */
static size_t buffer_bytes_in_environment(void)
{
    static const char units[] = "kmg";
    const char *text = setting("PERFZONE_BUFFER");
    char *end = NULL;
    double bytes = text ? strtod(text, &end) : 0;

    if (!text || !(bytes > 0))
        return PZ_BUFFER_DEFAULT_BYTES;
    const char *unit = strchr(units, end[strspn(end, " ")] | 0x20);
    if (unit)
        bytes *= 1 << 10 * (unit - units + 1);
    if (bytes > (double)PZ_BUFFER_MAX_BYTES)
        return PZ_BUFFER_MAX_BYTES;
    return bytes < (double)PZ_BUFFER_MIN_BYTES ? PZ_BUFFER_MIN_BYTES : (size_t)bytes;
}

/* A rate past the limit takes the limit, and text that is no number the default. */
static uint32_t samples_per_second_in_environment(void)
{
    const char *text = setting("PERFZONE_SAMPLE");
    uint64_t rate =
        text && *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) : PZ_SAMPLE_DEFAULT_HZ;

    return rate < PZ_SAMPLE_MAX_HZ ? (uint32_t)rate : PZ_SAMPLE_MAX_HZ;
}

static uint32_t flags_in_environment(void)
{
    const char *stacks = setting("PERFZONE_STACKS");
    uint32_t flags = 0;

    if (stacks) {
        flags |= strstr(stacks, "zones") ? PZ_START_ZONE_STACKS : 0;
        flags |= strstr(stacks, "locks") ? PZ_START_LOCK_STACKS : 0;
        flags |= strstr(stacks, "memory") ? PZ_START_MEMORY_STACKS : 0;
    }
    flags |= variable_is("PERFZONE_THREAD_STATE", "0") ? PZ_START_NO_THREAD_STATE : 0;
    flags |= variable_is("PERFZONE_SYMBOL_UPLOAD", "0") ? PZ_START_NO_SYMBOL_UPLOAD : 0;
    return flags;
}

static uint32_t output_checksum(const pz_settings *settings)
{
    return pz_frame_checksum(settings->output, strlen(settings->output));
}

/* PERFZONE_SESSION is "SESSION:CHECKSUM:FILE". It counts only while the output is the same. */
static void inherit_session(pz_settings *settings)
{
    const char *text = setting("PERFZONE_SESSION");
    char *end = NULL;
    uint64_t session = text ? strtoull(text, &end, 16) : 0;

    if (session != 0 && *end == ':' && strtoull(end + 1, &end, 16) == output_checksum(settings)) {
        settings->session = session;
        settings->continues = true;
        settings->inherited_file = *end == ':' ? strtoull(end + 1, NULL, 16) : 0;
    }
}

void pz_settings_bequeath(const pz_settings *settings, uint64_t file)
{
    char text[48];

    if (settings->output_kind == PZ_OUTPUT_RECORD ||
        (settings->continues && settings->inherited_file == file))
        return;
    (void)snprintf(text, sizeof text, "%" PRIx64 ":%" PRIx32 ":%" PRIx64, settings->session,
                   output_checksum(settings), file);
    pz_os_set_environment("PERFZONE_OUTPUT", settings->output);
    pz_os_set_environment("PERFZONE_SESSION", text);
}

/* PERFZONE_RECORD is "SESSION:ADDRESS". */
static bool read_record_link(pz_settings *settings)
{
    const char *text = setting("PERFZONE_RECORD");
    char *end = NULL;
    uint64_t session = text ? strtoull(text, &end, 16) : 0;

    if (session == 0 || *end != ':')
        return false;
    settings->session = session;
    settings->output_kind = PZ_OUTPUT_RECORD;
    settings->from_environment = true;
    return pz_copy_text(settings->output, sizeof settings->output, end + 1);
}

static pz_status read_output(const char *given, pz_settings *settings, const char **reason)
{
    const char *output = given_or(given, "PERFZONE_OUTPUT");
    bool fits;

    settings->from_environment = output && output != given;
    if (!output)
        output = "perfzone.pzs";
    bool is_ring = strcmp(output, "ring") == 0;
    if (is_ring || strncmp(output, "tcp://", 6) == 0 || strncmp(output, "tls://", 6) == 0) {
        settings->output_kind = is_ring ? PZ_OUTPUT_RING : PZ_OUTPUT_TCP;
        fits = pz_copy_text(settings->output, sizeof settings->output, output);
    } else if (strstr(output, "://")) {
        return refuse(reason,
                      "the output must be a path, tcp://HOST:PORT, tls://HOST:PORT or ring");
    } else {
        settings->output_kind = PZ_OUTPUT_FILE;
        fits = pz_os_absolute_path(output, settings->output, sizeof settings->output);
    }
    if (!fits)
        return refuse(reason, "the output's name is too long");
    settings->session = pz_os_random() | 1;
    if (settings->from_environment)
        inherit_session(settings);
    return PZ_OK;
}

static uint32_t overflow_in_environment(void)
{
    if (variable_is("PERFZONE_OVERFLOW", "drop"))
        return PZ_OVERFLOW_DROP;
    return variable_is("PERFZONE_OVERFLOW", "wait") ? PZ_OVERFLOW_WAIT : PZ_OVERFLOW_DEFAULT;
}

pz_status pz_settings_read(const pz_options *options, bool ignore_record, pz_settings *settings,
                           const char **reason)
{
    memset(settings, 0, sizeof *settings);
    if (ignore_record || !read_record_link(settings)) {
        pz_status status = read_output(options->output, settings, reason);
        if (status != PZ_OK)
            return status;
        settings->buffer = options->buffer;
    }
    settings->buffer_bytes =
        options->buffer_bytes ? options->buffer_bytes : buffer_bytes_in_environment();
    if (settings->buffer_bytes > PZ_BUFFER_MAX_BYTES)
        settings->buffer_bytes = PZ_BUFFER_MAX_BYTES;
    uint32_t overflow = options->overflow ? options->overflow : overflow_in_environment();
    settings->waits = overflow != PZ_OVERFLOW_DROP;
    settings->waits_sparingly =
        overflow == PZ_OVERFLOW_DEFAULT && settings->output_kind == PZ_OUTPUT_TCP;
    settings->steady_ticks = !variable_is("PERFZONE_CLOCK", "os") && pz_os_ticks_are_steady();
    settings->with_arguments = variable_is("PERFZONE_COMMAND_LINE", "1");
    settings->flags = options->flags | flags_in_environment();
    settings->samples_per_second = samples_per_second_in_environment();
    settings->counter_every = options->counter_every;
    if (settings->counter_every == 0)
        settings->counter_every = (uint32_t)number_in("PERFZONE_COUNTER_EVERY");
    pz_copy_text(settings->app, sizeof settings->app, given_or(options->app, "PERFZONE_APP"));
    pz_copy_text(settings->build, sizeof settings->build,
                 given_or(options->build, "PERFZONE_BUILD"));
    if (!pz_copy_text(settings->labels, sizeof settings->labels,
                      pz_os_environment("PERFZONE_LABELS")))
        return refuse(reason, "PERFZONE_LABELS has more than 1,023 bytes");
    if (!pz_copy_text(settings->token, sizeof settings->token,
                      given_or(options->token, "PERFZONE_TOKEN")) ||
        !pz_copy_text(settings->counters, sizeof settings->counters,
                      given_or(options->counters, "PERFZONE_COUNTERS")) ||
        !pz_copy_text(settings->counter_zones, sizeof settings->counter_zones,
                      given_or(options->counter_zones, "PERFZONE_COUNTER_ZONES")))
        return refuse(reason, "the token, or the list of counters or of their zones, is too long");
    return PZ_OK;
}

void pz_settings_adopt(pz_settings *settings, const pz_options *options)
{
    if (options->app)
        pz_copy_text(settings->app, sizeof settings->app, options->app);
    if (options->build)
        pz_copy_text(settings->build, sizeof settings->build, options->build);
    if (options->token && !settings->token[0])
        pz_copy_text(settings->token, sizeof settings->token, options->token);
    if (options->counters && !settings->counters[0]) {
        pz_copy_text(settings->counters, sizeof settings->counters, options->counters);
        if (options->counter_zones && *options->counter_zones)
            pz_copy_text(settings->counter_zones, sizeof settings->counter_zones,
                         options->counter_zones);
        if (options->counter_every)
            settings->counter_every = options->counter_every;
    }
    settings->flags |= options->flags;
}

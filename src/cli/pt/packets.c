/* SPDX-License-Identifier: MIT */
/* `perfzone pt packets`: lists or counts the packets of a recording. It needs no code. */
#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "cli/pt/input.h"
#include "cli/term/result.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "pt/decode/decoder.h"

typedef struct census {
    pz_json *json; /* NULL for text */
    bool lists;
    uint64_t counts[PZ_PT_PACKET_TYPES];
    uint64_t traced_cycles, all_cycles;
    pz_pt_losses losses;
    GString *payload;
} census;

static void list(census *self, uint64_t offset, const char *name)
{
    if (!self->json) {
        printf("%10" PRIx64 "  %-*s%s\n", offset, self->payload->len ? 9 : 0, name,
               self->payload->str);
        return;
    }
    pz_json_object(self->json, NULL);
    pz_json_uint(self->json, "offset", offset);
    pz_json_text(self->json, "type", name);
    pz_json_text(self->json, "payload", self->payload->str);
    pz_json_end_object(self->json);
}

static void begin_stream(census *self, const pz_pt_stream *stream)
{
    if (!self->json) {
        printf("%s %d\n", stream->cpu >= 0 ? "CPU" : "thread",
               stream->cpu >= 0 ? stream->cpu : stream->tid);
        return;
    }
    pz_json_object(self->json, NULL);
    pz_json_int(self->json, stream->cpu >= 0 ? "cpu" : "tid",
                stream->cpu >= 0 ? stream->cpu : stream->tid);
    pz_json_array(self->json, "packets");
}

static void read_stream(census *self, const pz_pt_settings *settings, const pz_pt_stream *stream)
{
    pz_pt_clock clock = {settings};
    pz_pt_packets packets;
    struct pt_packet packet;

    if (self->lists)
        begin_stream(self, stream);
    pz_pt_packets_init(&packets, stream);
    for (pz_pt_read read; (read = pz_pt_packets_next(&packets, &packet)) != PZ_PT_READ_END;) {
        uint64_t end = pz_pt_packets_offset(&packets);
        if (read == PZ_PT_READ_LOSS) {
            pz_pt_losses_add(&self->losses, packets.loss, packets.skipped_bytes);
            pz_pt_clock_reset(&clock);
            g_string_printf(self->payload, "%s; %" PRIu64 " bytes skipped",
                            pz_pt_loss_text(packets.loss), packets.skipped_bytes);
            if (self->lists)
                list(self, end - MIN(end, packets.skipped_bytes), "LOST");
            continue;
        }
        self->counts[packet.type == ppt_tnt_64 ? ppt_tnt_8 : packet.type]++;
        pz_pt_clock_update(&clock, &packet, 0);
        if (self->lists && packet.type != ppt_pad) {
            pz_pt_packet_describe(&packet, g_string_truncate(self->payload, 0));
            list(self, end - packet.size, pz_pt_packet_name(packet.type));
        }
    }
    pz_pt_packets_clear(&packets);
    if (clock.has_cyc) {
        self->traced_cycles += clock.traced_cycles;
        self->all_cycles += clock.all_cycles;
    }
    if (self->lists && self->json) {
        pz_json_end_array(self->json);
        pz_json_end_object(self->json);
    }
}

static void write_summary(const census *self, const pz_pt_recording *recording)
{
    pz_json *json = self->json;

    pz_json_uint(json, "bytes", recording->trace_bytes);
    pz_json_object(json, "packets");
    for (int type = 0; type < PZ_PT_PACKET_TYPES; type++) {
        if (self->counts[type])
            pz_json_uint(json, pz_pt_packet_name(type), self->counts[type]);
    }
    pz_json_end_object(json);
    if (self->counts[ppt_cyc]) {
        pz_json_uint(json, "traced_cycles", self->traced_cycles);
        pz_json_uint(json, "all_cycles", self->all_cycles);
    } else {
        pz_json_null(json, "traced_cycles");
        pz_json_null(json, "all_cycles");
    }
    pz_json_array(json, "losses");
    for (int loss = 0; loss < PZ_PT_LOSS_KINDS; loss++) {
        if (!self->losses.count[loss])
            continue;
        pz_json_object(json, NULL);
        pz_json_text(json, "cause", pz_pt_loss_key(loss));
        pz_json_uint(json, "count", self->losses.count[loss]);
        pz_json_uint(json, "skipped_bytes", self->losses.bytes[loss]);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
}

static const pz_row_type count_row =
    PZ_ROW_TYPE("PacketCount", {"name", PZ_CELL_TEXT, .title = "Packet"},
                {"count", PZ_CELL_INT, PZ_IN_COUNT, "Count"});

static void print_summary(const census *self, const pz_pt_recording *recording)
{
    g_autoptr(pz_result) counts = pz_result_new(&count_row, NULL);
    for (int type = 0; type < PZ_PT_PACKET_TYPES; type++)
        if (self->counts[type])
            PZ_PUT(counts, pz_pt_packet_name(type), self->counts[type]);
    pz_print_table(NULL, counts, SIZE_MAX);
    printf("\n%s of packets in %u %s\n", pz_format_size((double)recording->trace_bytes).text,
           recording->streams->len, recording->streams->len == 1 ? "stream" : "streams");
    if (self->counts[ppt_cyc])
        printf("%s cycles while tracing was on, %s in all\n",
               pz_format_count(self->traced_cycles).text, pz_format_count(self->all_cycles).text);
}

static int run(const pz_args *args)
{
    g_autoptr(pz_pt_recording) recording = NULL;
    pz_error err;

    if (pz_pt_recording_open(pz_args_operands(args)[0], NULL, &recording, &err) != PZ_OK)
        return pz_say_failure(&err);

    bool lists = !pz_args_has(args, "summary");
    g_autoptr(pz_json) json = pz_args_has(args, "json") ? pz_json_to_file(stdout, !lists) : NULL;
    g_autoptr(GString) payload = g_string_new(NULL);
    census self = {json, lists, .payload = payload};
    if (json)
        pz_json_document(json);
    if (json && lists)
        pz_json_array(json, "streams");
    for (guint i = 0; i < recording->streams->len; i++)
        read_stream(&self, &recording->settings, recording->streams->pdata[i]);
    if (json && lists)
        pz_json_end_array(json);

    if (json) {
        write_summary(&self, recording);
        pz_json_end_object(json);
    } else if (!lists) {
        print_summary(&self, recording);
    }
    pz_pt_losses_report(&self.losses, recording);
    pz_cli_pt_say_all(recording->warnings);
    return PZ_EXIT_OK;
}

static const pz_option options[] = {
    {"summary", 0, PZ_OPTION_FLAG, NULL, "Count the packets of each kind instead."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_pt_packets_command = {
    .name = "pt packets",
    .summary = "list or count the packets of an Intel PT recording",
    .operands = "FILE",
    .description = "FILE is a perf.data in any of its forms, raw packets, or - for standard input. "
                   "The list leaves out PAD packets, and shows addresses in full. What snapshots "
                   "repeat is listed and counted once.",
    .example = "perfzone pt packets perf.data --summary",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};

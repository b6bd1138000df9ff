/* SPDX-License-Identifier: MIT */
/* Reads the kernel's records in a perf.data: maps, threads, switches, and samples that hold PT. */
#include <sys/mman.h>

#include "pt/perf_data/read.h"

/* Who, when and where: the trailer of a side record, or the head of a sample. */
typedef struct origin {
    int32_t pid, tid, cpu;
    uint64_t time, id;
} origin;

static const struct perf_event_attr *find_attr(const pz_perf_reader *reader, pz_perf_cursor body,
                                               bool is_sample)
{
    static const struct perf_event_attr none;
    const struct perf_event_attr *first = reader->attrs->len ? reader->attrs->pdata[0] : &none;

    /* Without an identifier, perf gives every event the same layout. */
    if (!(first->sample_type & PERF_SAMPLE_IDENTIFIER) || body.left < 8)
        return first;
    if (!is_sample)
        pz_perf_skip(&body, body.left - 8, 1);
    const struct perf_event_attr *attr =
        g_hash_table_lookup(reader->attr_by_id, GSIZE_TO_POINTER(pz_perf_take(&body, 8)));
    return attr ? attr : first;
}

static uint64_t take_if(pz_perf_cursor *body, uint64_t present, uint64_t otherwise)
{
    return present ? pz_perf_take(body, 8) : otherwise;
}

static origin take_origin(pz_perf_cursor *body, uint64_t fields)
{
    uint64_t task = take_if(body, fields & PERF_SAMPLE_TID, UINT64_MAX);
    origin found = {.pid = (int32_t)task, .tid = (int32_t)(task >> 32)};

    found.time = take_if(body, fields & PERF_SAMPLE_TIME, 0);
    take_if(body, fields & PERF_SAMPLE_ADDR, 0);
    found.id = take_if(body, fields & PERF_SAMPLE_ID, 0);
    take_if(body, fields & PERF_SAMPLE_STREAM_ID, 0);
    found.cpu = (int32_t)take_if(body, fields & PERF_SAMPLE_CPU, UINT64_MAX);
    return found;
}

static origin take_trailer(const pz_perf_reader *reader, pz_perf_cursor *body)
{
    const struct perf_event_attr *attr = find_attr(reader, *body, false);
    uint64_t fields =
        attr->sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                             PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    uint64_t bytes = 8 * __builtin_popcountll(fields);

    if (!attr->sample_id_all || bytes > body->left)
        fields = bytes = 0;
    body->left -= bytes;
    return take_origin(&(pz_perf_cursor){body->at + body->left, bytes}, fields);
}

static void skip_counts(pz_perf_cursor *body, uint64_t format)
{
    const uint64_t lost = 1 << 4; /* PERF_FORMAT_LOST, which older headers lack */
    uint64_t count = take_if(body, format & PERF_FORMAT_GROUP, 1);

    take_if(body, format & PERF_FORMAT_TOTAL_TIME_ENABLED, 0);
    take_if(body, format & PERF_FORMAT_TOTAL_TIME_RUNNING, 0);
    pz_perf_skip(body, count, 8 + 8 * __builtin_popcountll(format & (PERF_FORMAT_ID | lost)));
}

static pz_perf_cursor take_items(pz_perf_cursor *body, uint64_t count, uint64_t each)
{
    const uint8_t *start = pz_perf_skip(body, count, each);

    return (pz_perf_cursor){start, start ? count * each : 0};
}

static pz_perf_cursor take_registers(pz_perf_cursor *body, uint64_t present, uint64_t mask)
{
    uint64_t abi = take_if(body, present, 0);
    pz_perf_cursor registers =
        take_items(body, abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : __builtin_popcountll(mask), 8);

    return abi == PERF_SAMPLE_REGS_ABI_64 ? registers : (pz_perf_cursor){0};
}

/* A sample's fields from its period to its copy of the stack. */
static void take_call_state(pz_perf_cursor *body, const struct perf_event_attr *attr,
                            pz_perf_record *sample)
{
    uint64_t fields = attr->sample_type;

    sample->period =
        take_if(body, fields & PERF_SAMPLE_PERIOD, attr->freq ? 1 : attr->sample_period);
    if (fields & PERF_SAMPLE_READ)
        skip_counts(body, attr->read_format);
    sample->chain = take_items(body, take_if(body, fields & PERF_SAMPLE_CALLCHAIN, 0), 8);
    if (fields & PERF_SAMPLE_RAW)
        pz_perf_skip(body, pz_perf_take(body, 4), 1);
    if (fields & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t count = pz_perf_take(body, 8);
        take_if(body, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX, 0);
        pz_perf_skip(body, count, sizeof(struct perf_branch_entry));
    }
    sample->registers =
        take_registers(body, fields & PERF_SAMPLE_REGS_USER, attr->sample_regs_user);
    sample->stack = take_items(body, take_if(body, fields & PERF_SAMPLE_STACK_USER, 0), 1);
    uint64_t filled = take_if(body, sample->stack.left, 0);
    sample->stack.left = MIN(sample->stack.left, filled);
}

static void visit_record(pz_perf_reader *reader, const struct perf_event_header *header,
                         pz_perf_cursor body)
{
    bool is_sample = header->type == PERF_RECORD_SAMPLE;
    pz_perf_record record = {header->type, header->misc,
                             .attr = find_attr(reader, body, is_sample)};
    origin from;

    if (is_sample) {
        take_if(&body, record.attr->sample_type & PERF_SAMPLE_IDENTIFIER, 0);
        record.ip = take_if(&body, record.attr->sample_type & PERF_SAMPLE_IP, 0);
        from = take_origin(&body, record.attr->sample_type);
        const struct perf_event_attr *own =
            g_hash_table_lookup(reader->attr_by_id, GSIZE_TO_POINTER(from.id));
        record.attr = own ? own : record.attr;
        take_call_state(&body, record.attr, &record);
    } else {
        from = take_trailer(reader, &body);
        record.body = body;
    }
    record.pid = from.pid, record.tid = from.tid, record.cpu = from.cpu, record.time = from.time;
    if (body.overrun)
        reader->damaged_records++;
    else if (!reader->is_stopped)
        reader->is_stopped = !reader->recording->visit(reader->recording->context, &record);
}

/* The packets come last in a sample, after every other field. */
static void skip_to_packets(pz_perf_cursor *body, const struct perf_event_attr *attr)
{
    uint64_t fields = attr->sample_type;

    take_call_state(body, attr, &(pz_perf_record){0});
    take_if(body, fields & PERF_SAMPLE_WEIGHT_TYPE, 0);
    take_if(body, fields & PERF_SAMPLE_DATA_SRC, 0);
    take_if(body, fields & PERF_SAMPLE_TRANSACTION, 0);
    take_registers(body, fields & PERF_SAMPLE_REGS_INTR, attr->sample_regs_intr);
    pz_perf_skip(
        body,
        __builtin_popcountll(fields & (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
                                       PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)),
        8);
}

static void read_sample(pz_perf_reader *reader, pz_perf_cursor body)
{
    const struct perf_event_attr *attr = find_attr(reader, body, true);

    if (!(attr->sample_type & PERF_SAMPLE_AUX))
        return;
    uint64_t id = take_if(&body, attr->sample_type & PERF_SAMPLE_IDENTIFIER, 0);
    take_if(&body, attr->sample_type & PERF_SAMPLE_IP, 0);
    origin from = take_origin(&body, attr->sample_type);
    skip_to_packets(&body, attr);

    pz_pt_piece piece = {.order = reader->order, .tid = from.tid, .in_file = reader->in_file};
    piece.size = pz_perf_take(&body, 8);
    piece.bytes = pz_perf_skip(&body, piece.size, 1);
    if (body.overrun) {
        reader->damaged_records++;
        return;
    }
    if (!piece.size)
        return;
    if (!reader->in_file) {
        GBytes *copy = g_bytes_new(piece.bytes, piece.size);
        g_ptr_array_add(reader->recording->storage, copy);
        piece.bytes = g_bytes_get_data(copy, NULL);
    }

    void *cpu;
    if (g_hash_table_lookup_extended(reader->cpu_by_id, GSIZE_TO_POINTER(id ? id : from.id), NULL,
                                     &cpu))
        from.cpu = GPOINTER_TO_INT(cpu);
    g_array_append_val(pz_perf_stream(reader, from.cpu, from.tid)->pieces, piece);
    reader->has_samples = true;
}

static const char *take_text(pz_perf_reader *reader, const pz_perf_cursor *body)
{
    g_autofree char *text = g_strndup((const char *)body->at, body->left);

    return g_string_chunk_insert_const(reader->recording->texts, text);
}

static void take_task(pz_perf_cursor *body, pz_pt_side *side)
{
    side->pid = (int32_t)pz_perf_take(body, 4);
    side->tid = (int32_t)pz_perf_take(body, 4);
}

/* False if the map holds no code. */
static bool take_map(pz_perf_reader *reader, const struct perf_event_header *header,
                     pz_perf_cursor *body, pz_pt_side *side)
{
    bool is_code = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);

    side->kind = PZ_PT_SIDE_MAP;
    take_task(body, side);
    side->address = pz_perf_take(body, 8);
    side->size = pz_perf_take(body, 8);
    side->file_offset = pz_perf_take(body, 8);
    if (header->type == PERF_RECORD_MMAP2) {
        const uint8_t *identity = pz_perf_skip(body, 1, 4 + PZ_PERF_BUILD_ID_BYTES);
        if (identity && header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
            side->build_id = pz_perf_build_id_text(reader, identity + 4, identity[0]);
        is_code = pz_perf_take(body, 8) & PROT_EXEC;
    }
    side->text = take_text(reader, body);
    return is_code;
}

static void read_buffer_update(pz_perf_reader *reader, pz_perf_cursor body, origin from)
{
    uint64_t end = pz_perf_take(&body, 8);

    end += pz_perf_take(&body, 8);
    if (pz_perf_take(&body, 8) & PERF_AUX_FLAG_TRUNCATED)
        g_array_append_val(
            pz_perf_stream(reader, reader->info.per_cpu ? from.cpu : -1, from.tid)->losses, end);
}

void pz_perf_read_kernel_record(pz_perf_reader *reader, const struct perf_event_header *header,
                                pz_perf_cursor body)
{
    if (reader->recording->visit) {
        visit_record(reader, header, body);
        return;
    }
    if (header->type == PERF_RECORD_SAMPLE) {
        read_sample(reader, body);
        return;
    }

    origin from = take_trailer(reader, &body);
    bool leaves = header->misc & PERF_RECORD_MISC_SWITCH_OUT;
    pz_pt_side side = {.kind = PZ_PT_SIDE_RUN,
                       .pid = from.pid,
                       .tid = from.tid,
                       .cpu = from.cpu,
                       .when = from.time,
                       .order = reader->order};
    switch (header->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (!take_map(reader, header, &body, &side))
            return;
        break;
    case PERF_RECORD_COMM:
        side.kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? PZ_PT_SIDE_EXEC : PZ_PT_SIDE_NAME;
        take_task(&body, &side);
        side.text = take_text(reader, &body);
        break;
    case PERF_RECORD_FORK:
        side.kind = PZ_PT_SIDE_FORK;
        side.pid = (int32_t)pz_perf_take(&body, 4);
        side.parent_pid = (int32_t)pz_perf_take(&body, 4);
        side.tid = (int32_t)pz_perf_take(&body, 4);
        side.parent_tid = (int32_t)pz_perf_take(&body, 4);
        break;
    case PERF_RECORD_ITRACE_START:
        take_task(&body, &side);
        break;
    case PERF_RECORD_SWITCH:
        if (leaves)
            side.pid = side.tid = PZ_PT_NOBODY;
        break;
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (leaves) /* it names the next thread */
            take_task(&body, &side);
        break;
    case PERF_RECORD_AUX:
        read_buffer_update(reader, body, from);
        return;
    case PERF_RECORD_LOST:
        pz_perf_skip(&body, 1, 8);
        reader->lost_records += pz_perf_take(&body, 8);
        return;
    default:
        return;
    }
    if (body.overrun)
        reader->damaged_records++;
    else
        g_array_append_val(reader->recording->sides, side);
}

/* SPDX-License-Identifier: MIT */
/* Crossings lie end to end. The room after them is for a heap of their offsets. */
#include "runtime/ring/backlog.h"

static pz_crossing *crossing_at(const pz_backlog *backlog, uint32_t offset)
{
    return (pz_crossing *)(backlog->memory + offset);
}

static uint32_t size_of(const pz_crossing *crossing)
{
    uint32_t bytes = sizeof *crossing + 7;

    for (int i = 0; i < PZ_CROSSING_PARTS; i++)
        bytes += crossing->part_bytes[i];
    return bytes / 8 * 8;
}

bool pz_backlog_add(pz_backlog *backlog, pz_crossing crossing,
                    const pz_bytes parts[PZ_CROSSING_PARTS])
{
    for (int i = 0; i < PZ_CROSSING_PARTS; i++)
        crossing.part_bytes[i] = (uint32_t)parts[i].bytes;
    if (backlog->bytes + size_of(&crossing) + (backlog->count + 1) * sizeof(uint32_t) >
        backlog->capacity)
        return false;

    pz_crossing *added = crossing_at(backlog, backlog->bytes);
    uint8_t *at = (uint8_t *)(added + 1);
    *added = crossing;
    for (int i = 0; i < PZ_CROSSING_PARTS; at += parts[i++].bytes) {
        if (parts[i].bytes > 0)
            memcpy(at, parts[i].data, parts[i].bytes);
    }
    backlog->bytes += size_of(&crossing);
    backlog->count++;
    return true;
}

/* Of two with one time, the first to be added goes first. */
static bool precedes(const pz_backlog *backlog, uint32_t first, uint32_t second)
{
    uint64_t a = crossing_at(backlog, first)->ticks, b = crossing_at(backlog, second)->ticks;
    return a < b || (a == b && first < second);
}

/* qsort() may allocate. */
static void sift_down(const pz_backlog *backlog, uint32_t *heap, uint32_t count, uint32_t place)
{
    uint32_t moving = heap[place];

    for (uint32_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && precedes(backlog, heap[child + 1], heap[child]);
        if (!precedes(backlog, heap[child], moving))
            break;
        heap[place] = heap[child];
    }
    heap[place] = moving;
}

static void drop_done(pz_backlog *backlog)
{
    uint32_t end = backlog->bytes;

    backlog->bytes = backlog->count = 0;
    for (uint32_t offset = 0, size; offset < end; offset += size) {
        size = size_of(crossing_at(backlog, offset));
        if (crossing_at(backlog, offset)->is_done)
            continue;
        memmove(backlog->memory + backlog->bytes, backlog->memory + offset, size);
        backlog->bytes += size;
        backlog->count++;
    }
}

void pz_backlog_take(pz_backlog *backlog, uint64_t ticks, pz_crossing_visitor *visit, void *context)
{
    uint32_t *heap = (uint32_t *)(backlog->memory + backlog->bytes);
    uint32_t count = 0;

    for (uint32_t offset = 0; offset < backlog->bytes;
         offset += size_of(crossing_at(backlog, offset))) {
        if (crossing_at(backlog, offset)->ticks < ticks)
            heap[count++] = offset;
    }
    for (uint32_t place = count / 2; place-- > 0;)
        sift_down(backlog, heap, count, place);
    while (count > 0) {
        pz_crossing *first = crossing_at(backlog, heap[0]);
        const uint8_t *at = (const uint8_t *)(first + 1);
        pz_bytes parts[PZ_CROSSING_PARTS];

        for (int i = 0; i < PZ_CROSSING_PARTS; at += first->part_bytes[i++])
            parts[i] = (pz_bytes){at, first->part_bytes[i]};
        visit(context, first, parts);
        first->is_done = true;
        heap[0] = heap[--count];
        sift_down(backlog, heap, count, 0);
    }
    drop_done(backlog);
}

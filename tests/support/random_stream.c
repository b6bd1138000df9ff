/* SPDX-License-Identifier: MIT */
/* The simulation runs in time order, and keeps each thread's events until its pass is sent. */
#include "support/random_stream.h"

#include "support/testing.h"
#include "wire/wait_kinds.h"

enum {
    THREADS = 4,
    LOCKS = 2,
    BLOCKS = 12,
    DEPTH = 6,
    STEPS_PER_PASS = 40,
    /* Sites. */
    PLAIN = 1,
    VALUED,
    JOB
};

enum {
    FIBERS = 4
};

typedef struct event {
    uint64_t time;
    pz_op op;
    size_t bytes;
    uint8_t data[sizeof(pz_gap_data)];
} event;

typedef struct thread {
    GArray *events;
    uint64_t open[DEPTH];
    unsigned depth, awaited; /* 1 + a lock */
    uint64_t waiting_since;
    unsigned fiber, own_depth; /* 1 + the fiber that it runs, and its own depth meanwhile */
    uint64_t tickets, answers;
} thread;

typedef struct program {
    uint64_t random, now, live_bytes;
    bool lossy;
    stream_truth truth;
    thread threads[THREADS];
    thread *holders[LOCKS];
    unsigned fiber_depths[FIBERS];
    bool fiber_runs[FIBERS];
    uint64_t held_since[LOCKS], block_since[BLOCKS];
} program;

static void emit(program *p, thread *self, pz_op op, const void *data, size_t bytes)
{
    event added = {p->now, op, bytes};
    if (bytes)
        memcpy(added.data, data, bytes);
    g_array_append_val(self->events, added);
}

static void emit_at_site(program *p, thread *self, pz_op op, uint32_t site, uint64_t word)
{
    uint32_t data[] = {site, (uint32_t)word, (uint32_t)(word >> 32), 7, 0};
    emit(p, self, op, data, sizeof data);
}

static void step_zone(program *p, thread *self)
{
    if (self->depth < DEPTH && (self->depth == 0 || random_below(&p->random, 2))) {
        self->open[self->depth++] = p->now;
        if (random_below(&p->random, 8) == 0)
            emit(p, self, PZ_OP_STACK, &(uint64_t){random_below(&p->random, 5)}, sizeof(uint64_t));
        if (random_below(&p->random, 2))
            emit(p, self, PZ_OP_BEGIN + PLAIN, NULL, 0);
        else
            emit_at_site(p, self, PZ_OP_BEGIN_VALUES, VALUED, p->now);
        return;
    }
    if (random_below(&p->random, 10) == 0)
        emit(p, self, PZ_OP_COUNTERS_PENDING, &(uint64_t){self->tickets++}, sizeof(uint64_t));
    emit(p, self, PZ_OP_END, NULL, 0);
    p->truth.zones++;
    p->truth.zone_time += p->now - self->open[--self->depth];
}

static void step_lock(program *p, thread *self, unsigned lock)
{
    pz_lock_data data = {.lock = 0x100 + lock};
    if (p->holders[lock] == self) {
        emit(p, self, PZ_OP_LOCK_RELEASE, &data, sizeof data);
        p->holders[lock] = NULL;
        p->truth.holds++;
        p->truth.hold_time += p->now - p->held_since[lock];
    } else if (!p->holders[lock]) {
        emit(p, self, PZ_OP_LOCK_ACQUIRE, &data, sizeof data);
        p->holders[lock] = self;
        p->held_since[lock] = p->now;
        p->truth.waits += self->awaited != 0;
        p->truth.wait_time += self->awaited ? p->now - self->waiting_since : 0;
        self->awaited = 0;
    } else if (!self->awaited && p->holders[1 - lock] != self) {
        emit(p, self, PZ_OP_LOCK_WAIT, &data, sizeof data);
        self->awaited = 1 + lock;
        self->waiting_since = p->now;
    }
}

static void step_memory(program *p, thread *self, unsigned block)
{
    pz_memory_data data = {.address = 0x1000 + block, .bytes = 1U << block};
    bool live = p->block_since[block];
    emit(p, self, live ? PZ_OP_FREE : PZ_OP_ALLOC, &data, sizeof data);
    p->truth.frees += live;
    p->truth.lifetime += live ? p->now - p->block_since[block] : 0;
    p->block_since[block] = live ? 0 : p->now;
    p->live_bytes ^= data.bytes;
    p->truth.peak_bytes = MAX(p->truth.peak_bytes, p->live_bytes);
}

static void step_fiber(program *p, thread *self, unsigned fiber)
{
    pz_fiber_data data = {0};
    if (self->fiber) {
        bool ends = fiber == 0;
        data.flags = ends ? PZ_FIBER_ENDS_PREVIOUS : 0;
        p->fiber_depths[self->fiber - 1] = ends ? 0 : self->depth;
        p->fiber_runs[self->fiber - 1] = false;
        self->depth = self->own_depth;
        self->fiber = 0;
    } else if (!p->fiber_runs[fiber]) {
        data = (pz_fiber_data){fiber, .flags = PZ_FIBER_ENTERS};
        p->fiber_runs[fiber] = true;
        self->own_depth = self->depth;
        self->depth = p->fiber_depths[fiber];
        self->fiber = 1 + fiber;
    }
    data.depth = (uint16_t)self->depth;
    emit(p, self, PZ_OP_FIBER, &data, PZ_FIBER_DATA_BYTES);
}

static void step(program *p)
{
    static const pz_op marks[] = {PZ_OP_PLOT, PZ_OP_MESSAGE, PZ_OP_FRAME, PZ_OP_ASYNC_BEGIN,
                                  PZ_OP_ASYNC_END};
    thread *self = &p->threads[random_below(&p->random, THREADS)];
    uint64_t choice = random_below(&p->random, 100);
    p->now += 1 + random_below(&p->random, 3000);
    if (self->awaited) {
        step_lock(p, self, self->awaited - 1);
    } else if (choice < 8 && p->lossy) {
        step_fiber(p, self, choice % FIBERS);
    } else if (choice < 12 && p->lossy) {
        emit_at_site(p, self, PZ_OP_VALUES, JOB, p->now);
    } else if (choice < 16 && p->lossy) {
        emit(p, self, choice % 2 ? PZ_OP_FLOW_IN : PZ_OP_FLOW_OUT,
             &(uint64_t){1 + random_below(&p->random, 3)}, sizeof(uint64_t));
    } else if (choice < 40) {
        step_zone(p, self);
    } else if (choice < 65) {
        step_lock(p, self, choice % LOCKS);
    } else if (choice < 85) {
        step_memory(p, self, choice % BLOCKS);
    } else if (choice < 98 || !p->lossy) {
        emit_at_site(p, self, marks[choice % G_N_ELEMENTS(marks)], JOB,
                     random_below(&p->random, 4));
    } else {
        self->depth /= 2;
        pz_gap_data gap = {p->now - 1, p->now, 3, 1, self->depth};
        emit(p, self, PZ_OP_GAP, &gap, sizeof gap);
    }
}

static void send_thread(program *p, made_stream *stream, uint32_t id)
{
    thread *self = &p->threads[id - 1];
    for (; self->answers < self->tickets && random_below(&p->random, 4); self->answers++) {
        uint8_t counts[sizeof(uint64_t) + 1] = {(uint8_t)self->answers};
        put_record(stream,
                   (pz_record){PZ_RECORD_LATE_COUNTERS,
                               .late_counters = {id, self->answers, {counts, sizeof counts}}});
    }
    for (guint i = 0; i < self->events->len; i++) {
        const event *sent = &g_array_index(self->events, event, i);
        put_event(stream, id, sent->time, sent->op, sent->bytes ? sent->data : NULL, sent->bytes);
        if (random_below(&p->random, 20) == 0)
            end_frame(stream);
    }
    g_array_set_size(self->events, 0);
    pz_switch_entry entry = {p->now, (uint32_t)random_below(&p->random, 4), id};
    put_record(stream, (pz_record){PZ_RECORD_SWITCHES,
                                   .switches = {id, {(uint8_t *)&entry, sizeof entry}}});
}

/* An observer's word on the first thread. */
static void send_sample(const program *p, made_stream *stream, unsigned pass)
{
    const uint64_t id = PZ_OBSERVED_THREAD | 1, frames[] = {0x10 + pass % 3, PZ_NAMED_FRAME | 1};
    if (pass == 2) {
        put_record(stream, (pz_record){PZ_RECORD_THREAD, .thread = {id, 9999, p->now, "watched"}});
        put_record(stream,
                   (pz_record){PZ_RECORD_NAMED_FRAME, .named_frame = {frames[1], 0, "made"}});
    }
    put_record(
        stream,
        (pz_record){
            PZ_RECORD_SAMPLE,
            .sample = {id, p->now, 1000, pass % 4, {(const uint8_t *)frames, sizeof frames}}});
    /* Every third is sent while it goes on, and the next takes its place. */
    pz_wait_record wait = {.thread = id,
                           .start_ns = p->now - 30,
                           .duration_ns = 20,
                           .kind = PZ_WAIT_PIPE,
                           .flags = pass % 3 == 0 ? PZ_WAIT_UNFINISHED : 0,
                           .waker_tid = pass % 2 ? 9999 : 0,
                           .call = "read",
                           .object = "pipe (fd 3)",
                           .frames = {(const uint8_t *)frames, sizeof frames}};
    put_record(stream, (pz_record){PZ_RECORD_WAIT, .wait = wait});
}

made_stream *random_stream(uint64_t seed, unsigned passes, bool lossy, stream_truth *truth)
{
    program p = {.random = seed, .lossy = lossy};
    made_stream *stream = made_stream_new(seed);
    put_site(stream, "plain", "");
    put_site(stream, "valued", "n=%ld");
    put_site(stream, "job", "n=%d");
    put_record(stream, (pz_record){PZ_RECORD_COUNTER, .counter = {.name = "cycles"}});
    put_record(stream, (pz_record){PZ_RECORD_LOCK_NAME, .lock_name = {0x100, 0, "named"}});
    put_record(stream, (pz_record){PZ_RECORD_MODULE, .module = {1, .end = 0x200, .path = "/a/b"}});
    for (size_t i = 0; i < THREADS; i++) {
        put_thread(stream, (char[]){(char)('a' + i), '\0'});
        p.threads[i].events = g_array_new(false, false, sizeof(event));
    }
    for (unsigned pass = 0; pass < passes; pass++) {
        for (unsigned i = 0; i < STEPS_PER_PASS; i++)
            step(&p);
        put_record(stream, (pz_record){PZ_RECORD_CLOCK, .clock = {p.now, p.now}});
        uint64_t first = random_below(&p.random, THREADS);
        for (uint32_t i = 0; i < THREADS; i++)
            send_thread(&p, stream, 1 + (first + i) % THREADS);
        if (lossy)
            send_sample(&p, stream, pass);
        if (lossy && random_below(&p.random, 8) == 0)
            put_record(stream, (pz_record){PZ_RECORD_PAUSE, .pause = {p.now, pass % 2}});
        put_watermark(stream, p.now - random_below(&p.random, 5000));
    }
    put_record(stream, (pz_record){PZ_RECORD_THREAD_END, .thread_end = {1, p.now}});
    end_frame(stream);
    put_stop(stream, p.now + 1);
    for (size_t i = 0; i < THREADS; i++)
        g_array_unref(p.threads[i].events);
    if (truth)
        *truth = p.truth;
    return stream;
}

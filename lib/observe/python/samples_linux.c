/* SPDX-License-Identifier: MIT */
/*
 * The kernel copies no Python frames with a tick, and by the time we read the tick they have
 * changed. So a running thread gets a look at each poll, and each tick becomes a sample of the look
 * that is nearest in CPU time: of its instant, and of its Python stack. Native frames are added
 * only from a tick that was at the same Python instruction.
 */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "observe/tasks.h"

enum {
    TICKS_KEPT = 24,
    COPY_WORDS = 2048,
    WAITING_MAX = 1024,
    /* During a call, the loop keeps the address of the next instruction, or of this one. */
    INSTRUCTION_REACH_BYTES = 20,
    STOPS_KEPT = TICKS_KEPT,
    STOPS_PER_SIGHTING = 3,
    HANDOVER_NS = 150000,
    OVERDUE_NS = 20000000,    /* after this much CPU time, any look is better than none */
    LOOK_REACH_NS = 80000000, /* of CPU time */
    LATEST_TICK_NS = 15000000,
    LOOK_LIFE_NS = 2000000000,
    PATIENCE_NS = 1000000000
};

/* A moment in a thread's life, by the clock and by the CPU time that it has had. */
typedef struct moment {
    uint64_t ns, ran_ns;
} moment;

typedef struct native_tick {
    uint32_t tid;
    uint64_t ns;
    pz_sample_mode mode;
    pz_call_stack stack;
    uint32_t word_count;                         /* 0 if the stack was inferred */
    uint64_t words[PZ_REGISTER_PC + COPY_WORDS]; /* the registers, then the stack from its top */
} native_tick;

/* A process's latest ticks. Its threads share them, since mostly one runs at a time. */
typedef struct pz_python_ticks {
    uint64_t count;
    native_tick items[TICKS_KEPT];
} python_ticks;

typedef struct python_look {
    moment at; /* `ns` is 0 if there is none */
    pz_python_stack stack;
} python_look;

typedef struct waiting_tick {
    moment at;
    uint64_t number; /* among the process's */
} waiting_tick;

typedef struct pz_python_looks {
    python_look last;
    python_look next; /* it counts only once the switches up to `read_ns` are known */
    uint64_t read_ns;
    uint64_t stops[STOPS_KEPT]; /* the instructions at which it was last found pre-empted */
    uint32_t stop_count;
    uint32_t waiting_count;
    waiting_tick waiting[WAITING_MAX];
} python_looks;

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* NULL if later ones have taken its place. */
static const native_tick *tick_numbered(const python_ticks *ticks, uint64_t number)
{
    return number < ticks->count && ticks->count - number <= TICKS_KEPT
               ? &ticks->items[number % TICKS_KEPT]
               : NULL;
}

static bool points_into(const native_tick *tick, const pz_python_stack *stack, pz_code_range range)
{
    uint64_t depth = (stack->calls[0].native - pz_call_stack_pointer(&tick->stack, 0)) / 8;

    for (uint64_t i = 0; i < MIN(tick->word_count, PZ_REGISTER_PC + depth + 32); i++) {
        if (tick->words[i] - range.start <= range.end - range.start)
            return true;
    }
    return false;
}

static bool was_at(const native_tick *tick, const pz_python_stack *stack)
{
    return points_into(
        tick, stack,
        (pz_code_range){stack->instruction, stack->instruction + INSTRUCTION_REACH_BYTES});
}

/* With no registers to go by, the looks on either side must agree. */
static bool is_amid_one_call(const python_looks *looks, uint64_t ns)
{
    return looks->last.at.ns && looks->last.at.ns <= ns && ns <= looks->next.at.ns &&
           looks->last.stack.instruction == looks->next.stack.instruction;
}

static const native_tick *find_twin(const pz_observed_thread *thread, const native_tick *own,
                                    const python_look *look)
{
    const python_ticks *ticks = thread->process->python->ticks;
    const native_tick *tick;

    if (own && (own->word_count ? was_at(own, &look->stack)
                                : is_amid_one_call(thread->python.looks, own->ns)))
        return own;
    for (uint64_t number = ticks->count; (tick = tick_numbered(ticks, --number));) {
        if (tick->tid == thread->tid && was_at(tick, &look->stack))
            return tick;
    }
    return NULL;
}

/* With no look, the sample has the interpreter's own frames. */
static void send_tick(pz_tasks *tasks, pz_observed_thread *thread, waiting_tick tick,
                      python_look *look)
{
    const native_tick *own = tick_numbered(thread->process->python->ticks, tick.number);
    pz_call_stack stack = {0};

    if (!look || look->stack.count == 0) {
        pz_tasks_send_sample(tasks, thread, tick.at.ns, own ? own->mode : PZ_SAMPLE_USER,
                             own ? &own->stack : &stack);
        return;
    }
    static const pz_call_stack none;
    const native_tick *twin = find_twin(thread, own, look);
    pz_python_stack_merge(tasks, thread->process, &look->stack,
                          twin  ? &twin->stack
                          : own ? &own->stack
                                : &none,
                          twin != NULL, &stack);
    /* Where it can, a tick keeps its time, so that samples do not gather at the looks. */
    bool keeps_time = own &&
                      (twin == own || points_into(own, &look->stack, look->stack.function)) &&
                      distance(own->ns, look->at.ns) < LATEST_TICK_NS;
    pz_tasks_send_sample(tasks, thread, keeps_time ? own->ns : look->at.ns--,
                         twin ? twin->mode : PZ_SAMPLE_USER, &stack);
}

static python_look *nearest_look(python_looks *looks, moment at)
{
    python_look *last = &looks->last, *next = &looks->next;
    uint64_t back = last->at.ns && distance(last->at.ns, at.ns) < LOOK_LIFE_NS
                        ? distance(last->at.ran_ns, at.ran_ns)
                        : UINT64_MAX;
    uint64_t on = next->at.ns ? distance(next->at.ran_ns, at.ran_ns) : UINT64_MAX;

    if (MIN(back, on) > LOOK_REACH_NS && !is_amid_one_call(looks, at.ns))
        return NULL;
    return back < on ? last : next;
}

/* Sends the ticks from before that time. */
static void send_waiting(pz_tasks *tasks, pz_observed_thread *thread, uint64_t until_ns)
{
    python_looks *looks = thread->python.looks;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < looks->waiting_count; i++) {
        if (looks->waiting[i].at.ns < until_ns)
            send_tick(tasks, thread, looks->waiting[i], nearest_look(looks, looks->waiting[i].at));
        else
            looks->waiting[kept++] = looks->waiting[i];
    }
    looks->waiting_count = kept;
}

static void keep_words(native_tick *tick, const pz_thread_snapshot *snapshot)
{
    size_t count = MIN(snapshot->stack.bytes / sizeof *tick->words, COPY_WORDS);

    memcpy(tick->words, snapshot->registers, PZ_REGISTER_PC * sizeof *tick->words);
    memcpy(tick->words + PZ_REGISTER_PC, snapshot->stack.data, count * sizeof *tick->words);
    tick->word_count = PZ_REGISTER_PC + (uint32_t)count;
}

bool pz_python_take_tick(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns,
                         pz_sample_mode mode, const pz_call_stack *stack,
                         const pz_thread_snapshot *snapshot)
{
    if (!pz_python_is_in(tasks, thread->process))
        return false;

    python_ticks **ticks = &thread->process->python->ticks;
    python_looks **looks = &thread->python.looks;
    if (!*ticks)
        *ticks = calloc(1, sizeof **ticks);
    if (*ticks && !*looks && pz_interpreter_thread_state(tasks, thread))
        *looks = calloc(1, sizeof **looks);
    if (!*looks || !*ticks)
        return false;
    if ((*looks)->waiting_count == WAITING_MAX)
        send_waiting(tasks, thread, UINT64_MAX);

    native_tick *tick = &(*ticks)->items[(*ticks)->count % TICKS_KEPT];
    tick->tid = thread->tid;
    tick->ns = ns;
    tick->mode = mode;
    tick->stack = *stack;
    tick->word_count = 0;
    if (snapshot && stack->count > 0)
        keep_words(tick, snapshot);

    /* A tick that the kernel dropped is found late. */
    const pz_cpu_time *time = &thread->cpu_time;
    uint64_t late_ns = MIN(distance(time->counted_ns, ns), MIN(time->ran_ns, LATEST_TICK_NS));
    (*looks)->waiting[(*looks)->waiting_count++] =
        (waiting_tick){{ns, time->ran_ns - late_ns}, (*ticks)->count++};
    return true;
}

void pz_python_switch(pz_observed_thread *thread, pz_switch_entry next)
{
    python_looks *looks = thread->python.looks;

    if (!looks || !looks->next.at.ns || next.monotonic_ns > looks->read_ns)
        return;
    if (next.state == PZ_SWITCH_RUNNING)
        looks->next.at.ns = looks->read_ns;
    else
        looks->next.at.ns = next.state == PZ_SWITCH_PREEMPTED ? next.monotonic_ns - 1 : 0;
}

/* Other pre-empted threads are no fair sample: the scheduler stops them mostly in system calls. */
static bool made_way_for_us(const pz_observed_thread *thread, uint64_t poll_ns)
{
    return (int)thread->state.cpu == sched_getcpu() &&
           poll_ns - thread->state.monotonic_ns < HANDOVER_NS;
}

/*
 * On a crowded machine our own turn also comes when the thread makes a system call. Such a place
 * gives itself away: the thread stops there again and again, and ticks do not find it there.
 */
static bool is_stopping_place(const pz_observed_thread *thread)
{
    const python_ticks *ticks = thread->process->python->ticks;
    python_looks *looks = thread->python.looks;
    const pz_python_stack *stack = &looks->next.stack;
    const native_tick *tick;
    uint32_t stops = 0, sightings = 0;

    for (size_t i = 0; i < STOPS_KEPT; i++)
        stops += looks->stops[i] == stack->instruction;
    looks->stops[looks->stop_count++ % STOPS_KEPT] = stack->instruction;
    for (uint64_t number = ticks->count; stops && (tick = tick_numbered(ticks, --number));)
        sightings += tick->word_count ? was_at(tick, stack) : tick->mode != PZ_SAMPLE_KERNEL;
    return stops > STOPS_PER_SIGHTING * sightings;
}

static void look(pz_tasks *tasks, pz_observed_thread *thread, uint64_t poll_ns)
{
    python_looks *looks = thread->python.looks;
    bool is_overdue = thread->cpu_time.ran_ns > looks->last.at.ran_ns + OVERDUE_NS;
    bool is_preempted = thread->state.state == PZ_SWITCH_PREEMPTED &&
                        (is_overdue || made_way_for_us(thread, poll_ns));
    uint64_t ns = pz_observer_now_ns();

    if ((!is_preempted && thread->state.state != PZ_SWITCH_RUNNING) ||
        thread->cpu_time.ran_ns == looks->last.at.ran_ns ||
        !pz_python_stack_read(tasks, thread, &looks->next.stack) ||
        (is_preempted && looks->next.stack.count > 0 && is_stopping_place(thread)))
        return;
    looks->read_ns = pz_observer_now_ns();
    looks->next.at =
        (moment){is_preempted ? thread->state.monotonic_ns - 1 : ns, thread->cpu_time.ran_ns};
}

void pz_python_poll(pz_tasks *tasks, pz_observed_thread *thread, uint64_t now_ns)
{
    python_looks *looks = thread->python.looks;

    if (!looks)
        return;
    if (looks->next.at.ns) {
        send_waiting(tasks, thread, looks->read_ns);
        looks->last = looks->next;
        looks->next.at.ns = 0;
    }
    if (looks->waiting_count > 0 && looks->waiting[0].at.ns + PATIENCE_NS < now_ns)
        send_waiting(tasks, thread, now_ns - PATIENCE_NS);
    look(tasks, thread, now_ns);
}

void pz_python_end_thread(pz_tasks *tasks, pz_observed_thread *thread)
{
    if (thread->python.looks)
        send_waiting(tasks, thread, UINT64_MAX);
    free(thread->python.looks);
}

/* SPDX-License-Identifier: MIT */
/*
 * A thread may have been stopped among the bytes that become a jump, or a signal handler may return
 * there. It is first moved to the copy of that instruction, which is right with or without the
 * patch.
 */
#include "patch/rewrite.h"

#ifdef __x86_64__

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#include "observe/proc.h"
#include "runtime/os/os.h"

/* Rather than keep the others waiting for a thread that is slow to stop, start again. */
#define FIRST_PATIENCE_NS 5000000
#define QUICK_ATTEMPTS 12
#define ATTEMPTS 22
#define SEARCHED_STACK_WORDS 2048
#define USER_CODE_SEGMENT 0x33

typedef struct thread {
    pid_t tid;
    pz_tracee_stop stop;
    int signal;
    struct user_regs_struct registers;
} thread;

typedef struct attempt {
    const pz_rewrite *rewrite;
    int memory;
    uint64_t patience_ns, start_ns;
    GArray *threads, *tids;
    GHashTable *seen;
    int error; /* an errno; ETIMEDOUT is worth another attempt */
    uint32_t skipped;
    uint64_t stop_ns;
} attempt;

static bool has_exited(const attempt *a, pid_t tid)
{
    char text[1024];

    pz_proc_read((uint32_t)a->rewrite->pid, (uint32_t)tid, "stat", text, sizeof text);
    return !strrchr(text, ')') || strchr("ZX", strrchr(text, ')')[2]);
}

/* This does not stop them yet. Gives how many are new. */
static guint seize_new_threads(attempt *a)
{
    const GArray *tids = pz_tracee_list_threads(a->rewrite->pid, a->tids);
    guint before = a->threads->len;

    for (guint i = 0; i < tids->len; i++) {
        thread added = {g_array_index(tids, pid_t, i)};

        if (!g_hash_table_add(a->seen, GINT_TO_POINTER(added.tid)))
            continue;
        if (ptrace(PTRACE_SEIZE, added.tid, NULL, NULL) == 0)
            g_array_append_val(a->threads, added);
        else if (errno != ESRCH && !has_exited(a, added.tid))
            a->error = EPERM;
    }
    return a->threads->len - before;
}

static void stop_all(attempt *a)
{
    for (guint first = 0; seize_new_threads(a) > 0 && !a->error; first = a->threads->len) {
        thread *all = (void *)a->threads->data;

        a->start_ns = a->start_ns ? a->start_ns : pz_os_monotonic_ns();
        for (guint i = first; i < a->threads->len; i++)
            ptrace(PTRACE_INTERRUPT, all[i].tid, NULL, NULL);
        for (thread *t = all + first; t < all + a->threads->len; t++) {
            t->stop = pz_tracee_wait(t->tid, a->start_ns + a->patience_ns, &t->signal);
            if (t->stop == PZ_STOP_TIMEOUT)
                a->error = ETIMEDOUT;
            else if (!pz_tracee_settle(t->tid, t->stop, &t->registers))
                t->stop = PZ_STOP_GONE;
        }
    }
}

static int compare_moves(const void *left, const void *right)
{
    const pz_thread_move *a = left, *b = right;
    return (a->from > b->from) - (a->from < b->from);
}

static const pz_thread_move *move_from(const attempt *a, uint64_t address)
{
    const GArray *moves = a->rewrite->moves;
    return bsearch(&(pz_thread_move){address}, moves->data, moves->len, sizeof(pz_thread_move),
                   compare_moves);
}

/* In a signal's frame, the saved rip is followed by the flags and the code segment. */
static void move_signal_returns(const attempt *a, const thread *t)
{
    uint64_t words[SEARCHED_STACK_WORDS];
    uint64_t start = t->registers.rsp & -sizeof *words;
    ssize_t bytes = process_vm_readv(t->tid, &(struct iovec){words, sizeof words}, 1,
                                     &(struct iovec){(void *)start, sizeof words}, 1, 0);

    for (ssize_t i = 0; i + 2 < bytes / (ssize_t)sizeof *words; i++) {
        const pz_thread_move *move =
            (uint16_t)words[i + 2] == USER_CODE_SEGMENT ? move_from(a, words[i]) : NULL;
        if (move &&
            pwrite(a->memory, &move->to, sizeof move->to, (off_t)(start + i * sizeof *words)) < 0)
            return;
    }
}

static void move_threads(attempt *a)
{
    for (guint i = 0; i < a->threads->len; i++) {
        thread *t = &g_array_index(a->threads, thread, i);
        if (t->stop == PZ_STOP_GONE)
            continue;

        /* A system call that will be started again is not at its rip. */
        const pz_thread_move *move =
            (long)t->registers.orig_rax < 0 ? move_from(a, t->registers.rip) : NULL;
        if (move) {
            t->registers.rip = move->to;
            ptrace(PTRACE_SETREGS, t->tid, NULL, &t->registers);
        }
        move_signal_returns(a, t);
    }
}

static void write_patches(attempt *a)
{
    const pz_rewrite *r = a->rewrite;

    for (guint i = 0; i < r->patches->len && !a->error; i++) {
        const pz_patch *patch = &g_array_index(r->patches, pz_patch, i);
        uint8_t now[PZ_PATCH_MAX_BYTES];
        bool is_read = pread(a->memory, now, patch->bytes, (off_t)patch->address) == patch->bytes;

        /* A `record` that was killed has left its jumps in the padding. */
        if (!is_read ||
            (memcmp(now, r->takes_out ? patch->patched : patch->original, patch->bytes) != 0 &&
             (r->takes_out || !patch->is_padding || now[0] != patch->patched[0]))) {
            a->skipped++;
            i += patch->is_padding && !r->takes_out;
        } else if (pwrite(a->memory, r->takes_out ? patch->original : patch->patched, patch->bytes,
                          (off_t)patch->address) != patch->bytes) {
            a->error = errno;
        }
    }
}

static void run_attempt(void *context)
{
    attempt *a = context;

    stop_all(a);
    if (!a->error) {
        move_threads(a);
        write_patches(a);
    }
    for (guint i = 0; i < a->threads->len; i++) {
        const thread *t = &g_array_index(a->threads, thread, i);
        if (t->stop != PZ_STOP_TIMEOUT)
            ptrace(PTRACE_DETACH, t->tid, NULL, (void *)(intptr_t)t->signal);
    }
    a->stop_ns = a->start_ns ? pz_os_monotonic_ns() - a->start_ns : 0;

    /* One that was late still needs its system call mended. */
    for (guint i = 0; a->error == ETIMEDOUT && i < a->threads->len; i++) {
        thread *t = &g_array_index(a->threads, thread, i);
        if (t->stop != PZ_STOP_TIMEOUT)
            continue;
        t->stop =
            pz_tracee_wait(t->tid, a->start_ns + 100 * (uint64_t)FIRST_PATIENCE_NS, &t->signal);
        pz_tracee_settle(t->tid, t->stop, &t->registers);
        ptrace(PTRACE_DETACH, t->tid, NULL, (void *)(intptr_t)t->signal);
    }
}

pz_status pz_rewrite_code(pz_rewrite *rewrite, pz_error *err)
{
    attempt a = {rewrite, pz_tracee_open_memory(rewrite->pid), .error = ETIMEDOUT};
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(thread));
    g_autoptr(GArray) tids = pz_tracee_thread_list();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    pz_status status = PZ_OK;

    if (a.memory < 0)
        return pz_fail_errno(err, "cannot open the memory of process %d", rewrite->pid);
    g_array_sort(rewrite->moves, compare_moves);
    for (int i = 0; i < ATTEMPTS && (a.error == ETIMEDOUT || a.error == EPERM); i++) {
        pz_os_sleep_us(i > 0 ? 5000 : 0);
        a = (attempt){rewrite, a.memory, (uint64_t)FIRST_PATIENCE_NS << MAX(i - QUICK_ATTEMPTS, 0),
                      0,       threads,  tids,
                      seen};
        status = pz_tracee_session(run_attempt, &a, sizeof a, err);
        rewrite->longest_stop_ns = MAX(rewrite->longest_stop_ns, a.stop_ns);
    }
    close(a.memory);
    PZ_TRY(status);
    rewrite->skipped = a.skipped;
    errno = a.error;
    if (a.error == ETIMEDOUT)
        return pz_fail(err, PZ_ERR_TIMEOUT,
                       "a thread of process %d would not stop; it may be waiting for a disk",
                       rewrite->pid);
    if (a.error == EPERM)
        return pz_fail(err, PZ_ERR_PERMISSION,
                       "a thread of process %d cannot be traced; a debugger may have it",
                       rewrite->pid);
    return a.error ? pz_fail_errno(err,
                                   "cannot write the code of process %d (see the kernel's "
                                   "proc_mem.force_override)",
                                   rewrite->pid)
                   : PZ_OK;
}

#else

pz_status pz_rewrite_code(pz_rewrite *rewrite, pz_error *err)
{
    (void)rewrite;
    return pz_fail(err, PZ_ERR_UNSUPPORTED, "only x86-64 code can be patched");
}

#endif

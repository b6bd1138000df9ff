/* SPDX-License-Identifier: MIT */
/* Takes in the buffers of recorded processes, and drains them into a trace. */
#include "record/link.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "runtime/os/atomic.h"
#include "runtime/os/os.h"
#include "runtime/send/drain.h"

#define HEARTBEAT_PERIOD_MS 100
#define LIVENESS_PERIOD_NS 10000000
#define REBUILD_ADVICE                                                                             \
    " than this command. Rebuild it with this release, or run it with PERFZONE_OUTPUT=FILE.pzs "   \
    "instead"

typedef struct process {
    int file;    /* the process has a lock on this for as long as it has the memory */
    int segment; /* or, with `file` -1, the memory is this System V segment */
    void *memory;
    size_t bytes;
    void *work;
    pz_drain drain;
    uint64_t stream;
    uint64_t sequence;
    uint64_t checked_ns;
    bool refused;
} process;

struct pz_record_link {
    pz_record_warn *warn;
    int listener;
    uint64_t session;
    uint64_t streams;
    char *address;
    pz_mailbox *mailbox; /* NULL if the system has no System V memory to give */
    pz_tally missing;
    GArray *callers; /* connections that have not sent their buffer yet */
    GPtrArray *processes;

    pz_os_thread heartbeat;
    pthread_mutex_t processes_lock; /* shared with the heartbeat thread */
    clockid_t collector_clock;
    uint32_t rounds;
    uint32_t closing;
};

static void unmap_buffer(const process *p)
{
    if (p->memory != MAP_FAILED)
        munmap(p->memory, p->bytes);
    if (p->file >= 0)
        close(p->file);
}

static void free_process(void *item)
{
    process *p = item;

    pz_store(&p->drain.buffer.header->abandoned, 1U);
    unmap_buffer(p);
    g_free(p->work);
    g_free(p);
}

static void close_caller(void *item)
{
    close(*(int *)item);
}

/*
 * Programs give up on a collector that frees nothing for a second. Reading a large binary's symbols
 * can take longer, so this thread tells them to wait while the collector is busy with one long
 * pass.
 */
static void send_heartbeats(void *argument)
{
    pz_record_link *link = argument;
    struct timespec before = {0};

    while (!pz_load(&link->closing)) {
        uint32_t rounds = pz_peek(&link->rounds);
        struct timespec now = {0};

        clock_gettime(link->collector_clock, &before);
        pz_os_wait(&link->closing, 0, HEARTBEAT_PERIOD_MS);
        clock_gettime(link->collector_clock, &now);
        if (rounds != pz_peek(&link->rounds) ||
            (now.tv_sec == before.tv_sec && now.tv_nsec == before.tv_nsec))
            continue;
        pthread_mutex_lock(&link->processes_lock);
        for (guint i = 0; i < link->processes->len; i++) {
            pz_buffer_header *header = ((process *)link->processes->pdata[i])->memory;
            pz_add(&header->still_working, UINT64_C(1));
        }
        pthread_mutex_unlock(&link->processes_lock);
    }
}

/* It is marked for removal at once, so it goes with its last user however we end. */
static pz_mailbox *make_mailbox(int *segment)
{
    if ((*segment = shmget(IPC_PRIVATE, sizeof(pz_mailbox), 0600)) < 0)
        return NULL;

    pz_mailbox *mailbox = shmat(*segment, NULL, 0);
    shmctl(*segment, IPC_RMID, NULL);
    return mailbox == MAP_FAILED ? NULL : mailbox;
}

pz_status pz_record_link_open(pz_record_warn *warn, pz_record_link **out, pz_error *err)
{
    int segment;
    pz_mailbox *mailbox = make_mailbox(&segment);
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = g_snprintf(name.sun_path + 1, sizeof name.sun_path - 1,
                            "perfzone-%016" PRIx64 "+%d", pz_os_random(), segment);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (listener < 0 ||
        bind(listener, (struct sockaddr *)&name,
             (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        pz_status status = pz_fail_errno(err, "cannot listen for the program");
        if (listener >= 0)
            close(listener);
        if (mailbox)
            shmdt(mailbox);
        return status;
    }

    pz_record_link *link = g_new0(pz_record_link, 1);
    link->warn = warn;
    link->listener = listener;
    /* Anyone can see the socket's name, so a buffer must also carry this, from the environment. */
    link->session = pz_os_random() | 1;
    link->mailbox = mailbox;
    if (mailbox)
        mailbox->session = link->session;
    link->address = g_strdup_printf("%" PRIx64 ":%s", link->session, name.sun_path + 1);
    link->callers = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(link->callers, close_caller);
    link->processes = g_ptr_array_new_with_free_func(free_process);
    pthread_mutex_init(&link->processes_lock, NULL);
    pthread_getcpuclockid(pthread_self(), &link->collector_clock);
    link->heartbeat = (pz_os_thread){send_heartbeats, link};
    *out = link;
    return PZ_OK;
}

const char *pz_record_link_address(const pz_record_link *link)
{
    return link->address;
}

int pz_record_link_descriptor(const pz_record_link *link)
{
    return link->listener;
}

static void warn_unrecorded(const pz_record_link *link, const char *cause)
{
    g_autofree char *message = g_strconcat("a process is not recorded: ", cause, NULL);
    link->warn(message);
}

static bool is_buffer_size(size_t bytes)
{
    return bytes >= PZ_BUFFER_MIN_BYTES && bytes <= PZ_BUFFER_MAX_BYTES;
}

/* Takes over what `offered` holds. Its memory is MAP_FAILED, with errno set, if it cannot be had.
 */
static void admit(pz_record_link *link, process offered)
{
    pz_buffer_header *header = offered.memory;

    if (header == MAP_FAILED) {
        warn_unrecorded(link, g_strerror(errno));
        link->missing.processes[PZ_MISSING_NOT_TAKEN]++;
    } else if (header->session == link->session && header->version != PZ_BUFFER_VERSION) {
        warn_unrecorded(link, header->version < PZ_BUFFER_VERSION
                                  ? "its libperfzone is older" REBUILD_ADVICE
                                  : "its libperfzone is newer" REBUILD_ADVICE);
        link->missing.processes[PZ_MISSING_OTHER_RELEASE]++;
    } else if (header->session == link->session) {
        pz_buffer buffer = pz_buffer_view(header, offered.bytes, PZ_BUFFER_TO_SHARE);
        process *p = g_memdup2(&offered, sizeof offered);

        p->work = g_malloc(pz_drain_work_bytes(&buffer));
        p->stream = ++link->streams;
        pz_drain_init(&p->drain, &buffer, p->work);
        pthread_mutex_lock(&link->processes_lock);
        g_ptr_array_add(link->processes, p);
        pthread_mutex_unlock(&link->processes_lock);
        /* Not earlier, so that the program is forked from a process with one thread. */
        if (!link->heartbeat.handle)
            pz_os_thread_start(&link->heartbeat);
        return;
    }
    unmap_buffer(&offered);
}

static void admit_file(pz_record_link *link, int received)
{
    /* The received descriptor shares the program's lock; a new one can contend for it. */
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", received);
    int seals = fcntl(received, F_GET_SEALS);
    struct stat info;

    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(received, &info) != 0 ||
        !is_buffer_size((size_t)info.st_size))
        return;

    process p = {.file = open(path, O_RDWR | O_CLOEXEC), .bytes = (size_t)info.st_size};
    p.memory = p.file < 0 ? MAP_FAILED
                          : mmap(NULL, p.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, p.file, 0);
    admit(link, p);
}

static void admit_offers(pz_record_link *link)
{
    pz_poke(&link->mailbox->collector_is_silent, 0U);
    for (uint32_t *place = link->mailbox->offers; place < link->mailbox->offers + PZ_MAILBOX_OFFERS;
         place++) {
        uint32_t offer = pz_load(place);
        process p = {.file = -1, .segment = (int)(offer - 1), .memory = MAP_FAILED};
        struct shmid_ds info;

        if (offer == 0)
            continue;
        errno = EINVAL;
        if (shmctl(p.segment, IPC_STAT, &info) == 0 && is_buffer_size(p.bytes = info.shm_segsz))
            p.memory = shmat(p.segment, NULL, 0);
        /* A process that tired of waiting has taken its offer back, and counted itself. */
        if (pz_swap_if(place, offer, 0U))
            admit(link, p);
        else
            unmap_buffer(&p);
    }
}

/* False if the caller has not spoken yet. */
static bool hear(pz_record_link *link, int caller)
{
    char byte;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};

    if (recvmsg(caller, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return errno != EAGAIN;
    if (control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == CMSG_LEN(sizeof(int))) {
        int received;
        memcpy(&received, CMSG_DATA(&control.header), sizeof received);
        admit_file(link, received);
        close(received);
    } else if (message.msg_flags & MSG_CTRUNC) {
        errno = EMFILE;
        admit(link, (process){.file = -1, .memory = MAP_FAILED});
    }
    return true;
}

static void admit_callers(pz_record_link *link)
{
    /* Each is heard at once, so that a crowd of them does not use up our descriptors. */
    for (int caller; (caller = accept4(link->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        if (hear(link, caller))
            close(caller);
        else
            g_array_append_val(link->callers, caller);
    }
    for (guint i = 0; i < link->callers->len;) {
        if (hear(link, g_array_index(link->callers, int, i)))
            g_array_remove_index(link->callers, i);
        else
            i++;
    }
    if (link->mailbox)
        admit_offers(link);
}

void pz_record_link_close(pz_record_link *link)
{
    if (!link)
        return;
    admit_callers(link);
    close(link->listener);
    if (link->mailbox) {
        pz_store(&link->mailbox->collector_is_silent, 1U);
        shmdt(link->mailbox);
    }
    pz_store(&link->closing, 1U);
    pz_os_wake(&link->closing);
    if (link->heartbeat.handle)
        pz_os_thread_finish(&link->heartbeat, true);
    g_array_unref(link->callers);
    g_ptr_array_unref(link->processes);
    g_free(link->address);
    g_free(link);
}

static bool is_gone(const process *p)
{
    struct shmid_ds info;

    if (p->file >= 0)
        return flock(p->file, LOCK_EX | LOCK_NB) == 0;
    return shmctl(p->segment, IPC_STAT, &info) == 0 && info.shm_nattch <= 1;
}

static void notice_end(process *p, bool last)
{
    uint64_t now = pz_os_monotonic_ns();
    bool gone = false;

    if (last || now - p->checked_ns >= LIVENESS_PERIOD_NS) {
        p->checked_ns = now;
        gone = is_gone(p);
    }
    if (pz_load(&p->drain.buffer.header->stopped))
        pz_drain_end(&p->drain, PZ_END_STOPPED);
    else if (gone || last)
        pz_drain_end(&p->drain, gone ? PZ_END_VANISHED : PZ_END_DETACHED);
}

static pz_status drain_pass(const pz_record_link *link, process *p, pz_ingest *ingest,
                            size_t *bytes, pz_error *err)
{
    do {
        uint64_t cpu_ns = pz_os_thread_cpu_ns();
        pz_bytes payload = pz_drain_next(&p->drain);
        if (payload.bytes == 0)
            continue;
        p->drain.cpu_ns += pz_os_thread_cpu_ns() - cpu_ns;
        p->drain.sent_bytes += payload.bytes;
        *bytes += payload.bytes;

        pz_status status = pz_ingest_feed(ingest, p->stream, p->sequence++, payload, err);
        if (status == PZ_ERR_FORMAT || status == PZ_ERR_STATE) {
            p->drain.damaged = true;
        } else if (status == PZ_ERR_LIMIT) {
            warn_unrecorded(link, err->message);
            p->refused = true;
            break;
        } else if (status != PZ_OK) {
            return status;
        }
    } while (p->drain.in_pass);
    return PZ_OK;
}

bool pz_record_link_admit(pz_record_link *link)
{
    uint64_t before = link->streams;

    admit_callers(link);
    return link->streams != before;
}

pz_status pz_record_link_collect(pz_record_link *link, pz_ingest *ingest, bool last, size_t *bytes,
                                 pz_error *err)
{
    *bytes = 0;
    pz_add(&link->rounds, 1U);
    for (guint i = 0; i < link->processes->len;) {
        process *p = link->processes->pdata[i];

        notice_end(p, last);
        PZ_TRY(drain_pass(link, p, ingest, bytes, err));
        if (!p->drain.finished && !p->refused) {
            i++;
            continue;
        }
        if (p->refused)
            link->missing.processes[PZ_MISSING_NOT_TAKEN]++;
        else if (p->drain.damaged)
            link->missing.processes[PZ_MISSING_OVERWRITTEN]++;
        else if (p->drain.end_reason == PZ_END_DETACHED)
            link->missing.processes[PZ_MISSING_OUTLIVED]++;
        pthread_mutex_lock(&link->processes_lock);
        g_ptr_array_remove_index(link->processes, i);
        pthread_mutex_unlock(&link->processes_lock);
    }
    return PZ_OK;
}

pz_tally pz_record_link_take_missing(pz_record_link *link)
{
    pz_tally missing = link->missing;

    link->missing = (pz_tally){0};
    for (size_t cause = 0; link->mailbox && cause < PZ_MISSING_CAUSES_MAX; cause++)
        missing.processes[cause] += pz_swap(&link->mailbox->tally.processes[cause], 0U);
    return missing;
}

/* SPDX-License-Identifier: MIT */
/*
 * os.h on Linux: memory shared with other processes.
 *
 * A buffer goes to `record` as a memfd over a socket, with no wait. That takes two descriptors, a
 * file size limit above the buffer's size, and the collector's network namespace. A process that
 * lacks one of them offers a System V segment in the mailbox, and waits for it to be taken.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/os/atomic.h"
#include "runtime/os/os.h"
#include "runtime/os/system_linux.h"

#define OFFER_TIMEOUT_NS 1000000000

pz_mailbox *pz_os_mailbox_open(const char *address, uint64_t session)
{
    pz_mailbox *mailbox;
    struct shmid_ds status;

    if (!address) {
        mailbox =
            mmap(NULL, sizeof *mailbox, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        return mailbox == MAP_FAILED ? NULL : mailbox;
    }

    /* The address ends in "+SEGMENT". Once `record` has gone, that number may be a stranger's. */
    const char *number = strrchr(address, '+');
    int segment = number ? (int)strtol(number, NULL, 10) : -1;
    if (segment < 0 || shmctl(segment, IPC_STAT, &status) != 0 ||
        status.shm_segsz != sizeof *mailbox || (mailbox = shmat(segment, NULL, 0)) == MAP_FAILED)
        return NULL;
    if (mailbox->session == session)
        return mailbox;
    shmdt(mailbox);
    return NULL;
}

/* The kernel adds, so that a mapped file that was emptied gives an error rather than SIGBUS. */
void pz_os_count_shared(uint32_t *count)
{
    syscall(SYS_futex, count, FUTEX_WAKE_OP, 0, NULL, count,
            FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_LT, 0));
}

static int connect_to(const char *address)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    size_t name_bytes = strnlen(address, sizeof name.sun_path - 1);
    int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* The name is abstract: it needs no directory and goes away with the collector. */
    memcpy(name.sun_path + 1, address, name_bytes);
    if (link < 0 ||
        connect(link, (struct sockaddr *)&name,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + name_bytes)) == 0)
        return link;
    close(link);
    return -1;
}

static void close_descriptors(pz_os_offer *offer)
{
    if (offer->file >= 0)
        close(offer->file);
    if (offer->link >= 0)
        close(offer->link);
    offer->file = offer->link = -1;
}

/*
 * The lock lasts as long as the mapping does. So the collector learns of an exit, a crash or an
 * exec by getting the lock, and the program has no descriptor to keep.
 */
static void *map_file(size_t bytes, pz_os_offer *offer)
{
    if (!pz_file_may_reach(bytes) || (offer->link = connect_to(offer->address)) < 0 ||
        (offer->file = memfd_create("perfzone", MFD_CLOEXEC | MFD_ALLOW_SEALING)) < 0 ||
        ftruncate(offer->file, (off_t)bytes) != 0 || flock(offer->file, LOCK_SH) != 0 ||
        fcntl(offer->file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        return MAP_FAILED;
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, offer->file, 0);
}

static void *map_segment(size_t bytes, pz_os_offer *offer)
{
    if ((offer->segment = shmget(IPC_PRIVATE, bytes, 0600)) < 0)
        return MAP_FAILED;

    void *memory = shmat(offer->segment, NULL, 0);
    /* It now lasts only while it is attached, and Linux still lets the collector attach it. */
    shmctl(offer->segment, IPC_RMID, NULL);
    return memory == MAP_FAILED ? memory : memset(memory, 0, bytes);
}

pz_status pz_os_map_shared(size_t bytes, pz_os_offer *offer, void **out)
{
    offer->file = offer->link = -1;

    void *memory = map_file(bytes, offer);
    if (memory == MAP_FAILED) {
        bool lacks_memory = offer->file >= 0;

        close_descriptors(offer);
        if (!offer->mailbox || pz_peek(&offer->mailbox->collector_is_silent))
            return lacks_memory ? PZ_ERR_MEMORY : PZ_ERR_IO;
        if ((memory = map_segment(bytes, offer)) == MAP_FAILED)
            return PZ_ERR_MEMORY;
    }
    madvise(memory, bytes, MADV_DONTFORK);
    *out = memory;
    return PZ_OK;
}

static bool send_file(int link, int file)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof file)];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};

    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(control.bytes + CMSG_LEN(0), &file, sizeof file);
    return sendmsg(link, &message, MSG_NOSIGNAL) == 1;
}

static bool offer_segment(pz_mailbox *mailbox, int segment)
{
    uint64_t deadline = pz_os_monotonic_ns() + OFFER_TIMEOUT_NS;
    uint32_t offer = (uint32_t)segment + 1;
    uint32_t *place = NULL;

    while (!place || pz_load(place) == offer) {
        if (pz_os_monotonic_ns() > deadline) {
            pz_poke(&mailbox->collector_is_silent, 1U);
            return place && !pz_swap_if(place, offer, 0U);
        }
        for (int i = 0; !place && i < PZ_MAILBOX_OFFERS; i++)
            place = pz_swap_if(&mailbox->offers[i], 0U, offer) ? &mailbox->offers[i] : NULL;
        pz_os_sleep_us(500);
    }
    return true;
}

bool pz_os_share(pz_os_offer *offer)
{
    bool taken = offer->file >= 0 ? send_file(offer->link, offer->file)
                                  : offer_segment(offer->mailbox, offer->segment);

    close_descriptors(offer);
    return taken;
}

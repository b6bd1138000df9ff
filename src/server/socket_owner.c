/* SPDX-License-Identifier: MIT */
/* TCP carries no credentials, but sock_diag(7) tells who owns any socket of this machine. */
#include "server/socket_owner.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LOOPBACK_INTERFACE = 1 /* in every network namespace */
};

typedef union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} address;

typedef struct question {
    struct nlmsghdr header;
    struct inet_diag_req_v2 body;
} question;

typedef struct answer {
    struct nlmsghdr header;
    union {
        struct inet_diag_msg socket;
        struct nlmsgerr failure;
    };
} answer;

static void copy_address(const address *from, void *host, __be16 *port)
{
    if (from->any.sa_family == AF_INET6) {
        memcpy(host, &from->v6.sin6_addr, sizeof from->v6.sin6_addr);
        *port = from->v6.sin6_port;
    } else {
        memcpy(host, &from->v4.sin_addr, sizeof from->v4.sin_addr);
        *port = from->v4.sin_port;
    }
}

/* The kernel answers before send() returns. The attributes after its answer are cut off. */
static bool ask_kernel(const question *asked, answer *told)
{
    int link = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    if (link < 0)
        return false;
    /* Once connected, the socket takes messages from no one else. */
    struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};
    bool is_answered = connect(link, (struct sockaddr *)&kernel, sizeof kernel) == 0 &&
                       send(link, asked, sizeof *asked, 0) > 0 &&
                       recv(link, told, sizeof *told, 0) > 0;
    int cause = errno;
    close(link);
    errno = cause;
    return is_answered;
}

bool pz_socket_peer_owner(int fd, uid_t *owner)
{
    address ours = {0}, theirs = {0};
    if (getsockname(fd, &ours.any, &(socklen_t){sizeof ours}) != 0 ||
        getpeername(fd, &theirs.any, &(socklen_t){sizeof theirs}) != 0)
        return false;

    question asked = {{.nlmsg_len = sizeof asked,
                       .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                       .nlmsg_flags = NLM_F_REQUEST},
                      {.sdiag_family = (uint8_t)theirs.any.sa_family,
                       .sdiag_protocol = IPPROTO_TCP,
                       .id = {.idiag_if = LOOPBACK_INTERFACE,
                              .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct inet_diag_sockid *wanted = &asked.body.id;
    copy_address(&theirs, wanted->idiag_src, &wanted->idiag_sport);
    copy_address(&ours, wanted->idiag_dst, &wanted->idiag_dport);

    answer told = {0};
    if (!ask_kernel(&asked, &told))
        return false;
    if (told.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
        errno = told.failure.error == -ENOENT ? ENOTCONN : -told.failure.error;
        return false;
    }
    /* A closed socket has no inode, and reads as root's. Where there is no such connection, the
       kernel offers a socket that listens on the port. */
    if (told.socket.idiag_inode == 0 || told.socket.id.idiag_dport != wanted->idiag_dport) {
        errno = ENOTCONN;
        return false;
    }
    *owner = told.socket.idiag_uid;
    return true;
}

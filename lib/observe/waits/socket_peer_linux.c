/* SPDX-License-Identifier: MIT */
/* sock_diag(7) tells anyone about any socket of this machine. */
#include "observe/waits/socket_peer.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOOPBACK_INTERFACE = 1 /* in every network namespace */
};

typedef struct question {
    struct nlmsghdr header;
    union {
        struct inet_diag_req_v2 inet;
        struct unix_diag_req local;
    };
} question;

typedef struct answer {
    struct nlmsghdr header;
    union {
        struct inet_diag_msg socket;
        struct {
            struct unix_diag_msg socket;
            struct nlattr attribute;
            uint32_t peer;
        } local;
        struct nlmsgerr failure;
    };
} answer;

static void copy_address(const pz_socket_address *from, void *host, __be16 *port)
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
static bool ask_kernel(question *asked, answer *told)
{
    asked->header = (struct nlmsghdr){.nlmsg_len = sizeof *asked,
                                      .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                                      .nlmsg_flags = NLM_F_REQUEST};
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
    if (!is_answered || told->header.nlmsg_type == SOCK_DIAG_BY_FAMILY)
        return is_answered;
    errno = told->failure.error == -ENOENT ? ENOTCONN : -told->failure.error;
    return false;
}

static bool find_unix_peer(int fd, pz_socket_peer *peer)
{
    struct stat own;
    if (fstat(fd, &own) != 0)
        return false;
    question asked = {0};
    asked.local = (struct unix_diag_req){.sdiag_family = AF_UNIX,
                                         .udiag_ino = (uint32_t)own.st_ino,
                                         .udiag_show = UDIAG_SHOW_PEER,
                                         .udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    answer told = {0};
    if (!ask_kernel(&asked, &told))
        return false;
    *peer = (pz_socket_peer){told.local.attribute.nla_type == UNIX_DIAG_PEER ? told.local.peer : 0};
    errno = ENOTCONN;
    return peer->inode != 0;
}

bool pz_socket_peer_find(int fd, pz_socket_peer *peer)
{
    pz_socket_address ours = {0}, theirs = {0};
    int protocol = 0;
    if (getsockname(fd, &ours.any, &(socklen_t){sizeof ours}) != 0 ||
        getpeername(fd, &theirs.any, &(socklen_t){sizeof theirs}) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol}) != 0)
        return false;
    if (ours.any.sa_family == AF_UNIX)
        return find_unix_peer(fd, peer);

    bool is_udp = protocol == IPPROTO_UDP;
    question asked = {.inet = {.sdiag_family = (uint8_t)theirs.any.sa_family,
                               .sdiag_protocol = is_udp ? IPPROTO_UDP : IPPROTO_TCP,
                               .id = {.idiag_if = LOOPBACK_INTERFACE,
                                      .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    /* For UDP the kernel takes the two ends the other way round. */
    struct inet_diag_sockid *wanted = &asked.inet.id;
    copy_address(is_udp ? &ours : &theirs, wanted->idiag_src, &wanted->idiag_sport);
    copy_address(is_udp ? &theirs : &ours, wanted->idiag_dst, &wanted->idiag_dport);

    answer told = {0};
    if (!ask_kernel(&asked, &told))
        return false;
    /* A closed socket has no inode, and reads as root's. Where there is no such connection, the
       kernel offers a socket that listens on the port. */
    if (told.socket.idiag_inode == 0 ||
        (!is_udp && told.socket.id.idiag_dport != wanted->idiag_dport)) {
        errno = ENOTCONN;
        return false;
    }
    *peer = (pz_socket_peer){told.socket.idiag_inode, told.socket.idiag_uid};
    return true;
}

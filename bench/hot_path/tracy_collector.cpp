/* SPDX-License-Identifier: MIT */
/*
 * The client works as it does for a viewer: its thread takes the events, compresses and sends them.
 * This end does less than a viewer would, which can only favour Tracy.
 */
#include "tracy_collector.h"

#include <cstdio>
#include <cstdlib>
#include <thread>

#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <common/TracyProtocol.hpp>
#include <tracy/Tracy.hpp>

enum {
    CLIENT_PORT = 8086,
    CONNECT_TRIES = 1000,
    RETRY_US = 10000
};

static void check(bool done, const char *what)
{
    if (done)
        return;
    std::fprintf(stderr, "cannot %s\n", what);
    _exit(1);
}

/* A client broadcasts and listens on every interface, so it gets a network with only a loopback. */
static void leave_the_network()
{
    check(unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0, "make a network namespace");
    ifreq loopback = {{"lo"}, {}};
    loopback.ifr_flags = IFF_UP;
    int control = socket(AF_INET, SOCK_DGRAM, 0);
    check(ioctl(control, SIOCSIFFLAGS, &loopback) == 0, "bring the loopback up");
    close(control);
}

/* The client starts in a constructor. This runs before any, even those of shared libraries. */
__attribute__((section(".preinit_array"), used)) static void (*const first)() = leave_the_network;

static int connect_to_client()
{
    sockaddr_in client = {AF_INET, htons(CLIENT_PORT), {htonl(INADDR_LOOPBACK)}, {}};

    for (int tries = 0; tries < CONNECT_TRIES; tries++) {
        int link = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(link, reinterpret_cast<sockaddr *>(&client), sizeof client) == 0)
            return link;
        close(link);
        usleep(RETRY_US);
    }
    return -1;
}

static void discard(int link)
{
    static char bytes[tracy::TargetFrameSize];

    while (read(link, bytes, sizeof bytes) > 0)
        continue;
    check(false, "stay connected to the client");
}

void start_tracy_collector()
{
    const uint32_t version = tracy::ProtocolVersion;
    tracy::HandshakeStatus answer = tracy::HandshakePending;
    int link = connect_to_client();

    check(link >= 0, "connect to the client");
    check(write(link, tracy::HandshakeShibboleth, tracy::HandshakeShibbolethSize) > 0 &&
              write(link, &version, sizeof version) > 0 && read(link, &answer, sizeof answer) > 0 &&
              answer == tracy::HandshakeWelcome,
          "shake hands with the client");
    std::thread(discard, link).detach();
    while (!TracyIsConnected)
        usleep(RETRY_US);
}

/* SPDX-License-Identifier: MIT */
/* The call waits for another process of the program, on the loopback interface or on a pipe. */
#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

#include "causes.h"

WORK(look_up_zone)
WORK(sign_token)
WORK(load_level)
WORK(prepare_handshake)
WORK(plan_query)
WORK(rotate_logs)

typedef union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} address;

static address server;
static int near_end, far_end, orders[2];

/* Gives a socket that is bound to a free local port, which `server` then has. */
static int bind_locally(int family, int type)
{
    int bound = socket(family, type, 0);
    if (family == AF_INET6)
        server.v6 = (struct sockaddr_in6){AF_INET6, .sin6_addr = in6addr_loopback};
    else
        server.v4 = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    must(bind(bound, &server.any, sizeof server) == 0 &&
         getsockname(bound, &server.any, &(socklen_t){sizeof server}) == 0 &&
         (type == SOCK_DGRAM || listen(bound, 8) == 0));
    return bound;
}

static int connect_to_server(int type)
{
    int link = socket(server.any.sa_family, type, 0);
    must(connect(link, &server.any, sizeof server) == 0);
    return link;
}

static void answer_datagrams(void)
{
    address client;
    for (bool stalls;
         recvfrom(far_end, &stalls, 1, 0, &client.any, &(socklen_t){sizeof client}) == 1;) {
        look_up_zone(stalls);
        sendto(far_end, &stalls, 1, 0, &client.any, sizeof client);
    }
}

static void start_name_server(void)
{
    far_end = bind_locally(AF_INET, SOCK_DGRAM);
    start_process(answer_datagrams);
    close(far_end);
}

/* As getaddrinfo() does it: a new socket for each question. */
static OWN_FRAME void resolve_name(bool stalls)
{
    int link = connect_to_server(SOCK_DGRAM);
    send_flag(link, stalls);
    poll(&(struct pollfd){link, POLLIN}, 1, 5000);
    receive_flag(link);
    close(link);
}

static void start_unconnected(void)
{
    start_name_server();
    near_end = socket(AF_INET, SOCK_DGRAM, 0);
}

static OWN_FRAME void ask_by_datagram(bool stalls)
{
    must(sendto(near_end, &stalls, 1, 0, &server.any, sizeof server) == 1);
    receive_flag(near_end);
}

static void (*answer)(bool stalls);

static void answer_stream(void)
{
    for (int client = accept(far_end, NULL, NULL);; send_flag(client, false))
        answer(receive_flag(client));
}

static void start_server(int family, void (*work)(bool stalls))
{
    answer = work;
    far_end = bind_locally(family, SOCK_STREAM);
    start_process(answer_stream);
    close(far_end);
    near_end = connect_to_server(SOCK_STREAM);
}

static OWN_FRAME void call_service(bool stalls)
{
    send_flag(near_end, stalls);
    receive_flag(near_end);
}

static void start_signer(void)
{
    start_server(AF_INET6, sign_token);
}

static void start_loader(void)
{
    must(pipe(orders) == 0);
    start_server(AF_INET, load_level);
}

static OWN_FRAME void select_reply(bool stalls)
{
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(near_end, &readable);
    FD_SET(orders[0], &readable);
    send_flag(near_end, stalls);
    select(FD_SETSIZE, &readable, NULL, NULL, &(struct timeval){.tv_sec = 5});
    receive_flag(near_end);
}

/* The second server inherits the first one's client, and passes each request on. */
static void start_tiers(void)
{
    start_server(AF_INET, plan_query);
    int database = near_end;
    start_server(AF_INET, call_service);
    close(database);
}

static void connect_when_told(void)
{
    for (;;) {
        prepare_handshake(receive_flag(orders[0]));
        close(connect_to_server(SOCK_STREAM));
    }
}

static void start_client(void)
{
    must(pipe(orders) == 0);
    near_end = bind_locally(AF_INET, SOCK_STREAM);
    start_process(connect_when_told);
}

static OWN_FRAME void accept_data_channel(bool stalls)
{
    send_flag(orders[1], stalls);
    close(accept(near_end, NULL, NULL));
}

static sigset_t done_signal;

static void signal_when_done(void)
{
    for (;; kill(getppid(), SIGUSR1))
        rotate_logs(receive_flag(orders[0]));
}

static void start_signaller(void)
{
    sigaddset(&done_signal, SIGUSR1);
    must(pipe(orders) == 0 && sigprocmask(SIG_BLOCK, &done_signal, NULL) == 0);
    start_process(signal_when_done);
}

static OWN_FRAME void await_signal(bool stalls)
{
    send_flag(orders[1], stalls);
    sigwaitinfo(&done_signal, NULL);
}

/* NOLINTBEGIN(cert-env33-c): the shell is what is planted */
static OWN_FRAME void run_script(bool stalls)
{
    must(!stalls || system("sleep 0.03; true") == 0);
}

static OWN_FRAME void read_command_output(bool stalls)
{
    FILE *output = stalls ? popen("sleep 0.03; echo done", "r") : NULL;
    must(!stalls || (output && getc(output) == 'd' && pclose(output) == 0));
}
/* NOLINTEND(cert-env33-c) */

const cause network_causes[] = {{"name-server", "look_up_zone", resolve_name, start_name_server},
                                {"datagram", "look_up_zone", ask_by_datagram, start_unconnected},
                                {"ipv6", "\\[::1\\]:.*sign_token", call_service, start_signer},
                                {"select", "load_level", select_reply, start_loader},
                                {"three-processes", "plan_query", call_service, start_tiers},
                                {"accept", "prepare_handshake", accept_data_channel, start_client},
                                {"signal-wait", "rotate_logs", await_signal, start_signaller},
                                {"system", "run_script.*sleep", run_script},
                                {"popen", "read_command_output.*sleep", read_command_output},
                                {0}};

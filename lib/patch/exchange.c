/* SPDX-License-Identifier: MIT */
/* Keeps the list of modules that `record` has heard of. */
#include "patch/exchange.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "patch/areas.h"
#include "runtime/os/os.h"
#include "runtime/settings.h"

/* `record` may have a large program's debug info to read. */
#define PATIENCE_SECONDS 120

enum {
    LINK_GONE = -1,
    LINK_UNKNOWN = -2
};

typedef struct module {
    uint64_t start, end, bias;
    bool is_seen, is_told;
} module;

static module modules[PZ_AGENT_MODULES_MAX];
static size_t module_count;
static uint64_t known_changes;

bool pz_recorder_address_read(const char *text, pz_recorder_address *out)
{
    char *name = NULL;

    *out = (pz_recorder_address){text ? strtoull(text, &name, 16) : 0, {AF_UNIX}};
    if (!name || out->secret == 0 || *name++ != ':' ||
        !pz_copy_text(out->name.sun_path + 1, sizeof out->name.sun_path - 1, name))
        return false;
    out->name_bytes = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    return true;
}

/* Once `record` has gone, anyone may take its socket's name; and what it sends is run. */
static bool is_trusted(int link)
{
    struct ucred peer;

    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

static int open_link(const pz_recorder_address *recorder)
{
    struct timeval patience = {PATIENCE_SECONDS};
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (link < 0)
        return LINK_UNKNOWN;
    setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);

    bool connected = connect(link, (const void *)&recorder->name, recorder->name_bytes) == 0;
    bool is_gone = connected || errno == ECONNREFUSED;
    if (connected && is_trusted(link))
        return link;
    close(link);
    return is_gone ? LINK_GONE : LINK_UNKNOWN;
}

bool pz_recorder_is_gone(const pz_recorder_address *recorder)
{
    int cancel = pz_os_block_cancel();
    int link = open_link(recorder);

    if (link >= 0)
        close(link);
    pz_os_restore_cancel(cancel);
    return link == LINK_GONE;
}

void pz_exchange_tell(const pz_recorder_address *recorder, pz_agent_hello hello)
{
    int link = open_link(recorder);

    hello.secret = recorder->secret;
    if (link >= 0) {
        pz_agent_send(link, &hello, sizeof hello);
        close(link);
    }
}

static module *find(const pz_module_record *record)
{
    for (module *known = modules; known < modules + module_count; known++) {
        if (known->start == record->start && known->end == record->end)
            return known;
    }
    return NULL;
}

static void see(const pz_module_record *record, void *context)
{
    module *known = find(record);

    *(bool *)context = true;
    if (!known && module_count < PZ_AGENT_MODULES_MAX)
        *(known = &modules[module_count++]) = (module){record->start, record->end, record->bias};
    if (known)
        known->is_seen = true;
}

/* Gives how many modules `record` has yet to hear of. */
static uint32_t list_modules(void)
{
    uint64_t changes = pz_os_module_changes();
    bool has_list = false;
    uint32_t untold = 0;
    size_t kept = 0;

    if (changes != known_changes)
        pz_os_each_module(see, &has_list);
    known_changes = has_list ? changes : known_changes;
    for (size_t i = 0; i < module_count; i++) {
        if (has_list && !modules[i].is_seen) {
            pz_areas_forget(modules[i].start);
            continue;
        }
        modules[i].is_seen = false;
        untold += !modules[i].is_told;
        modules[kept++] = modules[i];
    }
    module_count = kept;
    return untold;
}

static void describe(const pz_module_record *record, void *context)
{
    pz_agent_module *out = context;

    if (record->start != out->start)
        return;
    if (record->build_id.data && record->build_id.bytes <= sizeof out->build_id) {
        out->build_id_bytes = (uint32_t)record->build_id.bytes;
        memcpy(out->build_id, record->build_id.data, record->build_id.bytes);
    }
    pz_copy_text(out->path, sizeof out->path, record->path);
}

static bool send_module(int link, const module *known)
{
    static pz_agent_module message; /* the thread's stack may be small */

    message = (pz_agent_module){known->start, known->end, known->bias};
    pz_os_each_module(describe, &message);
    return pz_agent_send(link, &message, sizeof message);
}

static bool take_area(int link, const module *known, bool write)
{
    pz_area_offer offer;

    if (!pz_agent_receive(link, &offer, sizeof offer))
        return false;
    if (offer.patch_count == 0)
        return true;

    pz_area *area = pz_area_get(&offer, known->start, known->end, known->bias);
    pz_area_place place = {area ? (uintptr_t)area->memory : 0, area && area->is_filled};
    if (!pz_agent_send(link, &place, sizeof place))
        return false;
    if (!area)
        return true;
    if (!area->is_filled && !pz_agent_receive(link, area->memory, offer.bytes))
        return false;

    int32_t error = pz_area_activate(area, write);
    return pz_agent_send(link, &error, sizeof error);
}

bool pz_exchange_modules(const pz_recorder_address *recorder, pz_agent_hello hello)
{
    hello.secret = recorder->secret;
    hello.module_count = list_modules();

    pz_agent_verdict verdict = PZ_AGENT_LEAVE;
    int link = open_link(recorder);
    if (link < 0)
        return link == LINK_UNKNOWN;

    bool ok = pz_agent_send(link, &hello, sizeof hello);
    for (size_t i = 0; ok && i < module_count; i++)
        ok = modules[i].is_told || send_module(link, &modules[i]);
    for (size_t i = 0; ok && i < module_count; i++) {
        ok = modules[i].is_told || take_area(link, &modules[i], hello.news == PZ_AGENT_LOADED);
        modules[i].is_told = true;
    }
    ok = ok && pz_agent_receive(link, &verdict, sizeof verdict);
    close(link);
    return ok && verdict == PZ_AGENT_STAY;
}

void pz_exchange_reset(void)
{
    module_count = known_changes = 0;
}

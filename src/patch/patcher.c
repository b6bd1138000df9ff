/* SPDX-License-Identifier: MIT */
/* One agent is served at a time. Anyone can connect, so it must first give the secret. */
#include "patch/patcher.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "patch/inject.h"
#include "patch/rewrite.h"
#include "runtime/os/atomic.h"
#include "runtime/os/os.h"

#define AGENT_PATIENCE_SECONDS 10
/* A name may be in a library that the program has yet to load. */
#define UNMATCHED_AFTER_NS 2000000000

struct pz_patcher {
    int listener;
    uint64_t secret;
    char *address;
    bool has_functions;
    pz_planner *planner;
    GAsyncQueue *messages;
    GThread *thread;
    uint32_t is_leaving, is_stopping;
    pid_t attached;
    GArray *paddings; /* of pz_patch: what the attached agent does not take out */
    GArray *padding_moves;

    GMutex lock;
    pz_patcher_state state;
};

typedef struct visit {
    int link;
    pid_t pid;
    pz_agent_hello hello;
    pz_rewrite rewrite;
    uint64_t patched;
} visit;

#define SAY(patcher, ...) g_async_queue_push((patcher)->messages, g_strdup_printf(__VA_ARGS__))

pz_status pz_patcher_open(char *const *functions, pz_patcher **out, pz_error *err)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = g_snprintf(name.sun_path + 1, sizeof name.sun_path - 1,
                            "perfzone-agent-%016" PRIx64, pz_os_random());
    pz_patcher *patcher = g_new0(pz_patcher, 1);

    g_mutex_init(&patcher->lock);
    patcher->secret = pz_os_random() | 1;
    patcher->address = g_strdup_printf("%" PRIx64 ":%s", patcher->secret, name.sun_path + 1);
    patcher->has_functions = *functions != NULL;
    patcher->messages = g_async_queue_new_full(g_free);
    patcher->paddings = g_array_new(FALSE, FALSE, sizeof(pz_patch));
    patcher->padding_moves = g_array_new(FALSE, FALSE, sizeof(pz_thread_move));
    patcher->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    pz_status status = pz_planner_new(functions, patcher->messages, &patcher->planner, err);
    if (status == PZ_OK &&
        (bind(patcher->listener, (struct sockaddr *)&name,
              (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) != 0 ||
         listen(patcher->listener, SOMAXCONN) != 0))
        status = pz_fail_errno(err, "cannot listen for the program");
    if (status != PZ_OK)
        pz_patcher_free(patcher);
    else
        *out = patcher;
    return status;
}

const char *pz_patcher_address(const pz_patcher *patcher)
{
    return patcher->address;
}

static uint64_t count_zones(const pz_module_plan *plan)
{
    uint64_t count = 0;

    for (guint i = 0; i < plan->hooks->len; i++)
        count += g_array_index(plan->hooks, pz_planned_hook, i).actions & PZ_HOOK_ZONE;
    return count;
}

static void note_paddings(pz_patcher *patcher, const GArray *patches)
{
    for (const pz_patch *patch = (const void *)patches->data;
         patch < (const pz_patch *)(const void *)patches->data + patches->len; patch++) {
        if (!patch->is_padding)
            continue;

        pz_thread_move back = {patch->address, patch[1].address};
        g_array_append_vals(patcher->paddings, patch, 1);
        g_array_append_val(patcher->padding_moves, back);
    }
}

static void tell_failure(pz_patcher *patcher, const char *path, int error)
{
    if (error == EBUSY)
        SAY(patcher,
            "some functions of %s are not patched: their code has been changed, as by a debugger",
            path);
    else if (error == ENOMEM)
        SAY(patcher, "cannot patch %s: the process has no free addresses near it", path);
    else
        SAY(patcher,
            "cannot patch %s: the process may not change its code (%s). The cause may be "
            "systemd's MemoryDenyWriteExecute, or SELinux's execmem and execmod",
            path, g_strerror(error));
}

static bool offer_area(pz_patcher *patcher, visit *v, const pz_agent_module *module,
                       const pz_module_plan *plan)
{
    pz_area_place place;
    int32_t error = ENOMEM;

    if (!plan)
        return pz_agent_send(v->link, &(pz_area_offer){0}, sizeof(pz_area_offer));

    g_auto(pz_area_image) sized = pz_area_image_make(plan, &v->hello, module, 0);
    if (!pz_agent_send(v->link, &sized.offer, sizeof sized.offer) ||
        !pz_agent_receive(v->link, &place, sizeof place))
        return false;

    g_auto(pz_area_image) image = pz_area_image_make(plan, &v->hello, module, place.address);
    if (place.address != 0 &&
        !((place.is_filled || pz_agent_send(v->link, image.bytes->data, image.bytes->len)) &&
          pz_agent_receive(v->link, &error, sizeof error)))
        return false;
    if (error != 0)
        tell_failure(patcher, module->path, error);
    if (error != 0 && error != EBUSY)
        return true;
    v->patched += count_zones(plan);
    g_array_append_vals(v->rewrite.patches, image.patches->data, image.patches->len);
    g_array_append_vals(v->rewrite.moves, image.moves->data, image.moves->len);
    return true;
}

static bool offer_areas(pz_patcher *patcher, visit *v)
{
    uint32_t count = v->hello.module_count;
    g_autofree pz_agent_module *modules = g_new0(pz_agent_module, count + 1);
    g_autofree const pz_module_plan **plans = g_new0(const pz_module_plan *, count + 1);
    bool ok = pz_agent_receive(v->link, modules, count * sizeof *modules);

    for (uint32_t i = 0; i < count; i++) {
        modules[i].path[sizeof modules->path - 1] = 0;
        modules[i].build_id_bytes = MIN(modules[i].build_id_bytes, sizeof modules->build_id);
    }
    if (ok && count > 0 && pz_tracee_has_shadow_stack(v->pid))
        SAY(patcher, "cannot patch process %d: it uses a shadow stack (glibc.cpu.hwcaps=SHSTK)",
            v->pid);
    else if (ok)
        pz_planner_plan(patcher->planner, (uint32_t)v->pid, &v->hello, modules, plans);
    for (uint32_t i = 0; ok && i < count; i++)
        ok = offer_area(patcher, v, &modules[i], plans[i]);
    return ok;
}

static void rewrite_running(pz_patcher *patcher, visit *v)
{
    pz_error err;

    if (pz_rewrite_code(&v->rewrite, &err) != PZ_OK) {
        SAY(patcher, "%s", err.message);
        v->patched = 0;
    } else if (v->rewrite.skipped > 0) {
        tell_failure(patcher, "the process", EBUSY);
    }
}

static void take_out_paddings(pz_patcher *patcher, visit *v)
{
    v->rewrite = (pz_rewrite){v->pid, patcher->paddings, patcher->padding_moves, .takes_out = true};
    if (patcher->paddings->len > 0)
        pz_rewrite_code(&v->rewrite, NULL);
}

/* False if there is nothing to stay for. */
static bool greet_attached(pz_patcher *patcher, const visit *v)
{
    bool may_find_more = pz_planner_may_find_more(patcher->planner);

    if (v->hello.records_elsewhere)
        SAY(patcher,
            "the zones of process %d are not recorded here: its libperfzone is recording already",
            v->pid);
    pz_planner_report_unmatched(patcher->planner, !may_find_more);
    return !patcher->has_functions || v->patched > 0 || may_find_more;
}

static void serve(pz_patcher *patcher, visit *v)
{
    g_autoptr(GArray) patches = g_array_new(FALSE, FALSE, sizeof(pz_patch));
    g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(pz_thread_move));
    pz_agent_news news = v->hello.news;

    v->rewrite = (pz_rewrite){v->pid, patches, moves};
    if (news == PZ_AGENT_BUSY)
        SAY(patcher, "another `perfzone record` is attached to process %d", v->pid);
    else if (news == PZ_AGENT_CANNOT_RECORD)
        SAY(patcher,
            "libperfzone could not start in process %d: it is under another `perfzone record`, or "
            "has no memory or descriptors to spare",
            v->pid);
    else if (news == PZ_AGENT_LEFT)
        take_out_paddings(patcher, v);
    else if (!offer_areas(patcher, v))
        return;

    if (news == PZ_AGENT_RUNNING && patches->len > 0)
        rewrite_running(patcher, v);
    if (v->pid == patcher->attached)
        note_paddings(patcher, patches);
    if (news == PZ_AGENT_RUNNING && !patcher->state.has_heard && !greet_attached(patcher, v))
        pz_patcher_leave(patcher);

    g_mutex_lock(&patcher->lock);
    patcher->state.has_heard = true;
    patcher->state.is_over |= news > PZ_AGENT_RUNNING;
    patcher->state.patched += v->patched;
    patcher->state.longest_stop_ns =
        MAX(patcher->state.longest_stop_ns, v->rewrite.longest_stop_ns);
    g_mutex_unlock(&patcher->lock);

    pz_agent_verdict verdict = pz_load(&patcher->is_leaving) ? PZ_AGENT_LEAVE : PZ_AGENT_STAY;
    pz_agent_send(v->link, &verdict, sizeof verdict);
}

static void hear(pz_patcher *patcher, int link)
{
    struct timeval patience = {AGENT_PATIENCE_SECONDS};
    struct ucred peer = {0};
    visit v = {link};

    setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    v.pid = peer.pid;
    if ((geteuid() == 0 || peer.uid == geteuid()) &&
        pz_agent_receive(link, &v.hello, sizeof v.hello) && v.hello.secret == patcher->secret &&
        v.hello.module_count <= PZ_AGENT_MODULES_MAX &&
        (v.hello.news == PZ_AGENT_LOADED || v.pid == patcher->attached))
        serve(patcher, &v);
}

static void *listen_for_agents(void *context)
{
    pz_patcher *patcher = context;
    uint64_t start_ns = pz_os_monotonic_ns();

    while (!pz_load(&patcher->is_stopping)) {
        poll(&(struct pollfd){patcher->listener, POLLIN}, 1, 100);

        int link = accept4(patcher->listener, NULL, NULL, SOCK_CLOEXEC);
        if (link >= 0) {
            hear(patcher, link);
            close(link);
        } else if (pz_os_monotonic_ns() - start_ns > UNMATCHED_AFTER_NS) {
            pz_planner_report_unmatched(patcher->planner, false);
        }
    }
    return NULL;
}

void pz_patcher_start(pz_patcher *patcher)
{
    patcher->thread = g_thread_new("patcher", listen_for_agents, patcher);
}

pz_status pz_patcher_attach(pz_patcher *patcher, pid_t pid, const char *agent_path,
                            char *const *variables, pz_error *err)
{
    g_auto(GStrv) all =
        g_environ_setenv(g_strdupv((GStrv)variables), PZ_AGENT_VARIABLE, patcher->address, TRUE);

    patcher->attached = pid;
    PZ_TRY(pz_inject_agent(pid, agent_path, all, &patcher->state.longest_stop_ns, err));
    pz_patcher_start(patcher);
    return PZ_OK;
}

pz_patcher_state pz_patcher_state_of(pz_patcher *patcher)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&patcher->lock);
    return patcher->state;
}

char *pz_patcher_take_message(pz_patcher *patcher)
{
    return g_async_queue_try_pop(patcher->messages);
}

void pz_patcher_leave(pz_patcher *patcher)
{
    pz_store(&patcher->is_leaving, 1U);
}

void pz_patcher_stop(pz_patcher *patcher)
{
    if (!patcher->thread)
        return;
    pz_store(&patcher->is_stopping, 1U);
    shutdown(patcher->listener, SHUT_RDWR);
    g_thread_join(g_steal_pointer(&patcher->thread));
    pz_planner_report_unmatched(patcher->planner, true);
}

void pz_patcher_free(pz_patcher *patcher)
{
    if (!patcher)
        return;
    pz_patcher_stop(patcher);
    if (patcher->listener >= 0)
        close(patcher->listener);
    pz_planner_free(patcher->planner);
    g_array_unref(patcher->paddings);
    g_array_unref(patcher->padding_moves);
    g_async_queue_unref(patcher->messages);
    g_mutex_clear(&patcher->lock);
    g_free(patcher->address);
    g_free(patcher);
}

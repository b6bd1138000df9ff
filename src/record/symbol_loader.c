/* SPDX-License-Identifier: MIT */
/* One module at a time. The first job of the queue is the one in hand. */
#include "record/symbol_loader.h"

#include "runtime/os/atomic.h"
#include "runtime/os/os.h"
#include "symbols/symbols.h"

typedef struct job {
    uint64_t file;
    pz_symbols *symbols;
    pz_os_thread thread;
    uint32_t is_finished;
} job;

struct pz_symbol_loader {
    GQueue jobs;
};

pz_symbol_loader *pz_symbol_loader_new(void)
{
    return g_new0(pz_symbol_loader, 1);
}

static void load(void *argument)
{
    job *own = argument;

    /* The first look-up of each sort builds its index. */
    pz_symbols_function_at(own->symbols, 0, &(pz_symbol){0});
    pz_symbols_line_at(own->symbols, 0, &(pz_source_line){0});
    pz_store(&own->is_finished, 1U);
}

void pz_symbol_loader_add(void *context, uint64_t file, pz_symbols *symbols)
{
    pz_symbol_loader *loader = context;
    g_queue_push_tail(&loader->jobs, g_memdup2(&(job){file, symbols}, sizeof(job)));
}

static pz_symbols *finish(job *done)
{
    pz_symbols *symbols = done->symbols;

    if (done->thread.handle)
        pz_os_thread_finish(&done->thread, true);
    g_free(done);
    return symbols;
}

bool pz_symbol_loader_deliver(pz_symbol_loader *loader, bool waits, pz_ingest *ingest)
{
    bool has_delivered = false;

    for (job *first; (first = g_queue_peek_head(&loader->jobs)); has_delivered = true) {
        if (!waits && !first->thread.run) {
            first->thread = (pz_os_thread){load, first};
            if (!pz_os_thread_start(&first->thread))
                load(first);
        }
        if (!waits && !pz_load(&first->is_finished))
            break;
        uint64_t file = first->file;
        pz_ingest_take_symbols(ingest, file, finish(g_queue_pop_head(&loader->jobs)));
    }
    return has_delivered;
}

void pz_symbol_loader_free(pz_symbol_loader *loader)
{
    for (job *left; (left = g_queue_pop_head(&loader->jobs));)
        pz_symbols_close(finish(left));
    g_free(loader);
}

/* SPDX-License-Identifier: MIT */
/* Frames that name their callers by id, as V8's nodes and a trace's "stackFrames" do. */
#ifndef PZ_FORMATS_CHROME_CALL_TREE_H
#define PZ_FORMATS_CHROME_CALL_TREE_H

#include "formats/profiles/sample_writer.h"

typedef struct pz_call_node {
    struct pz_call_node *parent;
    pz_stack_frame frame; /* its function is NULL if the node was only referred to */
    uint32_t stack;
} pz_call_node;

typedef struct pz_call_nodes {
    GHashTable *by_key;
    GStringChunk *texts;
    size_t bytes;
} pz_call_nodes;

void pz_call_nodes_init(pz_call_nodes *nodes);
void pz_call_nodes_clear(pz_call_nodes *nodes);

/** Ids mean something only within one `tree`. A node is made when it is first named. */
pz_call_node *pz_call_nodes_get(pz_call_nodes *nodes, uint64_t tree, const char *id);

/** NULL if it was never named. */
pz_call_node *pz_call_nodes_find(const pz_call_nodes *nodes, uint64_t tree, const char *id);

/** A copy that lasts as long as the nodes. */
const char *pz_call_nodes_text(pz_call_nodes *nodes, const char *text);

uint32_t pz_call_node_stack(pz_call_node *node, pz_sample_writer *samples);

#endif

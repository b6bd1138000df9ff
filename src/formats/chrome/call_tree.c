/* SPDX-License-Identifier: MIT */
/* Nodes are kept by a hash of their tree and id. */
#include "formats/chrome/call_tree.h"

#include <string.h>
#include <xxhash.h>

void pz_call_nodes_init(pz_call_nodes *nodes)
{
    *nodes = (pz_call_nodes){g_hash_table_new_full(NULL, NULL, NULL, g_free),
                             g_string_chunk_new(1 << 16)};
}

void pz_call_nodes_clear(pz_call_nodes *nodes)
{
    g_hash_table_unref(nodes->by_key);
    g_string_chunk_free(nodes->texts);
}

static void *key_of(uint64_t tree, const char *id)
{
    return GSIZE_TO_POINTER(XXH3_64bits_withSeed(id, strlen(id), tree));
}

pz_call_node *pz_call_nodes_find(const pz_call_nodes *nodes, uint64_t tree, const char *id)
{
    return g_hash_table_lookup(nodes->by_key, key_of(tree, id));
}

pz_call_node *pz_call_nodes_get(pz_call_nodes *nodes, uint64_t tree, const char *id)
{
    pz_call_node *node = pz_call_nodes_find(nodes, tree, id);
    if (!node) {
        g_hash_table_insert(nodes->by_key, key_of(tree, id), node = g_new0(pz_call_node, 1));
        nodes->bytes += 2 * sizeof *node;
    }
    return node;
}

const char *pz_call_nodes_text(pz_call_nodes *nodes, const char *text)
{
    nodes->bytes += strlen(text) + 1;
    return g_string_chunk_insert_const(nodes->texts, text);
}

uint32_t pz_call_node_stack(pz_call_node *node, pz_sample_writer *samples)
{
    if (node->stack)
        return node->stack;
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(pz_stack_frame));
    for (const pz_call_node *at = node; at && frames->len <= PZ_IMPORTED_FRAMES_MAX;
         at = at->parent)
        if (at->parent || g_strcmp0(at->frame.function, "(root)") != 0)
            g_array_append_val(frames, at->frame);
    return node->stack = pz_sample_writer_stack(samples, (void *)frames->data, frames->len);
}

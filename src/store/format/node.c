/* SPDX-License-Identifier: MIT */
/* A node's bounds and its stored form. */
#include "store/format/node.h"

#include "store/format/events.h"

pz_node pz_node_empty(void)
{
    return (pz_node){.first_time = PZ_TIME_MAX,
                     .last_time = -PZ_TIME_MAX,
                     .min_start = PZ_TIME_MAX,
                     .min_ordinal = UINT64_MAX};
}

void pz_node_cover(pz_node *node, const pz_node *child)
{
    node->depth_count = MAX(node->depth_count, child->depth_count);
    node->span_count += child->span_count;
    node->first_time = MIN(node->first_time, child->first_time);
    node->last_time = MAX(node->last_time, child->last_time);
    node->min_start = MIN(node->min_start, child->min_start);
    node->max_duration = MAX(node->max_duration, child->max_duration);
    node->min_ordinal = MIN(node->min_ordinal, child->min_ordinal);
    node->end_ordinal = MAX(node->end_ordinal, child->end_ordinal);
}

uint32_t pz_node_part_offset(const pz_node *node, pz_part part)
{
    uint32_t offset = node->offset;
    for (pz_part before = 0; before < part; before++)
        offset += node->part_bytes[before];
    return offset;
}

void pz_put_node(GByteArray *out, const pz_node *node)
{
    pz_put_number(out, node->level);
    pz_put_number(out, node->depth_count);
    pz_put_number(out, node->span_count);
    pz_put_signed(out, node->first_time);
    pz_put_signed(out, node->last_time);
    pz_put_signed(out, node->min_start);
    pz_put_number(out, (uint64_t)node->max_duration);
    pz_put_number(out, node->min_ordinal);
    pz_put_number(out, node->end_ordinal);
    pz_put_number(out, node->segment);
    pz_put_number(out, node->offset);
    pz_put_number(out, PZ_PART_COUNT);
    for (pz_part part = 0; part < PZ_PART_COUNT; part++)
        pz_put_number(out, node->part_bytes[part]);
}

pz_node pz_get_node(pz_input *in)
{
    pz_node node = {0};
    node.level = (uint32_t)pz_get_at_most(in, PZ_LEVEL_MAX);
    node.depth_count = (uint32_t)pz_get_at_most(in, PZ_DEPTH_MAX + 1);
    node.span_count = pz_get_number(in);
    node.first_time = pz_get_time(in);
    node.last_time = pz_get_time(in);
    node.min_start = pz_get_time(in);
    node.max_duration = pz_get_duration(in);
    node.min_ordinal = pz_get_at_most(in, UINT64_C(1) << PZ_ORDINAL_BITS);
    node.end_ordinal = pz_get_at_most(in, UINT64_C(1) << PZ_ORDINAL_BITS);
    node.segment = (uint32_t)pz_get_at_most(in, INT32_MAX);
    node.offset = (uint32_t)pz_get_at_most(in, UINT32_MAX);
    uint64_t part_count = pz_get_at_most(in, pz_input_left(in));
    for (uint64_t part = 0; part < part_count; part++) {
        uint32_t size = (uint32_t)pz_get_at_most(in, UINT32_MAX);
        if (part < PZ_PART_COUNT)
            node.part_bytes[part] = size;
    }
    if (node.segment == 0)
        pz_input_fail(in);
    return node;
}

bool pz_get_nodes(pz_input in, uint32_t level, GArray *nodes)
{
    while (pz_input_left(&in)) {
        pz_node node = pz_get_node(&in);
        if (in.failed || node.level >= level)
            return false;
        g_array_append_val(nodes, node);
    }
    return true;
}

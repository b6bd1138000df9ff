/* SPDX-License-Identifier: MIT */
/*
 * Flows: arrows from one zone to another. Each end is a point. It finds its zone while the zones
 * are written, and then the points are sorted by flow and joined.
 */
#ifndef PZ_FORMATS_CHROME_FLOWS_H
#define PZ_FORMATS_CHROME_FLOWS_H

#include "formats/chrome/arguments.h"
#include "formats/chrome/parser.h"
#include "formats/sorter.h"
#include "store/write/writer.h"

/** A point travels with its event as an argument. */
void pz_chrome_put_flow(GByteArray *arguments, const pz_chrome_flow *flow);

/** False if the argument is no such point. */
bool pz_chrome_get_flow(const pz_chrome_argument *argument, pz_chrome_flow *flow);

/** `thread` and `zone` are ids in the trace; the thread matters only if the zone is 0. */
void pz_chrome_add_flow_point(pz_sorter *points, const pz_chrome_flow *flow, int64_t time,
                              uint32_t thread, int64_t zone);

pz_status pz_chrome_write_flows(pz_sorter *points, pz_writer *writer, pz_error *err);

#endif

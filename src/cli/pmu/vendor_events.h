/* SPDX-License-Identifier: MIT */
/* Vendors' event names, which only the command knows, turned into codes that the library takes. */
#ifndef PZ_CLI_PMU_VENDOR_EVENTS_H
#define PZ_CLI_PMU_VENDOR_EVENTS_H

/**
 * A list of events with each of libpfm4's names rewritten as PMU/config=...,name=NAME/. Whatever
 * the library knows itself, or nobody knows, stays as it is. For g_free().
 */
char *pz_vendor_events_encode(const char *list);

/** One name as PMU/config=.../, or NULL. For g_free(). */
char *pz_vendor_event_code(const char *name);

typedef void (*pz_vendor_event_visitor)(void *context, const char *name, const char *description);

/** Each EVENT or EVENT:MASK that libpfm4 has for this machine's cores. */
void pz_vendor_events_visit(pz_vendor_event_visitor visit, void *context);

#endif

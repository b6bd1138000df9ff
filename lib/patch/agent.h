/* SPDX-License-Identifier: MIT */
/*
 * The agent is what `record --function` and `record --pid` load into a process. It tells `record`
 * of each module, takes what that makes of it, and undoes everything when `record` leaves or dies.
 */
#ifndef PZ_PATCH_AGENT_H
#define PZ_PATCH_AGENT_H

struct pz_call_event;

/** The loader has changed its list of modules. Work for pz_call_slowly(). */
void pz_agent_note_loader(struct pz_call_event *event);

/** A call could not be recorded, which may mean that `record` has gone. */
void pz_agent_note_loss(void);

/** PZ_AGENT_ATTACH. It runs on a thread of the program's, so it only starts one of its own. */
__attribute__((visibility("default"))) void perfzone_agent_attach(const char *variables);

#endif

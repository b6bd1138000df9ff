/* SPDX-License-Identifier: MIT */
/* The host's locks: their events and their names. */
#ifndef PZ_RUNTIME_MARKUP_LOCK_EVENTS_H
#define PZ_RUNTIME_MARKUP_LOCK_EVENTS_H

/** A bit of a wait's mode, beside the public ones: every holder of this lock reports its holds. */
#define PZ_LOCK_ALL_REPORTED (1U << 7)

/** Tell a new recording the names that were given before it. */
void pz_lock_names_replay(void);

/** In a fork child: the thread that was naming a lock is not here. */
void pz_lock_names_unlock(void);

/** From now on pz_locks_interposed() is true. */
void pz_locks_interpose(void);

#endif

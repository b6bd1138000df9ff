/* SPDX-License-Identifier: MIT */
/* How plots and groups of threads are shown. It holds for this and all later recordings. */
#ifndef PZ_RUNTIME_MARKUP_STYLES_H
#define PZ_RUNTIME_MARKUP_STYLES_H

/** Send the styles to a new recording. */
void pz_styles_replay(void);

/** In a fork child: the thread that had the lock is not here. */
void pz_styles_unlock(void);

#endif

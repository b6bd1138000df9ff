/* SPDX-License-Identifier: MIT */
/* What the host can ask about the output. It is set with pz_link_report(). */
#ifndef PZ_RUNTIME_SEND_CONNECTION_H
#define PZ_RUNTIME_SEND_CONNECTION_H

/** Set the text of pz_last_error(). */
void pz_connection_explain(const char *reason);

/** In a fork child: the thread that was setting the text is not here. */
void pz_connection_unlock(void);

#endif

/* SPDX-License-Identifier: MIT */
/* What a build without libipt answers when it is asked to decode Intel PT. */
#ifndef PZ_PT_NO_LIBIPT_H
#define PZ_PT_NO_LIBIPT_H

#include "base/error.h"

pz_status pz_pt_fail_without_libipt(pz_error *err);

#endif

/* SPDX-License-Identifier: MIT */
/* Some programs compile or include this file. All that it would hold is in libperfzone. */
#include "tracy/Tracy.hpp"

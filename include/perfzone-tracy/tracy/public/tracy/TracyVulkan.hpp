/* SPDX-License-Identifier: MIT */
/* Another path by which programs include this. */
#include "../../tracy/TracyVulkan.hpp"

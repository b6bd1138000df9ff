/* SPDX-License-Identifier: MIT */
/* The model's names. */
#include "store/model.h"

#include <string.h>

const char *pz_owner_name(pz_owner owner)
{
    static const char *const names[PZ_OWNER_COUNT] = {"thread", "process", "fiber", "gpu"};
    return names[owner];
}

const char *pz_value_type_name(pz_value_type type)
{
    static const char *const names[PZ_VALUE_TYPE_COUNT] = {"int",     "uint",  "double",   "string",
                                                           "pointer", "path",  "stack",    "span",
                                                           "site",    "track", "suspended"};
    return type < PZ_VALUE_TYPE_COUNT ? names[type] : "unknown";
}

uint32_t pz_site_parameter(const pz_site_info *site, const char *name)
{
    for (uint32_t i = site->parameter_count; i-- > 0;)
        if (strcmp(site->parameters[i].name, name) == 0)
            return i;
    return PZ_NO_PARAMETER;
}

/* SPDX-License-Identifier: MIT */
/* The table from portable event names to Windows' counter sources. */
#include "counters/etw/names.h"

#include "counters/names/event_names.h"

/* Names in capitals are Arm's, which Windows has once they are in the registry. */
static const char *const synonyms[][6] = {
    {"cycles", "TotalCycles", "UnhaltedCoreCycles", "UnhaltedCoreCyclesFixed", "CPU_CYCLES"},
    {"instructions", "TotalIssues", "InstructionRetired", "InstructionsRetiredFixed",
     "INST_RETIRED"},
    {"cache-references", "LLCReference", "L1D_CACHE"},
    {"cache-misses", "CacheMisses", "LLCMisses", "L1D_CACHE_REFILL"},
    {"branches", "BranchInstructions", "BranchInstructionRetired", "BR_RETIRED"},
    {"branch-misses", "BranchMispredictions", "BranchMispredictsRetired", "BR_MIS_PRED_RETIRED",
     "BR_MIS_PRED"},
    {"bus-cycles", "BUS_CYCLES"},
    {"ref-cycles", "UnhaltedReferenceCycles", "UnhaltedReferenceCyclesFixed"},
    {"stalled-cycles-frontend", "STALL_FRONTEND"},
    {"stalled-cycles-backend", "STALL_BACKEND"},
    {"L1-dcache-loads", "DcacheAccesses", "L1D_CACHE"},
    {"L1-dcache-load-misses", "DcacheMisses", "L1D_CACHE_REFILL"},
    {"L1-icache-loads", "IcacheIssues", "L1I_CACHE"},
    {"L1-icache-load-misses", "IcacheMisses", "L1I_CACHE_REFILL"},
    {"LLC-loads", "LL_CACHE_RD"},
    {"LLC-load-misses", "LL_CACHE_MISS_RD"},
    {"dTLB-loads", "L1D_TLB"},
    {"dTLB-load-misses", "L1D_TLB_REFILL"},
    {"iTLB-loads", "L1I_TLB"},
    {"iTLB-load-misses", "L1I_TLB_REFILL"},
};

const char *const *pz_etw_synonyms_at(size_t index)
{
    return index < sizeof synonyms / sizeof *synonyms ? synonyms[index] : NULL;
}

const char *const *pz_etw_synonyms_of(const char *name)
{
    const char *const *row;
    for (size_t index = 0; (row = pz_etw_synonyms_at(index)); index++)
        for (size_t i = 0; row[i]; i++)
            if (pz_event_names_equal(row[i], name))
                return row;
    return NULL;
}

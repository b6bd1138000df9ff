/* SPDX-License-Identifier: MIT */
/* Has zones, but records only after the line "start". It answers each line with whether it records.
 */
#include <perfzone/perfzone.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "shapes.h"

int handle(const char *request);

KEEP int handle(const char *request)
{
    PZ_ZONE("inner");
    return pz_is_recording() && *request;
}

int main(void)
{
    char line[64];

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    while (fgets(line, sizeof line, stdin)) {
        int answer;

        if (strcmp(line, "start\n") == 0 &&
            pz_start(&(pz_options){sizeof(pz_options), .output = "own.pzs"}) != PZ_OK)
            return 1;
        {
            PZ_ZONE("outer");
            answer = handle(line);
        }
        printf("%d\n", answer);
    }
    return 0;
}

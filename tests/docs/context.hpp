/* SPDX-License-Identifier: MIT */
/* The reader's own code, as the manual's fragments of C++ assume it. */
#include <perfzone/perfzone.hpp>

#include <mutex>
#include <utility>
#include <vector>

struct vertex {
    float x, y, z;
};

extern struct script_file {
    const char *name() const;
} script;

extern struct thread_pool {
    template <class Job> void post(Job job)
    {
        job();
    }
} pool;

extern uint64_t id;
void serve();

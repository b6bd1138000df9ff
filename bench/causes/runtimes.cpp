/* SPDX-License-Identifier: MIT */
/* The stall lies in, or behind, what a language's runtime or the loader does. */
#include <atomic>
#include <dlfcn.h>
#include <fcntl.h>
#include <future>
#include <stdexcept>
#include <sys/mman.h>
#include <unistd.h>

extern "C" {
#include "causes.h"
}

WORK(decode_texture)
WORK(solve_island)
WORK(step_physics)

static OWN_FRAME void await_texture(bool stalls)
{
    std::async(std::launch::async, decode_texture, stalls).get();
}

static OWN_FRAME void parse_field()
{
    throw std::invalid_argument("not a number");
}

static OWN_FRAME void validate_rows(bool stalls)
{
    for (long end = cpu_time_us() + STALL_US; stalls && cpu_time_us() < end;) {
        for (int i = 0; i < 100; i++) {
            try {
                parse_field();
            } catch (const std::invalid_argument &) {
                sink = sink + 1;
            }
        }
    }
}

static OWN_FRAME void load_plugins(bool stalls)
{
    for (long end = cpu_time_us() + STALL_US; stalls && cpu_time_us() < end;) {
        void *library = dlopen("libsqlite3.so.0", RTLD_NOW);
        must(library != nullptr && dlclose(library) == 0);
    }
}

static const size_t asset_bytes = size_t{64} << 20;
static int assets;

static void make_assets()
{
    assets = open("assets.pak", O_RDWR | O_CREAT | O_TRUNC, 0600);
    must(assets >= 0 && ftruncate(assets, asset_bytes) == 0);
}

static OWN_FRAME void patch_mapped_assets(bool stalls)
{
    if (!stalls)
        return;
    void *mapped = mmap(nullptr, asset_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, assets, 0);
    must(mapped != MAP_FAILED);
    for (size_t at = 0; at < asset_bytes; at += 4096)
        static_cast<volatile char *>(mapped)[at] = 1;
    munmap(mapped, asset_bytes);
}

static std::atomic<bool> is_stepped;
static int steps[2];

static void step_when_told()
{
    for (;; is_stepped = true)
        step_physics(receive_flag(steps[0]));
}

static void start_physics()
{
    must(pipe(steps) == 0);
    start_thread("physics", step_when_told);
}

static OWN_FRAME void spin_for_physics(bool stalls)
{
    is_stepped = !stalls;
    if (stalls)
        send_flag(steps[1], true);
    while (!is_stepped) {
    }
}

static OWN_FRAME void solve_in_parallel(bool stalls)
{
#pragma omp parallel for num_threads(2) schedule(static) if (stalls)
    for (int island = 0; island < 2; island++)
        solve_island(stalls && island == 1);
}

const cause runtime_causes[] = {
    {"future", "decode_texture", await_texture, nullptr, nullptr},
    {"exceptions", "validate_rows|parse_field", validate_rows, nullptr, nullptr},
    {"dlopen", "load_plugins", load_plugins, nullptr, nullptr},
    {"mapped-file", "patch_mapped_assets", patch_mapped_assets, make_assets, nullptr},
    {"spin-wait", "step_physics", spin_for_physics, start_physics, nullptr},
    {"openmp", "solve_island", solve_in_parallel, nullptr, nullptr},
    {}};

/* SPDX-License-Identifier: MIT */
/* Time, the process and memory on Windows. */
#include "runtime/os/os.h"

#include "counters/clock_windows.h"
#include "counters/module_windows.h"
#include "runtime/os/text_windows.h"

#include <errno.h>
#include <intrin.h>
#include <psapi.h>
#include <string.h>

#define FILE_TIME_OF_1970 UINT64_C(116444736000000000)
#define HIGH_RESOLUTION_TIMER 2 /* since Windows 10 1803; older headers lack the name */

#if defined(__x86_64__) || defined(_M_X64)
#define SYSTEM_NAME "windows-x86_64"
#else
#define SYSTEM_NAME "windows-arm64"
#endif

enum {
    PAGE_BYTES = 4096,
    VARIABLES_MAX = 24,
    VALUE_BYTES = 4200
};

bool pz_os_ticks_are_steady(void)
{
#if defined(__x86_64__) || defined(_M_X64)
    int words[4];
    __cpuid(words, (int)0x80000000);
    if ((unsigned)words[0] < 0x80000007)
        return false;
    __cpuid(words, (int)0x80000007);
    return (words[3] >> 8 & 1) != 0; /* the invariant TSC */
#else
    return false;
#endif
}

uint64_t pz_os_monotonic_ns(void)
{
    return pz_windows_ticks_to_ns(pz_windows_ticks());
}

static uint64_t hundreds_of_ns(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

uint64_t pz_os_wall_ns(void)
{
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return (hundreds_of_ns(now) - FILE_TIME_OF_1970) * 100;
}

uint64_t pz_os_thread_cpu_ns(void)
{
    FILETIME created, ended, kernel, user;
    if (!GetThreadTimes(GetCurrentThread(), &created, &ended, &kernel, &user))
        return 0;
    return (hundreds_of_ns(kernel) + hundreds_of_ns(user)) * 100;
}

/* Sleep() alone would last until the next clock interrupt, which can be 15 ms away. */
void pz_os_sleep_us(uint32_t microseconds)
{
    if (microseconds == 0) {
        SwitchToThread();
        return;
    }
    LARGE_INTEGER due = {.QuadPart = -10 * (LONGLONG)microseconds};
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION_TIMER, TIMER_ALL_ACCESS);
    if (timer && SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep((microseconds - 1) / 1000 + 1);
    if (timer)
        CloseHandle(timer);
}

static uint64_t parent_pid(void)
{
    LONG(NTAPI * query)(HANDLE, int, void *, ULONG, ULONG *);
    ULONG_PTR basic[6]; /* PROCESS_BASIC_INFORMATION, which ends with the parent's id */
    pz_find_system_function("ntdll.dll", "NtQueryInformationProcess", &query);
    return query && query(GetCurrentProcess(), 0, basic, sizeof basic, NULL) == 0 ? basic[5] : 0;
}

void pz_os_describe_process(pz_os_process *process, bool with_arguments)
{
    WCHAR text[PZ_PATH_CHARS] = L"";
    *process = (pz_os_process){GetCurrentProcessId(), parent_pid(), .system = SYSTEM_NAME};
    GetModuleFileNameW(NULL, text, PZ_PATH_CHARS - 1);
    pz_to_utf8_cut(with_arguments ? GetCommandLineW() : text, process->command,
                   sizeof process->command);
    WCHAR *name = pz_base_name(text);
    WCHAR *ending = wcsrchr(name, L'.');
    if (ending && _wcsicmp(ending, L".exe") == 0)
        *ending = L'\0';
    pz_to_utf8_cut(name, process->name, sizeof process->name);

    DWORD chars = PZ_PATH_CHARS;
    if (GetComputerNameExW(ComputerNameDnsHostname, text, &chars))
        pz_to_utf8_cut(text, process->host, sizeof process->host);
}

uint64_t pz_os_launcher(const char *variable)
{
    (void)variable;
    return 0;
}

uint64_t pz_os_random(void)
{
    BOOLEAN(NTAPI * generate)(void *, ULONG); /* RtlGenRandom */
    uint64_t random = 0;
    pz_find_system_function("advapi32.dll", "SystemFunction036", &generate);
    if (generate)
        generate(&random, sizeof random);
    return random ^ pz_os_wall_ns() ^ (uint64_t)GetCurrentProcessId() << 32;
}

/*
 * getenv() would give the code page's text. Callers hold the lock on starting, and pass constant
 * names. Elevation is the user's own choice, unlike setuid, and counters need it, so it hides
 * nothing. A value that is cut here is still too long for any setting.
 */
const char *pz_os_environment(const char *name)
{
    static struct {
        const char *name;
        char value[VALUE_BYTES];
    } known[VARIABLES_MAX];
    static WCHAR value[32768];

    size_t i = 0;
    while (i < VARIABLES_MAX && known[i].name && strcmp(known[i].name, name) != 0)
        i++;
    WCHAR wide_name[64];
    if (i == VARIABLES_MAX || !pz_to_utf16(name, wide_name, ARRAYSIZE(wide_name)))
        return NULL;
    DWORD chars = GetEnvironmentVariableW(wide_name, value, ARRAYSIZE(value));
    if (chars == 0 || chars >= ARRAYSIZE(value))
        return NULL;
    known[i].name = name;
    pz_to_utf8_cut(value, known[i].value, VALUE_BYTES);
    return known[i].value;
}

void pz_os_set_environment(const char *name, const char *value)
{
    WCHAR wide_name[64];
    WCHAR wide_value[PZ_PATH_CHARS];
    /* This sets the C runtime's copy, which system() passes on, as well as the process's. */
    if (pz_to_utf16(name, wide_name, ARRAYSIZE(wide_name)) &&
        pz_to_utf16(value, wide_value, PZ_PATH_CHARS))
        _wputenv_s(wide_name, wide_value);
}

static bool is_last_thread(void)
{
    enum {
        THREAD_AM_I_LAST_THREAD = 12
    };
    LONG(NTAPI * query)(HANDLE, int, void *, ULONG, ULONG *);
    ULONG is_last = 0;
    pz_find_system_function("ntdll.dll", "NtQueryInformationThread", &query);
    return query &&
           query(GetCurrentThread(), THREAD_AM_I_LAST_THREAD, &is_last, sizeof is_last, NULL) ==
               0 &&
           is_last;
}

pz_os_vitals pz_os_read_vitals(void)
{
    PROCESS_MEMORY_COUNTERS memory = {sizeof memory};
    K32GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory);
    return (pz_os_vitals){memory.WorkingSetSize, is_last_thread()};
}

pz_os_errors pz_os_save_errors(void)
{
    DWORD system = GetLastError();
    return (pz_os_errors){errno, system};
}

void pz_os_restore_errors(pz_os_errors saved)
{
    errno = saved.number;
    SetLastError(saved.system);
}

void *pz_os_map_unforked(size_t bytes)
{
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void *pz_os_map(size_t bytes)
{
    char *memory = pz_os_map_unforked(bytes);
    for (size_t at = 0; memory && at < bytes; at += PAGE_BYTES)
        ((volatile char *)memory)[at] = 0;
    return memory;
}

void pz_os_unmap(void *memory, size_t bytes)
{
    (void)bytes;
    VirtualFree(memory, 0, MEM_RELEASE);
}

/* `perfzone record` does not run on Windows. */

bool pz_os_can_spare(size_t bytes)
{
    (void)bytes;
    return true;
}

pz_mailbox *pz_os_mailbox_open(const char *address, uint64_t session)
{
    (void)address, (void)session;
    return NULL;
}

void pz_os_count_shared(uint32_t *count)
{
    InterlockedIncrement((LONG *)count);
}

pz_status pz_os_map_shared(size_t bytes, pz_os_offer *offer, void **memory)
{
    (void)bytes, (void)offer, (void)memory;
    return PZ_ERR_IO;
}

bool pz_os_share(pz_os_offer *offer)
{
    (void)offer;
    return false;
}

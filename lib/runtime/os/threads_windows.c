/* SPDX-License-Identifier: MIT */
/* Threads on Windows, and hearing of their exit and the program's. */
#include "runtime/os/os.h"

#include "counters/module_windows.h"
#include "runtime/os/text_windows.h"

static const pz_os_hooks *volatile installed;
static DWORD watch_slot = TLS_OUT_OF_INDEXES;

/* A fiber-local destructor would be simpler, but also runs when a job system deletes a fiber. */
static void NTAPI on_loader_event(void *module, DWORD reason, void *reserved)
{
    (void)module, (void)reserved;
    const pz_os_hooks *hooks = installed;
    if (reason == DLL_THREAD_DETACH && hooks && TlsGetValue(watch_slot))
        hooks->thread_exit();
}

/* The loader calls these in the order of their sections' names. Ours comes after the host's
 * destructors, but with GCC before XLD, which frees its emulated thread-local variables. */
#ifdef _MSC_VER
#pragma comment(linker, "/include:_tls_used")
#pragma comment(linker, "/include:pz_on_loader_event")
#pragma section(".CRT$XLY", read)
__declspec(allocate(".CRT$XLY"))
#elif defined(__clang__)
__attribute__((section(".CRT$XLY"), used))
#else
__attribute__((section(".CRT$XLCZ"), used))
#endif
    const PIMAGE_TLS_CALLBACK pz_on_loader_event = on_loader_event;

void pz_os_install_hooks(const pz_os_hooks *hooks)
{
    watch_slot = TlsAlloc();
    installed = hooks;
    pz_at_program_exit(PZ_EXIT_RECORDING, hooks->program_exit);
}

void pz_os_remove_hooks(void)
{
    installed = NULL;
}

/* The process then ends as by ExitProcess(), with no atexit() handlers. */
void pz_os_leave_last(void)
{
    const pz_os_hooks *hooks = installed;
    if (hooks)
        hooks->program_exit();
}

void pz_os_watch_thread(void)
{
    TlsSetValue(watch_slot, &watch_slot);
}

uint64_t pz_os_thread_id(void)
{
    return GetCurrentThreadId();
}

void pz_os_thread_name(char *name, size_t name_bytes)
{
    HRESULT(WINAPI * describe)(HANDLE, WCHAR **); /* since Windows 10 1607 */
    WCHAR *text;
    name[0] = '\0';
    pz_find_system_function("kernelbase.dll", "GetThreadDescription", &describe);
    if (describe && SUCCEEDED(describe(GetCurrentThread(), &text))) {
        pz_to_utf8_cut(text, name, name_bytes);
        LocalFree(text);
    }
}

bool pz_os_thread_exists(uint64_t thread_id)
{
    HANDLE thread =
        OpenThread(SYNCHRONIZE | THREAD_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)thread_id);
    if (!thread)
        return GetLastError() != ERROR_INVALID_PARAMETER;
    bool exists = GetProcessIdOfThread(thread) == GetCurrentProcessId() &&
                  WaitForSingleObject(thread, 0) == WAIT_TIMEOUT;
    CloseHandle(thread);
    return exists;
}

void pz_os_barrier(void)
{
    FlushProcessWriteBuffers();
}

/* Windows does not cancel threads. */

void pz_os_shield(void (*work)(void))
{
    work();
}

int pz_os_block_cancel(void)
{
    return 0;
}

void pz_os_restore_cancel(int saved)
{
    (void)saved;
}

static DWORD WINAPI run_thread(void *argument)
{
    const pz_os_thread *thread = argument;
    HRESULT(WINAPI * describe)(HANDLE, const WCHAR *);
    pz_find_system_function("kernelbase.dll", "SetThreadDescription", &describe);
    if (describe)
        describe(GetCurrentThread(), L"perfzone");
    thread->run(thread->argument);
    return 0;
}

bool pz_os_thread_start(pz_os_thread *thread)
{
    thread->handle = (uintptr_t)CreateThread(NULL, 0, run_thread, thread, 0, NULL);
    return thread->handle != 0;
}

/* A thread needs the loader's lock to end, and the caller may be a DllMain that holds it. */
void pz_os_thread_finish(pz_os_thread *thread, bool wait)
{
    WaitForSingleObject((HANDLE)thread->handle, wait ? 1000 : 0);
    CloseHandle((HANDLE)thread->handle);
}

void pz_os_wait(uint32_t *word, uint32_t expected, uint32_t timeout_ms)
{
    WaitOnAddress(word, &expected, sizeof expected, timeout_ms);
}

/* Markup calls this, and must leave the host's last error alone; WakeByAddressAll does. */
void pz_os_wake(uint32_t *word)
{
    WakeByAddressAll(word);
}

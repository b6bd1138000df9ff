/* SPDX-License-Identifier: MIT */
/* Loaded modules, the PDBs that they name, and call stacks on Windows. */
#include "runtime/os/os.h"

#include "counters/module_windows.h"
#include "runtime/os/text_windows.h"
#include "wire/pdb_id.h"

#include <psapi.h>
#include <string.h>

enum {
    MODULES_MAX = 2048,
    STACK_MAX = 256
};

/* The debug directory's CodeView entry. The PDB's path follows it. */
typedef struct codeview {
    char magic[4];
    pz_pdb_id id;
} codeview;

static const IMAGE_NT_HEADERS *headers_of(const uint8_t *image)
{
    return (const void *)(image + ((const IMAGE_DOS_HEADER *)(const void *)image)->e_lfanew);
}

/* The loader does not check the debug directory, and packers leave nonsense in it. */
static bool is_readable(const uint8_t *image, DWORD rva, DWORD bytes)
{
    MEMORY_BASIC_INFORMATION region;
    return rva && (uint64_t)rva + bytes <= headers_of(image)->OptionalHeader.SizeOfImage &&
           VirtualQuery(image + rva, &region, sizeof region) && region.State == MEM_COMMIT &&
           !(region.Protect & (PAGE_NOACCESS | PAGE_GUARD)) &&
           image + rva + bytes <= (const uint8_t *)region.BaseAddress + region.RegionSize;
}

static const codeview *find_codeview(const uint8_t *image)
{
    const IMAGE_OPTIONAL_HEADER *optional = &headers_of(image)->OptionalHeader;
    const IMAGE_DATA_DIRECTORY *directory = &optional->DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
    if (optional->Magic != IMAGE_NT_OPTIONAL_HDR_MAGIC ||
        optional->NumberOfRvaAndSizes <= IMAGE_DIRECTORY_ENTRY_DEBUG ||
        !is_readable(image, directory->VirtualAddress, directory->Size))
        return NULL;

    const IMAGE_DEBUG_DIRECTORY *entries = (const void *)(image + directory->VirtualAddress);
    for (size_t i = 0; i < directory->Size / sizeof *entries; i++) {
        const IMAGE_DEBUG_DIRECTORY *entry = &entries[i];
        if (entry->Type != IMAGE_DEBUG_TYPE_CODEVIEW || entry->SizeOfData <= sizeof(codeview) ||
            !is_readable(image, entry->AddressOfRawData, entry->SizeOfData))
            continue;
        const codeview *found = (const void *)(image + entry->AddressOfRawData);
        if (memcmp(found->magic, "RSDS", sizeof found->magic) == 0 &&
            memchr(found + 1, '\0', entry->SizeOfData - sizeof *found))
            return found;
    }
    return NULL;
}

/*
 * Beside the image if it is there, as for a program that was copied from where it was built.
 * A path on the network is never tried, since that could stall or hand over the user's login.
 */
static void locate_pdb(WCHAR *image_path, const char *named, char *out, size_t out_bytes)
{
    WCHAR wide[PZ_PATH_CHARS];
    pz_to_utf16(named, wide, PZ_PATH_CHARS);
    const WCHAR *name = pz_base_name(wide);
    WCHAR *beside = pz_base_name(image_path);
    size_t name_chars = wcslen(name) + 1;
    out[0] = '\0';
    if (!*name || name_chars > (size_t)(image_path + PZ_PATH_CHARS - beside))
        return;
    memcpy(beside, name, name_chars * sizeof *name);
    bool is_local = wide[1] == L':' || (wide[0] == L'/' && wide[1] != L'/' && wide[1] != L'\\');
    bool use_named = is_local && GetFileAttributesW(image_path) == INVALID_FILE_ATTRIBUTES;
    pz_to_utf8(use_named ? wide : image_path, out, out_bytes);
}

static void visit_module(HMODULE module, void (*visit)(const pz_module_record *, void *),
                         void *context)
{
    const uint8_t *image = (const void *)module;
    WCHAR wide[PZ_PATH_CHARS] = L"";
    char path[PZ_PATH_CHARS];
    char pdb_path[PZ_PATH_CHARS] = "";
    GetModuleFileNameW(module, wide, PZ_PATH_CHARS - 1);
    pz_to_utf8(wide, path, sizeof path);
    pz_module_record record = {.format = PZ_MODULE_PE,
                               .start = (uintptr_t)image,
                               .end =
                                   (uintptr_t)image + headers_of(image)->OptionalHeader.SizeOfImage,
                               .bias = (uintptr_t)image,
                               .path = path,
                               .debug_path = pdb_path};

    /* A linker that was asked for a build id and no PDB leaves the path empty. */
    const codeview *pdb = find_codeview(image);
    if (pdb && *(const char *)(pdb + 1)) {
        record.build_id = (pz_bytes){(const uint8_t *)&pdb->id, sizeof pdb->id};
        locate_pdb(wide, (const char *)(pdb + 1), pdb_path, sizeof pdb_path);
    }
    visit(&record, context);
}

void pz_os_each_module(void (*visit)(const pz_module_record *module, void *context), void *context)
{
    HMODULE modules[MODULES_MAX];
    DWORD bytes;
    if (!K32EnumProcessModules(GetCurrentProcess(), modules, sizeof modules, &bytes))
        return;
    for (size_t i = 0; i < MODULES_MAX && i < bytes / sizeof *modules; i++) {
        /* The reference keeps another thread from unloading it while we read. */
        HMODULE held;
        if (!GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (void *)modules[i], &held))
            continue;
        if (held == modules[i])
            visit_module(held, visit, context);
        FreeLibrary(held);
    }
}

static volatile LONG64 module_changes; /* 0 unless the loader tells us of them */

static void NTAPI count_change(ULONG reason, const void *module, void *context)
{
    (void)reason, (void)module, (void)context;
    InterlockedIncrement64(&module_changes);
}

/* The library is pinned once it has been used, so this is never undone. */
static BOOL CALLBACK watch_loader(INIT_ONCE *once, void *parameter, void **context)
{
    (void)once, (void)parameter, (void)context;
    LONG(NTAPI * subscribe)(ULONG, void(NTAPI *)(ULONG, const void *, void *), void *, void **);
    pz_find_system_function("ntdll.dll", "LdrRegisterDllNotification", &subscribe);
    void *cookie;
    if (subscribe && subscribe(0, count_change, NULL, &cookie) == 0)
        InterlockedIncrement64(&module_changes);
    return TRUE;
}

uint64_t pz_os_module_changes(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, watch_loader, NULL, NULL);
    return (uint64_t)InterlockedOr64(&module_changes, 0);
}

size_t pz_os_capture_stack(uint64_t *addresses, size_t most)
{
    void *frames[STACK_MAX];
    size_t count =
        RtlCaptureStackBackTrace(0, (DWORD)(most < STACK_MAX ? most : STACK_MAX), frames, NULL);
    for (size_t i = 0; i < count; i++)
        addresses[i] = (uintptr_t)frames[i];
    return count;
}

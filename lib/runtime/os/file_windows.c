/* SPDX-License-Identifier: MIT */
/* The stream file on Windows. */
#include "runtime/os/os.h"

#include <stdio.h>
#include <string.h>

#include "runtime/os/text_windows.h"
#include "wire/frame.h"

enum {
    OPEN_TRIES = 20,
    SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE
};

static pz_status explain(DWORD error, const char **reason)
{
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
        *reason = "No such file or directory";
        break;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT:
        *reason = "Permission denied";
        break;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
        *reason = "Another program has locked the file";
        break;
    case ERROR_INVALID_NAME:
    case ERROR_FILENAME_EXCED_RANGE:
        *reason = "The name is invalid or too long";
        break;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA:
        *reason = "Broken pipe";
        break;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        *reason = "No space left on device";
        break;
    default:
        *reason = "Input/output error";
    }
    return PZ_ERR_IO;
}

static HANDLE create(const WCHAR *path, DWORD access, DWORD sharing)
{
    return CreateFileW(path, access, sharing, NULL, OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, NULL);
}

/* As the commands do, to NAME.old, NAME.old.2 and so on. */
static void set_aside(const char *path, const WCHAR *wide)
{
    char name[4096 + 16];
    WCHAR aside[PZ_PATH_CHARS];

    snprintf(name, sizeof name, "%s.old", path);
    for (unsigned number = 2; pz_to_utf16(name, aside, PZ_PATH_CHARS) && !MoveFileW(wide, aside) &&
                              GetLastError() == ERROR_ALREADY_EXISTS;
         number++)
        snprintf(name, sizeof name, "%s.old.%u", path, number);
}

/* False if the file is not a stream. */
static bool make_way(const pz_os_file_request *request, const WCHAR *wide)
{
    char magic[4];
    DWORD bytes = 0;
    HANDLE handle = create(wide, GENERIC_READ, SHARE_ALL);

    if (handle == INVALID_HANDLE_VALUE)
        return true;
    ReadFile(handle, magic, sizeof magic, &bytes, NULL);
    CloseHandle(handle);
    if (memcmp(magic, PZ_STREAM_MAGIC, bytes) != 0)
        return false;

    /* Sharing no writes fails exactly when another recording has the file. */
    handle = create(wide, GENERIC_WRITE, SHARE_ALL & ~FILE_SHARE_WRITE);
    if (handle == INVALID_HANDLE_VALUE)
        return true;
    if (bytes > 0 && !request->joins)
        set_aside(request->path, wide);
    CloseHandle(handle);
    return true;
}

pz_status pz_os_file_open(const pz_os_file_request *request, pz_os_file *file, const char **reason)
{
    WCHAR wide[PZ_PATH_CHARS];
    *file = (pz_os_file){0};
    if (!pz_to_utf16(request->path, wide, PZ_PATH_CHARS))
        return explain(ERROR_FILENAME_EXCED_RANGE, reason);

    HANDLE handle = create(wide, GENERIC_WRITE, SHARE_ALL);
    if (handle != INVALID_HANDLE_VALUE && GetFileType(handle) != FILE_TYPE_DISK) {
        DWORD mode = PIPE_NOWAIT;
        SetNamedPipeHandleState(handle, &mode, NULL, NULL);
        file->handle = (uintptr_t)handle;
        return PZ_OK;
    }
    if (handle != INVALID_HANDLE_VALUE)
        CloseHandle(handle);
    if (!make_way(request, wide)) {
        *reason = "it exists and is not a stream file; choose another name";
        return PZ_ERR_FORMAT;
    }

    /* Another recording may be making way. */
    for (int tries = 1;
         (handle = create(wide, FILE_APPEND_DATA, SHARE_ALL)) == INVALID_HANDLE_VALUE; tries++) {
        if (GetLastError() != ERROR_SHARING_VIOLATION || tries == OPEN_TRIES)
            return explain(GetLastError(), reason);
        Sleep(1);
    }
    *file = (pz_os_file){.handle = (uintptr_t)handle, .is_regular = true};
    return PZ_OK;
}

uint64_t pz_os_file_bequeath(const pz_os_file *file)
{
    (void)file;
    return 0;
}

/* Programs do not close handles that are not theirs. */
pz_status pz_os_file_restore(pz_os_file *file, const char *path)
{
    (void)file, (void)path;
    return PZ_OK;
}

pz_status pz_os_file_write(const pz_os_file *file, pz_bytes data, size_t *written,
                           const char **reason)
{
    HANDLE handle = (HANDLE)(uintptr_t)file->handle;
    /* A pipe that does not wait takes all of a write or none, so it gets small ones. */
    size_t most = GetFileType(handle) == FILE_TYPE_PIPE ? 4096 : MAXLONG;
    DWORD bytes = 0;
    BOOL done =
        WriteFile(handle, data.data, (DWORD)(data.bytes < most ? data.bytes : most), &bytes, NULL);
    *written = bytes;
    return done ? PZ_OK : explain(GetLastError(), reason);
}

void pz_os_file_close(pz_os_file *file)
{
    if (file->handle)
        CloseHandle((HANDLE)(uintptr_t)file->handle);
    *file = (pz_os_file){0};
}

bool pz_os_absolute_path(const char *path, char *out, size_t out_bytes)
{
    WCHAR given[PZ_PATH_CHARS];
    WCHAR full[PZ_PATH_CHARS];
    DWORD length = pz_to_utf16(path, given, PZ_PATH_CHARS)
                       ? GetFullPathNameW(given, PZ_PATH_CHARS, full, NULL)
                       : 0;
    return length > 0 && length < PZ_PATH_CHARS && pz_to_utf8(full, out, out_bytes);
}

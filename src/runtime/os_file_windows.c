/* SPDX-License-Identifier: MIT */
/* The stream file on Windows. */
#include "runtime/os.h"

#include "runtime/text_windows.h"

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

pz_status pz_os_file_open(const char *path, bool keep, pz_os_file *file, const char **reason)
{
    WCHAR wide[PZ_PATH_CHARS];
    if (!pz_to_utf16(path, wide, PZ_PATH_CHARS))
        return explain(ERROR_FILENAME_EXCED_RANGE, reason);

    /* Sharing no writes fails exactly when another recording has the file. */
    HANDLE handle = create(wide, GENERIC_WRITE, SHARE_ALL & ~FILE_SHARE_WRITE);
    if (handle != INVALID_HANDLE_VALUE && GetFileType(handle) != FILE_TYPE_DISK) {
        DWORD mode = PIPE_NOWAIT;
        SetNamedPipeHandleState(handle, &mode, NULL, NULL);
        *file = (pz_os_file)handle;
        return PZ_OK;
    }
    if (handle != INVALID_HANDLE_VALUE) {
        bool emptied = keep || SetEndOfFile(handle);
        DWORD error = GetLastError();
        CloseHandle(handle);
        if (!emptied)
            return explain(error, reason);
    }

    /* Another recording may be between those two steps. */
    for (int tries = 1;
         (handle = create(wide, FILE_APPEND_DATA, SHARE_ALL)) == INVALID_HANDLE_VALUE; tries++) {
        if (GetLastError() != ERROR_SHARING_VIOLATION || tries == OPEN_TRIES)
            return explain(GetLastError(), reason);
        Sleep(1);
    }
    *file = (pz_os_file)handle;
    return PZ_OK;
}

pz_status pz_os_file_write(pz_os_file file, pz_bytes data, size_t *written, const char **reason)
{
    /* A pipe that does not wait takes all of a write or none, so it gets small ones. */
    size_t most = GetFileType((HANDLE)file) == FILE_TYPE_PIPE ? 4096 : MAXLONG;
    DWORD bytes = 0;
    BOOL done = WriteFile((HANDLE)file, data.data, (DWORD)(data.bytes < most ? data.bytes : most),
                          &bytes, NULL);
    *written = bytes;
    return done ? PZ_OK : explain(GetLastError(), reason);
}

void pz_os_file_close(pz_os_file file)
{
    CloseHandle((HANDLE)file);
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

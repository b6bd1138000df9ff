/* SPDX-License-Identifier: MIT */
/* Symbol files for the server. It names a build id, never a path, and paces the parts. */
#include "runtime/send/transport_tcp.h"

#include <string.h>

#include "runtime/os/os.h"

static bool is_for(const pz_upload *upload, pz_bytes id)
{
    return id.bytes > 0 && id.bytes == upload->id_bytes &&
           memcmp(id.data, upload->id, id.bytes) == 0;
}

static void open_if_wanted(const pz_module_record *module, void *context)
{
    pz_upload *upload = context;
    if (!upload->file.is_open && is_for(upload, module->build_id) &&
        !pz_os_symbol_file_open(module, &upload->file, &upload->size))
        upload->size = 0;
}

void pz_upload_stop(pz_upload *upload)
{
    pz_os_symbol_file_close(&upload->file);
    memset(upload, 0, sizeof *upload);
}

void pz_upload_want(pz_upload *upload, const pz_control *want, bool allowed)
{
    if (want->second == 0 || !allowed || !is_for(upload, want->id)) {
        pz_upload_stop(upload);
        if (want->second == 0)
            return;
        memcpy(upload->id, want->id.data, want->id.bytes);
        upload->id_bytes = want->id.bytes;
        if (allowed)
            pz_os_each_module(open_if_wanted, upload);
    }
    upload->offset = want->first;
    upload->until = want->second;
}

bool pz_upload_next(pz_upload *upload, uint8_t *room, size_t room_bytes, pz_control *part)
{
    if (upload->id_bytes == 0 || upload->offset >= upload->until)
        return false;

    uint64_t end = upload->until < upload->size ? upload->until : upload->size;
    uint64_t left = end > upload->offset ? end - upload->offset : 0;
    size_t bytes = left < room_bytes ? (size_t)left : room_bytes;
    if (bytes == 0 || !pz_os_symbol_file_read(&upload->file, upload->offset, room, bytes))
        upload->size = bytes = 0;
    *part = (pz_control){PZ_CONTROL_FILE_PART,
                         upload->offset,
                         upload->size,
                         {upload->id, upload->id_bytes},
                         {room, bytes}};

    upload->offset += bytes;
    if (upload->offset >= upload->size) {
        pz_os_symbol_file_close(&upload->file);
        upload->id_bytes = 0;
    }
    return true;
}

typedef struct module_list {
    uint8_t *at, *end;
} module_list;

static void list_module(const pz_module_record *module, void *context)
{
    module_list *list = context;
    size_t bytes = module->build_id.bytes;

    if (bytes == 0 || bytes > PZ_CONTROL_ID_MAX_BYTES || bytes >= (size_t)(list->end - list->at))
        return;
    *list->at = (uint8_t)bytes;
    memcpy(list->at + 1, module->build_id.data, bytes);
    list->at += 1 + bytes;
}

pz_control pz_upload_list_modules(uint8_t *room, size_t room_bytes)
{
    module_list list = {room, room + room_bytes};
    pz_os_each_module(list_module, &list);
    return (pz_control){.kind = PZ_CONTROL_MODULES, .data = {room, (size_t)(list.at - room)}};
}

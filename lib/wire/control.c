/* SPDX-License-Identifier: MIT */
/* Control frames, in both directions. */
#include "wire/control.h"

#include <string.h>

static uint8_t *put_bytes(uint8_t *out, pz_bytes bytes)
{
    out = pz_varint_put(out, bytes.bytes);
    if (bytes.bytes > 0)
        memmove(out, bytes.data, bytes.bytes);
    return out + bytes.bytes;
}

size_t pz_control_encode(const pz_control *control, uint64_t stream, uint8_t *out)
{
    uint8_t *payload = out + PZ_FRAME_HEADER_BYTES;
    uint8_t *end = pz_varint_put(pz_varint_put(payload, control->first), control->second);

    end = put_bytes(put_bytes(end, control->id), control->data);
    return pz_frame_encode(control->kind, stream, 0, (pz_bytes){payload, (size_t)(end - payload)},
                           NULL, out);
}

static bool get_bytes(const uint8_t **at, const uint8_t *end, pz_bytes *bytes)
{
    uint64_t length;
    if (!pz_varint_get(at, end, &length) || length > (size_t)(end - *at))
        return false;
    *bytes = (pz_bytes){*at, (size_t)length};
    *at += length;
    return true;
}

bool pz_control_decode(uint8_t kind, pz_bytes payload, pz_control *control)
{
    const uint8_t *at = payload.data, *end = at + payload.bytes;

    control->kind = kind;
    return pz_varint_get(&at, end, &control->first) && pz_varint_get(&at, end, &control->second) &&
           get_bytes(&at, end, &control->id) && get_bytes(&at, end, &control->data) &&
           control->id.bytes <= PZ_CONTROL_ID_MAX_BYTES;
}

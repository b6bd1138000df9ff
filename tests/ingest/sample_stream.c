/* SPDX-License-Identifier: MIT */
/* Writes a small stream with every kind of data to standard output, to seed the fuzzer. */
#include <stdio.h>
#include <stdlib.h>

#include "support/random_stream.h"

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    g_autoptr(made_stream) stream = random_stream(strtoull(argv[1], NULL, 10), 2, true, NULL);
    for (guint i = 0; i < stream->frames->len; i++) {
        const GByteArray *payload = stream->frames->pdata[i];
        g_autofree uint8_t *frame = g_malloc(PZ_FRAME_HEADER_BYTES + payload->len);
        size_t bytes = pz_frame_encode(PZ_FRAME_RECORDS, stream->id, i,
                                       (pz_bytes){payload->data, payload->len}, NULL, frame);
        if (fwrite(frame, 1, bytes, stdout) != bytes)
            return 1;
    }
    return 0;
}

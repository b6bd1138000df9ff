/* SPDX-License-Identifier: MIT */
/* What a file's first bytes say of it, when it is compressed or is no input of ours. */
#ifndef PZ_FORMATS_FILE_HEAD_H
#define PZ_FORMATS_FILE_HEAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

bool pz_is_gzip(const uint8_t *head, size_t size);

/** Reads up to `*size` of the first bytes that a gzip file holds, and sets `*size`. */
pz_status pz_gzip_read_head(const char *path, uint8_t *head, size_t *size, pz_error *err);

/** What the file seems to be, and what to do about it; NULL if that is not known. */
const char *pz_describe_foreign(const uint8_t *head, size_t size);

#endif

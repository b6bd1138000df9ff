/* SPDX-License-Identifier: MIT */
/* The viewer's files. viewer/layer.cmake generates the table. */
#ifndef PZ_SERVER_ASSETS_H
#define PZ_SERVER_ASSETS_H

#include <stddef.h>

typedef struct pz_asset {
    const char *path; /* "/index.html", which is also served for "/" */
    const char *content_type;
    const unsigned char *bytes;
    size_t size;
} pz_asset;

/** Ends with an entry whose path is NULL. */
extern const pz_asset pz_viewer_assets[];

#endif

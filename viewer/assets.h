/* SPDX-License-Identifier: MIT */
/* The files of the viewer's page, which are part of the command. */
#ifndef PZ_VIEWER_ASSETS_H
#define PZ_VIEWER_ASSETS_H

typedef struct pz_viewer_asset {
    const char *path; /* such as "/index.html" */
    const char *type; /* for Content-Type */
    const char *bytes, *end;
} pz_viewer_asset;

/** Ends with a NULL path. */
extern const pz_viewer_asset pz_viewer_assets[];

#endif

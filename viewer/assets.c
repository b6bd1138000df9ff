/* SPDX-License-Identifier: MIT */
/* Has the assembler copy the page's files into the binary. */
#include "assets.h"

#include <stddef.h>

/* clang-format off */
#define EMBED(name, file)                             \
    extern const char (name)[], name##_end[];         \
    __asm__(".pushsection .rodata\n"                  \
            #name ": .incbin \"" file "\"\n"          \
            #name "_end:\n"                           \
            ".globl " #name ", " #name "_end\n"       \
            ".hidden " #name ", " #name "_end\n"      \
            ".popsection")
/* clang-format on */

EMBED(pz_viewer_page, STATIC_DIR "/index.html");
EMBED(pz_viewer_icon, STATIC_DIR "/icon.svg");
EMBED(pz_viewer_script, BUNDLE_DIR "/viewer.js");
EMBED(pz_viewer_style, BUNDLE_DIR "/viewer.css");

const pz_viewer_asset pz_viewer_assets[] = {
    {"/index.html", "text/html; charset=utf-8", pz_viewer_page, pz_viewer_page_end},
    {"/icon.svg", "image/svg+xml", pz_viewer_icon, pz_viewer_icon_end},
    {"/viewer.js", "text/javascript; charset=utf-8", pz_viewer_script, pz_viewer_script_end},
    {"/viewer.css", "text/css; charset=utf-8", pz_viewer_style, pz_viewer_style_end},
    {NULL, NULL, NULL, NULL},
};

/* SPDX-License-Identifier: MIT */
/* Telling the stream which code is loaded where, so that addresses can be named later. */
#ifndef PZ_RUNTIME_SOURCES_MODULES_H
#define PZ_RUNTIME_SOURCES_MODULES_H

#include "wire/varint.h"

/** When the library is loaded: the modules present now came with the program, and will stay. */
void pz_modules_count_permanent(void);

void pz_modules_reset(void);

/** Define modules that are new, and end those that are gone. Cheap if nothing has changed. */
void pz_modules_refresh(void);

/** An address of code is being recorded, so its module's symbols will be needed. */
void pz_modules_note_use(void);

/** For the sender thread, under `record`: whether the collector has yet to open files it needs. */
bool pz_modules_await_collector(void);

/**
 * With the definitions locked: the id of the module that holds `address`, or 0. `*place` is set
 * if the module can be unloaded.
 */
uint32_t pz_modules_find(uint64_t address, uint16_t *place);

bool pz_module_holds(uint16_t place, uint64_t address);

#endif

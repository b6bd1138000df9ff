/* SPDX-License-Identifier: MIT */
/* The name of a PZ_FUNCTION() zone in C++. */
#ifndef PZ_RUNTIME_MARKUP_FUNCTION_NAMES_H
#define PZ_RUNTIME_MARKUP_FUNCTION_NAMES_H

#include "wire/varint.h"

/**
 * The qualified name within `signature`, a __PRETTY_FUNCTION__ whose __func__ is `function`:
 * "virtual int game::Audio::update(float) const" gives "game::Audio::update".
 */
pz_bytes pz_function_name(const char *signature, const char *function);

#endif

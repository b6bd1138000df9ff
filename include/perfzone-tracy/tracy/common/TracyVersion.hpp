/* SPDX-License-Identifier: MIT */
/* The release of Tracy whose markup the drop-in follows. */
#ifndef PERFZONE_TRACY_VERSION_HPP
#define PERFZONE_TRACY_VERSION_HPP

namespace tracy
{
namespace Version
{

constexpr int Major = 0, Minor = 13, Patch = 0;

} // namespace Version
} // namespace tracy

#endif

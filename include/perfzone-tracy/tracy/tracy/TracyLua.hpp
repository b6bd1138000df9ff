/* SPDX-License-Identifier: MIT */
/* The table `tracy` for Lua scripts, and a hook that makes each call a zone. Include Lua first. */
#ifndef PERFZONE_TRACY_LUA_HPP
#define PERFZONE_TRACY_LUA_HPP

#include <vector>

#include "Tracy.hpp"

namespace tracy
{
namespace detail
{

#ifdef PZ_TRACY_ON_

struct lua_zone {
    pz_zone zone;
    const lua_State *state;
    const void *function; /* null for a zone that the script began */
};

/* Outermost first. */
inline std::vector<lua_zone> &lua_zones()
{
    static thread_local std::vector<lua_zone> zones;
    return zones;
}

static inline void lua_begin(lua_State *state, lua_Debug *place, const char *name,
                             const void *function)
{
    pz_site *site = nullptr;

    if (PZ_ACTIVE_() && place && lua_getinfo(state, "Sln", place)) {
        int line = function ? place->linedefined : place->currentline;
        site = pz_tracy_site(name, place->name ? place->name : place->short_src,
                             place->source[0] == '@' ? place->source + 1 : place->short_src,
                             line > 0 ? static_cast<uint32_t>(line) : 0, 0);
    }
    /* Errors leave zones open for good, so the oldest are forgotten. */
    if (lua_zones().size() == 65536)
        lua_zones().erase(lua_zones().begin(), lua_zones().begin() + 32768);
    lua_zones().push_back(lua_zone{0, state, function});
    lua_zones().back().zone = pz_zone_begin(site);
}

/* The innermost such zone, or null. */
static inline lua_zone *lua_find(const lua_State *state, const void *function)
{
    for (size_t i = lua_zones().size(); i-- > 0;) {
        lua_zone &open = lua_zones()[i];
        if (open.function == function && (!function || open.state == state))
            return &open;
    }
    return nullptr;
}

/* Zones inside it, which an error or a yield has left open, are marked incomplete. */
static inline void lua_end(const lua_zone *open)
{
    if (!open)
        return;
    pz_zone_end(open->zone);
    lua_zones().resize(static_cast<size_t>(open - lua_zones().data()));
}

template <bool named> static int lua_zone_begin(lua_State *state)
{
    lua_Debug caller;
    lua_begin(state, lua_getstack(state, 1, &caller) ? &caller : nullptr,
              named ? lua_tostring(state, 1) : nullptr, nullptr);
    return 0;
}

static inline int lua_zone_end(lua_State *state)
{
    lua_end(lua_find(state, nullptr));
    return 0;
}

template <bool renames> static int lua_zone_text(lua_State *state)
{
    size_t bytes = 0;
    const char *text = lua_tolstring(state, 1, &bytes);
    if (const lua_zone *open = lua_find(state, nullptr))
        (renames ? pz_tracy_zone_name : pz_tracy_zone_text)(open->zone, text, bytes);
    return 0;
}

static inline int lua_message(lua_State *state)
{
    pz_tracy_literal_message(lua_tostring(state, 1), 0, "");
    return 0;
}

#else

static inline int lua_nothing(lua_State *)
{
    return 0;
}

#endif

} // namespace detail

static inline void LuaRegister(lua_State *state)
{
#define PZ_TRACY_LUA_(name, call)                                                                  \
    lua_pushcfunction(state, PZ_TRACY_EITHER_(detail::call, detail::lua_nothing));                 \
    lua_setfield(state, -2, name)

    lua_newtable(state);
    PZ_TRACY_LUA_("ZoneBegin", lua_zone_begin<false>);
    PZ_TRACY_LUA_("ZoneBeginS", lua_zone_begin<false>);
    PZ_TRACY_LUA_("ZoneBeginN", lua_zone_begin<true>);
    PZ_TRACY_LUA_("ZoneBeginNS", lua_zone_begin<true>);
    PZ_TRACY_LUA_("ZoneEnd", lua_zone_end);
    PZ_TRACY_LUA_("ZoneText", lua_zone_text<false>);
    PZ_TRACY_LUA_("ZoneName", lua_zone_text<true>);
    PZ_TRACY_LUA_("Message", lua_message);
    lua_setglobal(state, "tracy");
}

/** The script is left as it is. */
static inline void LuaRemove(char *)
{
}

/** For LUA_MASKCALL and LUA_MASKRET. A tail call ends its caller's zone. */
static inline void LuaHook(lua_State *state, lua_Debug *event)
{
#ifdef PZ_TRACY_ON_
    bool begins = event->event == LUA_HOOKCALL;
#ifdef LUA_HOOKTAILCALL
    bool ends_caller = event->event == LUA_HOOKTAILCALL;
    begins |= ends_caller;
#else
    bool ends_caller = event->event == LUA_HOOKTAILRET;
#endif
    if (ends_caller && !detail::lua_zones().empty() && detail::lua_zones().back().function)
        detail::lua_end(&detail::lua_zones().back());
    if ((!begins && event->event != LUA_HOOKRET) || !lua_getinfo(state, "f", event))
        return;

    const void *function = lua_topointer(state, -1);
    lua_CFunction native = lua_tocfunction(state, -1);
    lua_pop(state, 1);
    /* A zone around these would cut across the script's own. */
    if (native == detail::lua_zone_begin<false> || native == detail::lua_zone_begin<true> ||
        native == detail::lua_zone_end)
        return;
    if (begins)
        detail::lua_begin(state, event, nullptr, function);
    else
        detail::lua_end(detail::lua_find(state, function));
#else
    (void)state, (void)event;
#endif
}

} // namespace tracy

#endif

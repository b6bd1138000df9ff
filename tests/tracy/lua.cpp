/* SPDX-License-Identifier: MIT */
/* Runs the script in the first argument with Tracy's Lua table, and with a second, its hook. */
#include <lua.hpp>
#include <tracy/TracyLua.hpp>

int main(int count, char **words)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    tracy::LuaRegister(state);
    if (count > 2)
        lua_sethook(state, tracy::LuaHook, LUA_MASKCALL | LUA_MASKRET, 0);
    int status = luaL_dofile(state, words[1]);
    lua_close(state);
    return status;
}

/* SPDX-License-Identifier: MIT */
/*
 * Zones in C++20 coroutines. Include perfzone.hpp, not this file.
 *
 * A zone's guard is a local variable. If it does not lie on the machine's stack, it lies in a
 * coroutine's frame. The first such guard of a coroutine starts a fiber, which lasts until that
 * guard is destroyed. perfzone::traced leaves the fiber as the coroutine suspends, and enters it
 * again.
 */
#ifndef PERFZONE_DETAIL_COROUTINES_HPP
#define PERFZONE_DETAIL_COROUTINES_HPP

#include <coroutine>
#include <type_traits>
#include <utility>

#ifndef PERFZONE_DISABLE

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#define PZ_FRAME_ADDRESS_() _AddressOfReturnAddress()
#define PZ_COROUTINE_MEMBER_ __forceinline
#else
#define PZ_FRAME_ADDRESS_() __builtin_frame_address(0)
#define PZ_COROUTINE_MEMBER_ PZ_MEMBER_
#endif

#ifdef __SANITIZE_ADDRESS__
#define PZ_ADDRESS_SANITIZER_ 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define PZ_ADDRESS_SANITIZER_ 1
#endif
#endif
#ifdef PZ_ADDRESS_SANITIZER_
#include <sanitizer/asan_interface.h>
#endif

namespace perfzone::detail
{

class coroutine_scope
{
  public:
    PZ_COROUTINE_MEMBER_ coroutine_scope(const char *function, const char *variable, uint32_t line)
    {
        if (PZ_ACTIVE_() && !is_surely_on_stack())
            fiber_ = pz_coroutine_begin(reinterpret_cast<uintptr_t>(this), stack_frame(), function,
                                        variable, line);
    }
    PZ_COROUTINE_MEMBER_ ~coroutine_scope()
    {
        if (fiber_ != 0)
            pz_fiber_destroyed(fiber_);
    }
    coroutine_scope(const coroutine_scope &) = delete;
    coroutine_scope &operator=(const coroutine_scope &) = delete;

  private:
    PZ_COROUTINE_MEMBER_ static uintptr_t stack_frame()
    {
        return reinterpret_cast<uintptr_t>(PZ_FRAME_ADDRESS_());
    }

    PZ_COROUTINE_MEMBER_ bool is_surely_on_stack()
    {
#if defined(__GNUC__) && !defined(__clang__)
        /* GCC has made the frame by the time it folds this, so other functions pay nothing. */
        if (__builtin_object_size(this, 0) == sizeof *this)
            return true;
#endif
#ifdef PZ_ADDRESS_SANITIZER_
        if (__asan_addr_is_in_fake_stack(__asan_get_current_fake_stack(), this, nullptr, nullptr))
            return true;
#endif
        constexpr uintptr_t near_bytes = 512;
        return reinterpret_cast<uintptr_t>(this) - stack_frame() + near_bytes < 2 * near_bytes;
    }

    uint64_t fiber_ = 0;
};

template <class Awaitable> decltype(auto) awaiter_of(Awaitable &&awaitable)
{
    if constexpr (requires { std::forward<Awaitable>(awaitable).operator co_await(); })
        return std::forward<Awaitable>(awaitable).operator co_await();
    else if constexpr (requires { operator co_await(std::forward<Awaitable>(awaitable)); })
        return operator co_await(std::forward<Awaitable>(awaitable));
    else
        return std::forward<Awaitable>(awaitable);
}

/** Like any temporary of a co_await, it lies in the coroutine's frame, and so does the awaitable.
 */
template <class Awaitable> class traced_awaiter
{
  public:
    traced_awaiter(Awaitable &&awaitable, const char *function)
        : awaiter_(awaiter_of(std::forward<Awaitable>(awaitable))), function_(function)
    {
    }

    bool await_ready()
    {
        return awaiter_.await_ready();
    }

    /* Once the awaiter has the handle, another thread may resume or destroy the coroutine. */
    template <class Promise> decltype(auto) await_suspend(std::coroutine_handle<Promise> handle)
    {
        fiber_ = pz_coroutine_suspend(reinterpret_cast<uintptr_t>(handle.address()),
                                      reinterpret_cast<uintptr_t>(this), function_);
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
        try {
            return awaiter_.await_suspend(handle);
        } catch (...) {
            resume();
            throw;
        }
#else
        return awaiter_.await_suspend(handle);
#endif
    }

    decltype(auto) await_resume()
    {
        resume();
        return awaiter_.await_resume();
    }

  private:
    void resume() noexcept
    {
        if (fiber_ != 0)
            pz_fiber_enter_nested(std::exchange(fiber_, 0), nullptr);
    }

    decltype(awaiter_of(std::declval<Awaitable>())) awaiter_;
    const char *function_;
    uint64_t fiber_ = 0;
};

} // namespace perfzone::detail

#undef PZ_GUARD_
#define PZ_GUARD_(zone, begin)                                                                     \
    const ::perfzone::detail::coroutine_scope zone##_pz_coroutine(PZ_COROUTINE_NAME_, #zone,       \
                                                                  __LINE__);                       \
    const pz_inline_scope zone(begin)

/* GCC lays a frame out in the order of its declarations, so there addresses tell all. */
#if defined(__GNUC__) && !defined(__clang__)
#define PZ_COROUTINE_NAME_ __func__
#define PZ_AWAITING_FUNCTION_ nullptr
#else
#define PZ_COROUTINE_NAME_ __builtin_FUNCTION()
#define PZ_AWAITING_FUNCTION_ __builtin_FUNCTION()
#endif

#endif

namespace perfzone
{

/** `co_await perfzone::traced(awaitable)`: the coroutine's open zones follow it to any thread. */
#ifndef PERFZONE_DISABLE
template <class Awaitable>
detail::traced_awaiter<Awaitable> traced(Awaitable &&awaitable,
                                         const char *function = PZ_AWAITING_FUNCTION_)
{
    return {std::forward<Awaitable>(awaitable), function};
}
#else
template <class Awaitable> Awaitable &&traced(Awaitable &&awaitable)
{
    return std::forward<Awaitable>(awaitable);
}
#endif

} // namespace perfzone

#endif

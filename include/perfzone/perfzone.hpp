/* SPDX-License-Identifier: MIT */
/*
 * perfzone for C++11 and later: zones and async spans as objects, recorded mutexes, a recorded
 * allocator, and from C++20 perfzone::traced for coroutines. The macros of perfzone.h work as they
 * are; PZ_ZONE ends when an exception passes. With -DPERFZONE_DISABLE the types stay, and record
 * nothing.
 */
#ifndef PERFZONE_PERFZONE_HPP
#define PERFZONE_PERFZONE_HPP

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>

#if __cplusplus >= 201703L || (defined(_MSVC_LANG) && _MSVC_LANG >= 201703L)
#define PZ_HAS_SHARED_MUTEX_ 1
#include <shared_mutex>
#endif

#include "perfzone.h"

#ifdef __cpp_impl_coroutine
#include "detail/coroutines.hpp"
#endif

namespace perfzone
{

/** A zone whose name is known only at run time, or that may end before its scope does. */
class zone
{
  public:
    explicit zone(const char *name) noexcept : open_(pz_zone_begin_named(name))
    {
    }
    explicit zone(const std::string &name) noexcept : zone(name.c_str())
    {
    }
    /** It may move between objects, but not between threads. */
    zone(zone &&other) noexcept : open_(other.open_)
    {
        other.open_ = 0;
    }
    zone &operator=(zone &&) = delete;
    ~zone()
    {
        end();
    }

    void end() noexcept
    {
        pz_zone_end(open_);
        open_ = 0;
    }

  private:
    pz_zone open_;
};

/** An async span that ends with the object, on whichever thread has it then. See PZ_ASYNC_SPAN. */
class async_span
{
  public:
    async_span() noexcept = default;
    async_span(pz_site &site, uint64_t id) noexcept : site_(&site), id_(id)
    {
        pz_async_begin(site_, id_);
    }
    /** For a site that lasts no longer than the call. */
    async_span(const pz_site &site, const char *name, uint64_t id)
        : copy_(new copied_site{site, name ? name : "(null)"}), site_(&copy_->site), id_(id)
    {
        site_->name = copy_->name.c_str();
        pz_async_begin(site_, id_);
    }
    async_span(async_span &&other) noexcept
    {
        *this = std::move(other);
    }
    async_span &operator=(async_span &&other) noexcept
    {
        if (this != &other) {
            end();
            std::swap(copy_, other.copy_);
            std::swap(site_, other.site_);
            id_ = other.id_;
        }
        return *this;
    }
    ~async_span()
    {
        end();
    }

    void end() noexcept
    {
        if (site_)
            pz_async_end(site_, id_);
        site_ = nullptr;
    }

  private:
    struct copied_site {
        pz_site site;
        std::string name;
    };

    std::unique_ptr<copied_site> copy_;
    pz_site *site_ = nullptr;
    uint64_t id_ = 0;
};

namespace detail
{

#ifndef PERFZONE_DISABLE
template <bool fixed, class Tag>
static async_span begin_span(Tag tag, const char *name, const char *file, long line, uint64_t id)
{
    pz_site passing = pz_site();
    pz_site *site = pz_inline_site(fixed ? pz_inline_kept_site(tag) : &passing, name, "", file, "",
                                   pz_inline_numbers(fixed, line, PZ_SITE_ASYNC, 0));
    return fixed ? async_span(*site, id) : async_span(*site, name, id);
}

template <class Pool> static pz_site *pool_site()
{
    return pz_inline_site(pz_inline_kept_site(static_cast<Pool *>(nullptr)), Pool::name(), "", "",
                          "", pz_inline_numbers(1, 0, PZ_SITE_POOL, 0));
}
#else
template <class Pool> static pz_site *pool_site()
{
    return nullptr;
}
#endif

} // namespace detail

/** `auto span = PZ_ASYNC_SPAN("request", id);` */
#ifndef PERFZONE_DISABLE
#define PZ_ASYNC_SPAN(name, id)                                                                    \
    ::perfzone::detail::begin_span<PZ_IS_CONSTANT_(name) != 0>([] {}, name, __FILE__, __LINE__,    \
                                                               PZ_ID_(id))
#else
#define PZ_ASYNC_SPAN(name, id)                                                                    \
    (PZ_MENTION_(pz_async_begin(PZ_SITE_(0, name), PZ_ID_(id))), ::perfzone::async_span())
#endif

/**
 * Whether the type is one pthread lock, at its own address, which `perfzone record --locks` sees
 * by itself. Specialise it for such a type of your own.
 */
template <class Mutex> struct is_pthread_lock : std::false_type {
};

#ifdef __linux__
template <> struct is_pthread_lock<std::mutex> : std::true_type {
};
template <> struct is_pthread_lock<std::recursive_mutex> : std::true_type {
};
#ifdef __GLIBCXX__
template <> struct is_pthread_lock<std::timed_mutex> : std::true_type {
};
template <> struct is_pthread_lock<std::recursive_timed_mutex> : std::true_type {
};
#ifdef PZ_HAS_SHARED_MUTEX_
template <> struct is_pthread_lock<std::shared_mutex> : std::true_type {
};
template <> struct is_pthread_lock<std::shared_timed_mutex> : std::true_type {
};
#endif
#endif
#endif

/**
 * A mutex whose waits and holds are recorded. It has whichever operations `Mutex` has, so it works
 * with std::lock_guard, std::unique_lock, std::shared_lock and std::condition_variable_any.
 */
template <class Mutex> class lockable
{
  public:
    lockable() = default;
    /** The name is copied. With none, a global takes its symbol's. */
    explicit lockable(const char *name)
    {
        pz_lock_name(&mutex_, name);
    }
    lockable(const lockable &) = delete;
    lockable &operator=(const lockable &) = delete;
    ~lockable()
    {
        pz_lock_destroyed(&mutex_);
    }

    void lock()
    {
        take(PZ_LOCK_EXCLUSIVE, [this] { return mutex_.lock(), true; });
    }
    bool try_lock()
    {
        return outcome(PZ_LOCK_EXCLUSIVE | PZ_LOCK_TRY, mutex_.try_lock());
    }
    template <class Duration> bool try_lock_for(const Duration &timeout)
    {
        return take(PZ_LOCK_EXCLUSIVE, [&] { return mutex_.try_lock_for(timeout); });
    }
    template <class TimePoint> bool try_lock_until(const TimePoint &deadline)
    {
        return take(PZ_LOCK_EXCLUSIVE, [&] { return mutex_.try_lock_until(deadline); });
    }
    void unlock()
    {
        releasing(PZ_LOCK_EXCLUSIVE);
        mutex_.unlock();
    }

    void lock_shared()
    {
        take_shared([this] { return mutex_.lock_shared(), true; });
    }
    bool try_lock_shared()
    {
        return outcome(PZ_LOCK_SHARED | PZ_LOCK_TRY, mutex_.try_lock_shared());
    }
    template <class Duration> bool try_lock_shared_for(const Duration &timeout)
    {
        return take_shared([&] { return mutex_.try_lock_shared_for(timeout); });
    }
    template <class TimePoint> bool try_lock_shared_until(const TimePoint &deadline)
    {
        return take_shared([&] { return mutex_.try_lock_shared_until(deadline); });
    }
    void unlock_shared()
    {
        releasing(PZ_LOCK_SHARED);
        mutex_.unlock_shared();
    }

  private:
    static bool reports() noexcept
    {
        return pz_is_recording() && !(is_pthread_lock<Mutex>::value && pz_locks_interposed());
    }

    bool outcome(unsigned mode, bool taken) noexcept
    {
        if (reports())
            (taken ? pz_lock_acquired : pz_lock_failed)(&mutex_, mode);
        return taken;
    }

    void releasing(unsigned mode) noexcept
    {
        if (reports())
            pz_lock_releasing(&mutex_, mode);
    }

    /* Trying first means that only a real wait is recorded as one. */
    template <class Block> bool after_try(unsigned mode, bool taken, Block &block)
    {
        if (!taken)
            pz_lock_waiting(&mutex_, mode);
        return outcome(mode, taken || block());
    }
    template <class Block> bool take(unsigned mode, Block block)
    {
        return reports() ? after_try(mode, mutex_.try_lock(), block) : block();
    }
    template <class Block> bool take_shared(Block block)
    {
        return reports() ? after_try(PZ_LOCK_SHARED, mutex_.try_lock_shared(), block) : block();
    }

    Mutex mutex_;
};

using mutex = lockable<std::mutex>;
using recursive_mutex = lockable<std::recursive_mutex>;
using timed_mutex = lockable<std::timed_mutex>;
#ifdef PZ_HAS_SHARED_MUTEX_
using shared_mutex = lockable<std::shared_mutex>;
#endif

/**
 * A standard allocator that records its memory in the pool that `Pool::name()` names:
 *
 *     struct meshes { static const char *name() { return "meshes"; } };
 *     std::vector<vertex, perfzone::allocator<vertex, meshes>> vertices;
 */
template <class T, class Pool> class allocator
{
  public:
    using value_type = T;

    allocator() noexcept = default;
    template <class U> allocator(const allocator<U, Pool> &) noexcept
    {
    }

    T *allocate(size_t count)
    {
        T *block = std::allocator<T>().allocate(count);
        pz_memory_alloc(detail::pool_site<Pool>(), reinterpret_cast<uintptr_t>(block),
                        count * sizeof(T));
        return block;
    }
    void deallocate(T *block, size_t count) noexcept
    {
        pz_memory_free(detail::pool_site<Pool>(), reinterpret_cast<uintptr_t>(block));
        std::allocator<T>().deallocate(block, count);
    }

    template <class U> bool operator==(const allocator<U, Pool> &) const noexcept
    {
        return true;
    }
    template <class U> bool operator!=(const allocator<U, Pool> &) const noexcept
    {
        return false;
    }
};

} // namespace perfzone

#endif

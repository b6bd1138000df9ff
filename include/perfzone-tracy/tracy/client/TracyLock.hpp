/* SPDX-License-Identifier: MIT */
/* Recorded mutexes, and the contexts with which a program marks a lock of its own by hand. */
#ifndef PERFZONE_TRACY_LOCK_HPP
#define PERFZONE_TRACY_LOCK_HPP

#include "TracyScoped.hpp"

#ifdef PZ_TRACY_ON_

#include <perfzone/perfzone.hpp>

namespace tracy
{
namespace detail
{

inline const char *lock_name(const SourceLocationData *location)
{
    return pz_tracy_either(location->name, location->function);
}

/* perfzone tries a lock before it waits. With no try_lock(), each lock() counts as a wait. */
template <class Mutex> struct never_free : Mutex {
    bool try_lock()
    {
        return false;
    }
};

template <class Mutex>
auto with_try(int) -> decltype(void(std::declval<Mutex &>().try_lock()),
                               static_cast<perfzone::lockable<Mutex> *>(nullptr));
template <class Mutex> perfzone::lockable<never_free<Mutex>> *with_try(...);

template <class Mutex>
using lockable = typename std::remove_pointer<decltype(with_try<Mutex>(0))>::type;

} // namespace detail

template <class Mutex> class Lockable : public detail::lockable<Mutex>
{
  public:
    explicit Lockable(const char *name) : detail::lockable<Mutex>(name)
    {
    }
    Lockable(const SourceLocationData *location) : Lockable(detail::lock_name(location))
    {
    }

    void Mark(const SourceLocationData *)
    {
    }
    void CustomName(const char *name, size_t bytes)
    {
        pz_tracy_lock_name(this, name, bytes); /* the mutex is the only member */
    }
};

template <class Mutex> class SharedLockable : public Lockable<Mutex>
{
  public:
    using Lockable<Mutex>::Lockable;
};

class LockableCtx
{
  public:
    LockableCtx(const SourceLocationData *location)
    {
        pz_lock_name(&lock_, detail::lock_name(location));
    }
    LockableCtx(const LockableCtx &) = delete;
    LockableCtx &operator=(const LockableCtx &) = delete;
    ~LockableCtx()
    {
        pz_lock_destroyed(&lock_);
    }

    /** True means that AfterLock() is to be called. */
    bool BeforeLock()
    {
        pz_tracy_lock_entering(&lock_, PZ_LOCK_EXCLUSIVE);
        return true;
    }
    void AfterLock()
    {
        pz_tracy_lock_entered(&lock_, PZ_LOCK_EXCLUSIVE, 1);
    }
    void AfterTryLock(bool taken)
    {
        pz_tracy_lock_entered(&lock_, PZ_LOCK_TRY, taken);
    }
    void AfterUnlock()
    {
        pz_tracy_lock_left(&lock_, PZ_LOCK_EXCLUSIVE);
    }
    void Mark(const SourceLocationData *)
    {
    }
    void CustomName(const char *name, size_t bytes)
    {
        pz_tracy_lock_name(&lock_, name, bytes);
    }

  protected:
    pz_tracy_lock lock_ = pz_tracy_lock();
};

class SharedLockableCtx : public LockableCtx
{
  public:
    using LockableCtx::LockableCtx;

    bool BeforeLockShared()
    {
        pz_tracy_lock_entering(&lock_, PZ_LOCK_SHARED);
        return true;
    }
    void AfterLockShared()
    {
        pz_tracy_lock_entered(&lock_, PZ_LOCK_SHARED, 1);
    }
    void AfterTryLockShared(bool taken)
    {
        pz_tracy_lock_entered(&lock_, PZ_LOCK_SHARED | PZ_LOCK_TRY, taken);
    }
    void AfterUnlockShared()
    {
        pz_tracy_lock_left(&lock_, PZ_LOCK_SHARED);
    }
};

} // namespace tracy

#endif

#endif

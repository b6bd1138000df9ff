/* SPDX-License-Identifier: MIT */
/*
 * Drop-in wrappers for pthread locks: put pz_ before the call, as in pz_pthread_mutex_lock(&m).
 * They take the same types and return the same results. Name a lock with pz_lock_name().
 */
#ifndef PERFZONE_PTHREAD_LOCKS_H
#define PERFZONE_PTHREAD_LOCKS_H

#include <errno.h>
#include <pthread.h>

#include "perfzone.h"

/* Strict ISO C hides read-write locks and timed locking. */
#if defined(_WIN32) || (defined(_POSIX_C_SOURCE) && _POSIX_C_SOURCE >= 200112L)
#define PZ_HAS_POSIX_LOCKS_ 1
#endif

PZ_INLINE_ int pz_pthread_reports_(void)
{
    return PZ_ACTIVE_() && !pz_locks_interposed();
}

/* A robust mutex whose owner died is acquired all the same. */
PZ_INLINE_ int pz_pthread_outcome_(const void *lock, unsigned mode, int result)
{
#ifdef EOWNERDEAD
    if (result == 0 || result == EOWNERDEAD)
#else
    if (result == 0)
#endif
        pz_lock_acquired(lock, mode);
    else
        pz_lock_failed(lock, mode);
    return result;
}

/* Trying first spares a free lock the timestamp of a wait. */
#define PZ_PTHREAD_LOCK_(lock, mode, attempt, block)                                               \
    int result;                                                                                    \
    if (!pz_pthread_reports_())                                                                    \
        return block;                                                                              \
    result = attempt(lock);                                                                        \
    if (result == EBUSY || result == EAGAIN) {                                                     \
        pz_lock_waiting(lock, mode);                                                               \
        result = block;                                                                            \
    }                                                                                              \
    return pz_pthread_outcome_(lock, mode, result)

#define PZ_PTHREAD_TRY_(lock, mode, attempt)                                                       \
    int result = attempt(lock);                                                                    \
    return pz_pthread_reports_() ? pz_pthread_outcome_(lock, (mode) | PZ_LOCK_TRY, result) : result

/* A clean-up handler cannot be pushed in a function that must be inlined. */
#ifdef __GNUC__
#define PZ_PTHREAD_WAITER_ static inline __attribute__((no_instrument_function, unused))
#else
#define PZ_PTHREAD_WAITER_ static __inline
#endif

PZ_PTHREAD_WAITER_ void pz_pthread_taken_back_(void *mutex)
{
    if (pz_pthread_reports_())
        pz_lock_acquired(mutex, PZ_LOCK_CONDITION);
}

/*
 * The mutex is let go for the wait, which is no contention and is not recorded as any. A thread
 * that is cancelled meanwhile takes it back too, before it cleans up.
 */
#define PZ_PTHREAD_WAIT_(mutex, wait)                                                              \
    int result;                                                                                    \
    if (pz_pthread_reports_())                                                                     \
        pz_lock_releasing(mutex, PZ_LOCK_CONDITION);                                               \
    pthread_cleanup_push(pz_pthread_taken_back_, mutex);                                           \
    result = wait;                                                                                 \
    pthread_cleanup_pop(result != EPERM);                                                          \
    return result

PZ_INLINE_ int pz_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    PZ_PTHREAD_LOCK_(mutex, PZ_LOCK_EXCLUSIVE, pthread_mutex_trylock, pthread_mutex_lock(mutex));
}

PZ_INLINE_ int pz_pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    PZ_PTHREAD_TRY_(mutex, PZ_LOCK_EXCLUSIVE, pthread_mutex_trylock);
}

PZ_INLINE_ int pz_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    if (pz_pthread_reports_())
        pz_lock_releasing(mutex, PZ_LOCK_EXCLUSIVE);
    return pthread_mutex_unlock(mutex);
}

PZ_INLINE_ int pz_pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    pz_lock_destroyed(mutex);
    return pthread_mutex_destroy(mutex);
}

PZ_PTHREAD_WAITER_ int pz_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    PZ_PTHREAD_WAIT_(mutex, pthread_cond_wait(condition, mutex));
}

PZ_PTHREAD_WAITER_ int pz_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                                 const struct timespec *until)
{
    PZ_PTHREAD_WAIT_(mutex, pthread_cond_timedwait(condition, mutex, until));
}

#ifdef PZ_HAS_POSIX_LOCKS_

PZ_INLINE_ int pz_pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *until)
{
    PZ_PTHREAD_LOCK_(mutex, PZ_LOCK_EXCLUSIVE, pthread_mutex_trylock,
                     pthread_mutex_timedlock(mutex, until));
}

PZ_INLINE_ int pz_pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    PZ_PTHREAD_LOCK_(lock, PZ_LOCK_SHARED, pthread_rwlock_tryrdlock, pthread_rwlock_rdlock(lock));
}

PZ_INLINE_ int pz_pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
    PZ_PTHREAD_LOCK_(lock, PZ_LOCK_EXCLUSIVE, pthread_rwlock_trywrlock,
                     pthread_rwlock_wrlock(lock));
}

PZ_INLINE_ int pz_pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, const struct timespec *until)
{
    PZ_PTHREAD_LOCK_(lock, PZ_LOCK_SHARED, pthread_rwlock_tryrdlock,
                     pthread_rwlock_timedrdlock(lock, until));
}

PZ_INLINE_ int pz_pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, const struct timespec *until)
{
    PZ_PTHREAD_LOCK_(lock, PZ_LOCK_EXCLUSIVE, pthread_rwlock_trywrlock,
                     pthread_rwlock_timedwrlock(lock, until));
}

PZ_INLINE_ int pz_pthread_rwlock_tryrdlock(pthread_rwlock_t *lock)
{
    PZ_PTHREAD_TRY_(lock, PZ_LOCK_SHARED, pthread_rwlock_tryrdlock);
}

PZ_INLINE_ int pz_pthread_rwlock_trywrlock(pthread_rwlock_t *lock)
{
    PZ_PTHREAD_TRY_(lock, PZ_LOCK_EXCLUSIVE, pthread_rwlock_trywrlock);
}

PZ_INLINE_ int pz_pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    if (pz_pthread_reports_())
        pz_lock_releasing(lock, PZ_LOCK_EXCLUSIVE);
    return pthread_rwlock_unlock(lock);
}

PZ_INLINE_ int pz_pthread_rwlock_destroy(pthread_rwlock_t *lock)
{
    pz_lock_destroyed(lock);
    return pthread_rwlock_destroy(lock);
}

#endif

#endif

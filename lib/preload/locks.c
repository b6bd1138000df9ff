/* SPDX-License-Identifier: MIT */
/*
 * pthread's and C11's locks. A lock is tried first, so that only a real wait is recorded as one.
 * A condition wait lets its mutex go and takes it back; the time between is no contention.
 */
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <threads.h>

#include "preload/preload.h"
#include "runtime/markup/lock_events.h"

/* NULL until the library's constructor has run, and for good if locks were not asked for. */
static const pz_runtime_calls *runtime;

__attribute__((constructor)) static void start_reporting(void)
{
    const pz_runtime_calls *found = pz_preload_start("locks");
    if (found)
        found->interpose_locks();
    runtime = found;
}

/* How each family says that a lock was taken, or is busy. A dead owner's mutex is taken too. */
#define PTHREAD_TOOK(result) ((result) == 0 || (result) == EOWNERDEAD)
#define PTHREAD_BUSY(result) ((result) == EBUSY)
#define C11_TOOK(result) ((result) == thrd_success)
#define C11_BUSY(result) ((result) == thrd_busy)

PZ_PRELOAD_INLINE void report_outcome(const volatile void *lock, unsigned mode, bool taken)
{
    if (runtime)
        (taken ? runtime->lock_acquired : runtime->lock_failed)((const void *)lock, mode);
}

PZ_PRELOAD_INLINE void report_release(const volatile void *lock, unsigned mode)
{
    if (runtime)
        runtime->lock_releasing((const void *)lock, mode);
}

/* We see every holder of a lock that no other process can take. A spin lock does not say. */
#ifdef __GLIBC__
#define GLIBC_MUTEX_IS_SHARED 128
#define IS_PRIVATE(lock)                                                                           \
    _Generic((lock), pthread_mutex_t *                                                             \
             : !(((pthread_mutex_t *)(lock))->__data.__kind & GLIBC_MUTEX_IS_SHARED),              \
               pthread_rwlock_t *                                                                  \
             : !((pthread_rwlock_t *)(lock))->__data.__shared, mtx_t *                             \
             : true, default                                                                       \
             : false)
#else
#define IS_PRIVATE(lock) false
#endif

/* A thread that is cancelled in a condition wait takes the mutex back before it cleans up. */
static void report_taken_back(void *lock)
{
    report_outcome(lock, PZ_LOCK_CONDITION, true);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these paste lists of parameters and arguments. */

#define BLOCKING(family, mode, attempt, name, parameters, arguments)                               \
    PZ_INTERPOSER(int, name, parameters)                                                           \
    {                                                                                              \
        __typeof__(&name) next = PZ_NEXT(name);                                                    \
        if (!runtime)                                                                              \
            return next arguments;                                                                 \
        int result = PZ_NEXT(attempt)(lock);                                                       \
        if (family##_BUSY(result))                                                                 \
            runtime->lock_waiting((const void *)lock,                                              \
                                  mode | (IS_PRIVATE(lock) ? PZ_LOCK_ALL_REPORTED : 0));           \
        if (!family##_TOOK(result))                                                                \
            result = next arguments;                                                               \
        report_outcome(lock, mode, family##_TOOK(result));                                         \
        return result;                                                                             \
    }

#define TRYING(family, mode, name, type)                                                           \
    PZ_INTERPOSER(int, name, (type * lock))                                                        \
    {                                                                                              \
        int result = PZ_NEXT(name)(lock);                                                          \
        report_outcome(lock, mode | PZ_LOCK_TRY, family##_TOOK(result));                           \
        return result;                                                                             \
    }

#define RELEASING(name, type)                                                                      \
    PZ_INTERPOSER(int, name, (type * lock))                                                        \
    {                                                                                              \
        report_release(lock, PZ_LOCK_EXCLUSIVE);                                                   \
        return PZ_NEXT(name)(lock);                                                                \
    }

#define DESTROYING(name, type)                                                                     \
    PZ_INTERPOSER(int, name, (type * lock))                                                        \
    {                                                                                              \
        int result = PZ_NEXT(name)(lock);                                                          \
        if (runtime && result == 0)                                                                \
            runtime->lock_destroyed((const void *)lock);                                           \
        return result;                                                                             \
    }

/* `refusal` is the result if the caller did not hold the mutex. */
#define CONDITION(refusal, name, parameters, arguments)                                            \
    PZ_INTERPOSER(int, name, parameters)                                                           \
    {                                                                                              \
        report_release(lock, PZ_LOCK_CONDITION);                                                   \
        int result;                                                                                \
        pthread_cleanup_push(report_taken_back, lock);                                             \
        result = PZ_NEXT(name) arguments;                                                          \
        pthread_cleanup_pop(result != refusal);                                                    \
        return result;                                                                             \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

typedef const struct timespec *deadline;

/* clang-format off */
BLOCKING(PTHREAD, PZ_LOCK_EXCLUSIVE, pthread_mutex_trylock,
         pthread_mutex_lock, (pthread_mutex_t *lock), (lock))
BLOCKING(PTHREAD, PZ_LOCK_EXCLUSIVE, pthread_mutex_trylock,
         pthread_mutex_timedlock, (pthread_mutex_t *lock, deadline until), (lock, until))
TRYING(PTHREAD, PZ_LOCK_EXCLUSIVE, pthread_mutex_trylock, pthread_mutex_t)
RELEASING(pthread_mutex_unlock, pthread_mutex_t)
DESTROYING(pthread_mutex_destroy, pthread_mutex_t)

BLOCKING(PTHREAD, PZ_LOCK_SHARED, pthread_rwlock_tryrdlock,
         pthread_rwlock_rdlock, (pthread_rwlock_t *lock), (lock))
BLOCKING(PTHREAD, PZ_LOCK_SHARED, pthread_rwlock_tryrdlock,
         pthread_rwlock_timedrdlock, (pthread_rwlock_t *lock, deadline until), (lock, until))
BLOCKING(PTHREAD, PZ_LOCK_EXCLUSIVE, pthread_rwlock_trywrlock,
         pthread_rwlock_wrlock, (pthread_rwlock_t *lock), (lock))
BLOCKING(PTHREAD, PZ_LOCK_EXCLUSIVE, pthread_rwlock_trywrlock,
         pthread_rwlock_timedwrlock, (pthread_rwlock_t *lock, deadline until), (lock, until))
TRYING(PTHREAD, PZ_LOCK_SHARED, pthread_rwlock_tryrdlock, pthread_rwlock_t)
TRYING(PTHREAD, PZ_LOCK_EXCLUSIVE, pthread_rwlock_trywrlock, pthread_rwlock_t)
RELEASING(pthread_rwlock_unlock, pthread_rwlock_t)
DESTROYING(pthread_rwlock_destroy, pthread_rwlock_t)

BLOCKING(PTHREAD, PZ_LOCK_EXCLUSIVE, pthread_spin_trylock,
         pthread_spin_lock, (pthread_spinlock_t *lock), (lock))
TRYING(PTHREAD, PZ_LOCK_EXCLUSIVE, pthread_spin_trylock, pthread_spinlock_t)
RELEASING(pthread_spin_unlock, pthread_spinlock_t)
DESTROYING(pthread_spin_destroy, pthread_spinlock_t)

CONDITION(EPERM, pthread_cond_wait,
          (pthread_cond_t *condition, pthread_mutex_t *lock), (condition, lock))
CONDITION(EPERM, pthread_cond_timedwait,
          (pthread_cond_t *condition, pthread_mutex_t *lock, deadline until),
          (condition, lock, until))

#ifdef __GLIBC__ /* musl has no forms that take a clock */
BLOCKING(PTHREAD, PZ_LOCK_EXCLUSIVE, pthread_mutex_trylock,
         pthread_mutex_clocklock, (pthread_mutex_t *lock, clockid_t clock, deadline until),
         (lock, clock, until))
BLOCKING(PTHREAD, PZ_LOCK_SHARED, pthread_rwlock_tryrdlock,
         pthread_rwlock_clockrdlock, (pthread_rwlock_t *lock, clockid_t clock, deadline until),
         (lock, clock, until))
BLOCKING(PTHREAD, PZ_LOCK_EXCLUSIVE, pthread_rwlock_trywrlock,
         pthread_rwlock_clockwrlock, (pthread_rwlock_t *lock, clockid_t clock, deadline until),
         (lock, clock, until))
CONDITION(EPERM, pthread_cond_clockwait,
          (pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock, deadline until),
          (condition, lock, clock, until))
#endif

BLOCKING(C11, PZ_LOCK_EXCLUSIVE, mtx_trylock, mtx_lock, (mtx_t *lock), (lock))
BLOCKING(C11, PZ_LOCK_EXCLUSIVE, mtx_trylock,
         mtx_timedlock, (mtx_t *lock, deadline until), (lock, until))
TRYING(C11, PZ_LOCK_EXCLUSIVE, mtx_trylock, mtx_t)
RELEASING(mtx_unlock, mtx_t)
CONDITION(thrd_error, cnd_wait, (cnd_t *condition, mtx_t *lock), (condition, lock))
CONDITION(thrd_error, cnd_timedwait,
          (cnd_t *condition, mtx_t *lock, deadline until), (condition, lock, until))
/* clang-format on */

PZ_INTERPOSER(void, mtx_destroy, (mtx_t * lock))
{
    if (runtime)
        runtime->lock_destroyed(lock);
    PZ_NEXT(mtx_destroy)(lock);
}

/* SPDX-License-Identifier: MIT */
/* Coroutines that hop between two threads, or with -DWITH_BOOST, Boost.Context's fibers that do. */
#include <atomic>
#include <deque>
#include <functional>
#include <perfzone/perfzone.hpp>
#include <thread>

#ifdef WITH_BOOST
#include <boost/context/fiber.hpp>
#endif

namespace
{

constexpr int jobs = 2000;

std::mutex mutex;
std::deque<std::function<void()>> queue;
std::atomic<int> unfinished{jobs};

void post(std::function<void()> work)
{
    std::lock_guard<std::mutex> held(mutex);
    queue.push_back(std::move(work));
}

void work()
{
    PZ_ZONE("work");
    while (unfinished > 0) {
        std::unique_lock<std::mutex> held(mutex);
        std::function<void()> next = [] { std::this_thread::yield(); };
        if (!queue.empty()) {
            next = std::move(queue.front());
            queue.pop_front();
        }
        held.unlock();
        next();
    }
}

#ifdef WITH_BOOST

namespace context = boost::context;

void resume(context::fiber *fiber)
{
    pz_fiber_enter(PZ_ID_(fiber), "job");
    *fiber = std::move(*fiber).resume();
    pz_fiber_leave();
    if (*fiber)
        return post([fiber] { resume(fiber); });
    pz_fiber_destroyed(PZ_ID_(fiber));
    delete fiber;
    unfinished--;
}

void start(int n)
{
    resume(new context::fiber([n](context::fiber &&caller) {
        PZ_ZONEF("job", "n=%d", n);
        for (int i = 0; i < 2; i++) {
            PZ_ZONEF("step", "n=%d", n);
            caller = std::move(caller).resume();
        }
        PZ_VALUES("done=%d", 1);
        return std::move(caller);
    }));
}

void start_all()
{
    for (int n = 0; n < jobs; n++)
        start(n);
}

#else

struct task {
    struct promise_type {
        task get_return_object()
        {
            return {};
        }
        std::suspend_never initial_suspend()
        {
            return {};
        }
        std::suspend_never final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            std::terminate();
        }
    };
};

struct hop {
    int value;
    bool await_ready()
    {
        return false;
    }
    void await_suspend(std::coroutine_handle<> handle)
    {
        post([handle] { handle.resume(); });
    }
    int await_resume()
    {
        return value;
    }
};

struct convertible {
    hop operator co_await() const
    {
        return {1};
    }
};

task job(int n)
{
    if (n % 2)
        co_await perfzone::traced(hop{0}); /* with no zone of its own open yet */
    {
        PZ_ZONEF("job", "n=%d", n);
        int done = 0;
        for (int i = 0; i < 2; i++) {
            PZ_ZONEF("step", "n=%d", n);
            co_await perfzone::traced(std::suspend_never());
            done = co_await perfzone::traced(convertible());
        }
        PZ_VALUES("done=%d", done);
    }
    unfinished--;
}

/* The jobs start inside this coroutine's zone, and must not take it along. */
task start_all()
{
    PZ_ZONE("starter");
    for (int n = 0; n < jobs; n++)
        job(n);
    co_return;
}

#endif

} // namespace

int main()
{
    {
        PZ_ZONE("main");
        start_all();
    }
    std::thread other(work);
    work();
    other.join();
}

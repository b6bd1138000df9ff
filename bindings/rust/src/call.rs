// SPDX-License-Identifier: MIT
//! Zones that are put aside and taken up again, on any thread: those of futures and of spans.
//!
//! Such a call lives on a fiber. One that begins while another runs shares that one's fiber, and
//! is its child. A fiber runs only while its innermost call is entered. So when a parent has
//! several children under way, as with `join!`, the rest get fibers of their own, and no call is
//! charged for its sibling's work.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::sys;

const NAME_BYTES: usize = 128; // more than the library keeps, so that it marks the cut

#[derive(Debug, Default)]
struct FiberState {
    is_running: bool,
    /// The zones of its calls, outermost first.
    open: Vec<u64>,
}

#[derive(Debug)]
struct Fiber {
    name: &'static str,
    state: Mutex<FiberState>,
}

impl Fiber {
    fn id(&self) -> u64 {
        self as *const Self as u64
    }

    fn state(&self) -> MutexGuard<'_, FiberState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        // SAFETY: the library takes any id.
        unsafe { sys::pz_fiber_destroyed(self.id()) }
    }
}

#[derive(Default)]
struct Thread {
    /// Innermost last.
    entered: Vec<(Arc<Fiber>, u64)>,
    running: Option<Arc<Fiber>>,
}

impl Thread {
    fn with<R>(action: impl FnOnce(&mut Thread) -> Option<R>) -> Option<R> {
        thread_local! {
            static THREAD: RefCell<Thread> = RefCell::default();
        }
        let result = THREAD.try_with(|thread| action(&mut *thread.try_borrow_mut().ok()?));
        result.ok().flatten()
    }

    fn leave(&mut self) {
        if let Some(fiber) = self.running.take() {
            // SAFETY: it has no preconditions.
            unsafe { sys::pz_fiber_leave() };
            fiber.state().is_running = false;
        }
    }

    /// False if another thread is running it.
    fn run(&mut self, fiber: &Arc<Fiber>) -> bool {
        if matches!(&self.running, Some(running) if Arc::ptr_eq(running, fiber)) {
            return true;
        }
        self.leave();
        if std::mem::replace(&mut fiber.state().is_running, true) {
            return false;
        }
        let mut name = [0; NAME_BYTES + 1];
        let bytes = fiber.name.len().min(NAME_BYTES);
        name[..bytes].copy_from_slice(&fiber.name.as_bytes()[..bytes]);
        // SAFETY: the name ends in NUL.
        unsafe { sys::pz_fiber_enter_nested(fiber.id(), name.as_ptr().cast()) };
        self.running = Some(fiber.clone());
        true
    }

    /// Run the fiber of the call that was entered last, if that call is its innermost; else none.
    fn settle(&mut self) {
        let Some((fiber, zone)) = self.entered.last().cloned() else {
            return self.leave();
        };
        // Until this thread has the fiber, another may begin a call on it.
        let is_innermost = || fiber.state().open.last() == Some(&zone);
        if !(is_innermost() && self.run(&fiber) && is_innermost()) {
            self.leave();
        }
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.leave();
    }
}

/// An open zone on a fiber. It ends when this is dropped.
#[derive(Debug)]
pub(crate) struct Call {
    fiber: Arc<Fiber>,
    zone: u64,
}

impl Call {
    /// Begin a call and enter it. `begin` gives its zone, and `may_nest_in` judges the zone of the
    /// running call as a parent. A new fiber gets `name`.
    pub(crate) fn begin(
        name: &'static str,
        may_nest_in: impl FnOnce(u64) -> bool,
        begin: impl FnOnce() -> u64,
    ) -> Option<Self> {
        Thread::with(|thread| {
            let fiber = match thread.entered.last() {
                Some((fiber, outer)) if thread.running.is_some() && may_nest_in(*outer) => {
                    fiber.clone()
                }
                _ => Arc::new(Fiber {
                    name,
                    state: Mutex::default(),
                }),
            };
            thread.run(&fiber);
            let zone = begin();
            if zone == 0 {
                thread.settle();
                return None;
            }
            fiber.state().open.push(zone);
            thread.entered.push((fiber.clone(), zone));
            Some(Self { fiber, zone })
        })
    }

    #[cfg(feature = "tracing")]
    pub(crate) fn zone(&self) -> u64 {
        self.zone
    }

    pub(crate) fn enter(&self) {
        Thread::with(|thread| {
            thread.entered.push((self.fiber.clone(), self.zone));
            thread.settle();
            Some(())
        });
    }

    fn take_entry(&self, thread: &mut Thread) {
        let is_own = |(fiber, zone): &(Arc<Fiber>, u64)| {
            *zone == self.zone && Arc::ptr_eq(fiber, &self.fiber)
        };
        if let Some(index) = thread.entered.iter().rposition(is_own) {
            thread.entered.remove(index);
        }
    }

    pub(crate) fn exit(&self) {
        Thread::with(|thread| {
            self.take_entry(thread);
            thread.settle();
            Some(())
        });
    }

    /// Run `action` on the call's zone, in its fiber; or not at all, if another thread has that.
    pub(crate) fn visit(&self, action: impl FnOnce(u64)) {
        Thread::with(|thread| {
            if thread.run(&self.fiber) {
                action(self.zone);
            }
            thread.settle();
            Some(())
        });
    }
}

impl Drop for Call {
    /// A zone that cannot be ended here is marked incomplete later, by its parent's end or its
    /// fiber's.
    fn drop(&mut self) {
        Thread::with(|thread| {
            self.take_entry(thread);
            if thread.run(&self.fiber) {
                // SAFETY: the library takes any token.
                unsafe { sys::pz_zone_end(self.zone) };
                let open = &mut self.fiber.state().open;
                if let Some(depth) = open.iter().rposition(|zone| *zone == self.zone) {
                    open.truncate(depth);
                }
            }
            thread.settle();
            Some(())
        });
    }
}

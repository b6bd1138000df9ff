// SPDX-License-Identifier: MIT
//! Writes the usual events with no call, as perfzone/detail/inline.h and values.h do for C. Those
//! say how it works. Each function may decline, having changed nothing; the library then takes over.

pub use chosen::*;

#[cfg(not(all(target_arch = "x86_64", not(feature = "disable"))))]
mod chosen {
    use crate::{sys, Datum};

    /// Whether markup should evaluate its arguments.
    #[inline(always)]
    pub fn is_active() -> bool {
        crate::is_recording()
    }

    #[inline(always)]
    pub(crate) unsafe fn try_begin(_: *mut sys::Site, _: &[Datum]) -> Option<u64> {
        None
    }

    #[inline(always)]
    pub(crate) fn try_end(_: u64) -> bool {
        false
    }
}

#[cfg(all(target_arch = "x86_64", not(feature = "disable")))]
mod chosen {
    use std::arch::asm;
    use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
    use std::sync::atomic::{compiler_fence, AtomicPtr, AtomicU32, AtomicU64};

    use crate::{sys, Datum};

    const ZONE_STEP: u64 = (1 << 35) + 1;
    const INLINE_DEPTH: usize = 48;
    const BUSY: u64 = u64::MAX;
    const TAG_BEGIN_VALUES: u32 = 0x8001_0000;
    const WORD_BYTES: usize = 8;
    const VALUES_OFFSET: usize = 12;
    const STRING_MAX_BYTES: usize = 1024;

    #[repr(C)]
    struct Window {
        cursor: AtomicPtr<u8>,
        limit: AtomicPtr<u8>,
        ticks_high: AtomicU32,
    }

    #[repr(C)]
    struct Writer {
        top: AtomicU64,
        window: AtomicPtr<Window>,
        open: [AtomicU64; INLINE_DEPTH],
    }

    extern "C" {
        static pz_gate: AtomicU32;
    }

    #[inline(always)]
    fn gate() -> u32 {
        // SAFETY: the library only ever changes it atomically.
        unsafe { pz_gate.load(Relaxed) }
    }

    /// Whether markup should evaluate its arguments.
    #[inline(always)]
    pub fn is_active() -> bool {
        gate() != 0
    }

    #[inline(always)]
    fn writer() -> &'static Writer {
        let writer: *const Writer;
        // SAFETY: every thread has a writer, and writers are never freed. Stable Rust has no other
        // way to read a thread-local variable of C's.
        unsafe {
            asm!("mov {0}, qword ptr [rip + pz_this_writer@gottpoff]",
                 "mov {0}, qword ptr fs:[{0}]",
                 out(reg) writer, options(nostack, preserves_flags, readonly));
            &*writer
        }
    }

    #[inline(always)]
    fn depth(top: u64) -> usize {
        usize::from(top.wrapping_sub(1) as u16)
    }

    /// Write an event of `bytes`, whose data comes from `fill`, and leave the writer busy.
    #[inline(always)]
    fn put(writer: &Writer, top: u64, tag: u32, bytes: usize, fill: impl FnOnce(*mut u8)) -> bool {
        writer.top.store(BUSY, Relaxed);
        compiler_fence(SeqCst);
        // SAFETY: while the writer is busy its window stays, and from cursor to limit is its own.
        unsafe {
            let window = &*writer.window.load(Relaxed);
            let at = window.cursor.load(Relaxed);
            let last = at.wrapping_add((bytes - 1) / WORD_BYTES * WORD_BYTES);
            if last < window.limit.load(Relaxed) {
                let (low, high): (u32, u32);
                fill(at);
                asm!("rdtsc", out("eax") low, out("edx") high, options(nostack, preserves_flags));
                if high == window.ticks_high.load(Relaxed) {
                    at.cast::<[u32; 2]>().write([low, tag]);
                    window.cursor.store(last.add(WORD_BYTES), Release);
                    return true;
                }
            }
        }
        unlikely();
        writer.top.store(top, Release);
        false
    }

    #[cold]
    fn unlikely() {}

    /// Short text takes two moves that may overlap, which is cheaper than a call.
    #[inline(always)]
    unsafe fn copy(text: &[u8], to: *mut u8) {
        #[inline(always)]
        unsafe fn ends<const BYTES: usize>(text: &[u8], to: *mut u8) {
            let rest = text.len() - BYTES;
            to.copy_from_nonoverlapping(text.as_ptr(), BYTES);
            to.add(rest)
                .copy_from_nonoverlapping(text.as_ptr().add(rest), BYTES);
        }
        match text.len() {
            4..=8 => ends::<4>(text, to),
            9..=16 => ends::<8>(text, to),
            bytes => to.copy_from_nonoverlapping(text.as_ptr(), bytes),
        }
    }

    #[inline(always)]
    unsafe fn put_values(
        writer: &Writer,
        top: u64,
        site: *mut sys::Site,
        values: &[Datum],
    ) -> bool {
        let mut text_bytes = 0_usize;
        for value in values {
            if let Datum::Text(text) = value {
                text_bytes = text_bytes.saturating_add(text.len());
            }
        }
        if text_bytes > STRING_MAX_BYTES {
            return false;
        }

        let text_offset = VALUES_OFFSET + values.len() * WORD_BYTES;
        let bytes = text_offset + text_bytes;
        let tag = TAG_BEGIN_VALUES + (bytes - WORD_BYTES) as u32;
        put(writer, top, tag, bytes, |event| {
            let number = (*site).number.load(Relaxed);
            event.add(WORD_BYTES).cast::<u32>().write(number);
            let words = event.add(VALUES_OFFSET).cast::<u64>();
            let mut end = event.add(text_offset);
            for (index, value) in values.iter().enumerate() {
                words.add(index).write_unaligned(value.word());
                if let Datum::Text(text) = value {
                    copy(text, end);
                    end = end.add(text.len());
                }
            }
        })
    }

    /// `site` must be the library's, for values of these types.
    #[inline(always)]
    pub(crate) unsafe fn try_begin(site: *mut sys::Site, values: &[Datum]) -> Option<u64> {
        let id = (*site).inline_id.load(Acquire);
        let writer = writer();
        let top = writer.top.load(Relaxed);
        let entry = writer.open.get(depth(top))?;
        let is_written = id > gate().wrapping_sub(1)
            && match values {
                [] => put(writer, top, id, WORD_BYTES, |_| ()),
                _ => put_values(writer, top, site, values),
            };
        is_written.then(|| {
            let zone = top.wrapping_add(ZONE_STEP);
            entry.store(zone, Relaxed);
            writer.top.store(zone, Release);
            zone
        })
    }

    #[inline(always)]
    pub(crate) fn try_end(zone: u64) -> bool {
        let writer = writer();
        let top = writer.top.load(Relaxed);
        let innermost = writer.open.get(depth(top.wrapping_sub(1)));
        let is_written = innermost.is_some_and(|entry| entry.load(Relaxed) == zone)
            && put(writer, top, 0, WORD_BYTES, |_| ());
        if is_written {
            writer.top.store(top - 1, Release);
        }
        is_written
    }
}

// SPDX-License-Identifier: MIT
//! The C interface of perfzone.h and dynamic.h. With the feature `disable`, calls do nothing.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::AtomicU32;

pub const ARGUMENTS_MAX: usize = 16;
pub const INNERMOST_ZONE: u64 = u64::MAX;

#[derive(Clone, Copy, Hash, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    Zone = 0,
    Plot = 1,
    Message = 2,
    Frame = 3,
    Values = 6,
}

#[repr(C)]
pub struct Site {
    texts: [*const c_char; 4],
    line_kind_flags: [u32; 3],
    pub inline_id: AtomicU32,
    id: u32,
    pub number: AtomicU32,
}

/// A `pz_string`, or a `pz_datum`: a number takes the place of the text's address.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Datum {
    pub word: u64,
    pub string: Text,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Text {
    text: *const u8,
    bytes: usize,
}

impl Text {
    #[inline(always)]
    pub fn of(text: &[u8]) -> Self {
        Self {
            text: text.as_ptr(),
            bytes: text.len(),
        }
    }
}

#[repr(C)]
pub struct ArgumentSpec {
    pub name: Text,
    pub type_code: u32,
}

#[repr(C)]
pub struct SiteSpec {
    pub struct_bytes: u32,
    pub kind: Kind,
    pub flags: u32,
    pub line: u32,
    pub name: Text,
    pub function: Text,
    pub file: Text,
    pub group: Text,
    pub arguments: *const ArgumentSpec,
    pub argument_count: usize,
}

#[repr(C)]
pub struct Options {
    pub struct_bytes: u32,
    pub flags: u32,
    pub app: *const c_char,
    pub build: *const c_char,
    pub output: *const c_char,
    pub buffer: *mut c_void,
    pub buffer_bytes: usize,
    pub token: *const c_char,
    pub counters: *const c_char,
    pub counter_zones: *const c_char,
    pub counter_every: u32,
    pub overflow: u32,
}

macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(; $rest:tt)?) $(-> $result:ty)?;)*) => {
        #[cfg(not(feature = "disable"))]
        extern "C" {
            $(pub fn $name($($parameter: $type),* $(, $rest)?) $(-> $result)?;)*
        }
        $(
            #[cfg(feature = "disable")]
            #[inline(always)]
            #[allow(dead_code)]
            pub unsafe fn $name($(_: $type),*) $(-> $result)? {
                $(std::mem::zeroed::<$result>())?
            }
        )*
    };
}

functions! {
    fn pz_start(options: *const Options) -> c_int;
    fn pz_stop() -> c_int;
    fn pz_flush(timeout_ms: u32) -> c_int;
    fn pz_snapshot(path: *const c_char) -> c_int;
    fn pz_pause();
    fn pz_resume();
    fn pz_is_recording() -> c_int;
    fn pz_last_error(text: *mut c_char, text_bytes: usize) -> *mut c_char;
    fn pz_status_text(status: c_int) -> *const c_char;
    fn pz_thread_name(format: *const c_char; ...);
    fn pz_thread_group(group: *const c_char);
    fn pz_fiber_enter_nested(id: u64, name: *const c_char);
    fn pz_fiber_leave();
    fn pz_fiber_destroyed(id: u64);
    fn pz_site_make(spec: *const SiteSpec) -> *mut Site;
    fn pz_zone_begin(site: *mut Site) -> u64;
    fn pz_zone_begin_with(site: *mut Site, values: *const Datum) -> u64;
    fn pz_zone_end(zone: u64);
    fn pz_zone_add(zone: u64, site: *mut Site, values: *const Datum);
    fn pz_message_with(site: *mut Site, values: *const Datum);
    fn pz_plot(site: *mut Site, value: f64);
    fn pz_frame_mark(site: *mut Site);
    fn pz_frame_begin(site: *mut Site);
    fn pz_frame_end(site: *mut Site);
    fn pz_frame_budget(site: *mut Site, budget_ns: u64);
    fn pz_flow_out(id: u64);
    fn pz_flow_in(id: u64);
}

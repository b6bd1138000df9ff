// SPDX-License-Identifier: MIT
//! Markup other than zones: plots, messages, frames, flows and threads' names.

use std::ffi::CString;
use std::fmt;
use std::time::Duration;

use crate::inline::is_active;
use crate::site::Place;
use crate::sys::{self, Kind};
use crate::{Datum, Value, IS_ENABLED};

/// Add a point to a plot.
#[inline]
pub fn plot(place: &'static Place, value: f64) {
    // SAFETY: the site is the library's, and of the kind that the call takes. So are those below.
    unsafe { sys::pz_plot(place.site(Kind::Plot, &[]), value) }
}

/// Record a message.
pub fn message(place: &'static Place, text: fmt::Arguments<'_>) {
    let text = text.to_string();
    let datum = text.datum();
    unsafe { sys::pz_message_with(place.site(Kind::Message, &[datum]), &datum.for_c()) }
}

macro_rules! frame_calls {
    ($($name:ident => $call:ident($($time:ident)?)),*) => {$(
        /// Frames are counted while nothing records too.
        #[inline]
        pub fn $name(place: &'static Place $(, $time: Duration)?) {
            if IS_ENABLED {
                let site = place.site(Kind::Frame, &[]);
                unsafe { sys::$call(site $(, Datum::word($time.datum()))?) }
            }
        }
    )*};
}

frame_calls!(
    frame => pz_frame_mark(),
    frame_begin => pz_frame_begin(),
    frame_end => pz_frame_end(),
    frame_budget => pz_frame_budget(budget)
);

/// The innermost zone is about to hand the work `id` to another, on any thread.
#[inline]
pub fn flow_out(id: u64) {
    if is_active() {
        // SAFETY: it takes any id.
        unsafe { sys::pz_flow_out(id) }
    }
}

/// The innermost zone has taken the work `id`.
#[inline]
pub fn flow_in(id: u64) {
    if is_active() {
        // SAFETY: it takes any id.
        unsafe { sys::pz_flow_in(id) }
    }
}

fn c_name(name: &str) -> CString {
    CString::new(name.replace('\0', " ")).unwrap_or_default()
}

/// Name the calling thread, in up to 63 bytes. Otherwise it has the system's name for it, which is
/// the first 15 bytes of the one from [`std::thread::Builder::name`].
pub fn set_thread_name(name: &str) {
    let format = c_name(&name.replace('%', "%%"));
    // SAFETY: the format ends in NUL, and has no conversions.
    unsafe { sys::pz_thread_name(format.as_ptr()) }
}

/// Put the calling thread in a group of the timeline.
pub fn set_thread_group(group: &str) {
    let group = c_name(group);
    // SAFETY: it ends in NUL.
    unsafe { sys::pz_thread_group(group.as_ptr()) }
}

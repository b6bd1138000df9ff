// SPDX-License-Identifier: MIT
//! A zone on the calling thread.

use std::marker::PhantomData;

use crate::site::{with_c_values, Place};
use crate::sys::{self, Kind};
use crate::{inline, Datum, IS_ENABLED};

/// One call of a zone, from [`zone!`](crate::zone!). It ends when this is dropped.
///
/// A zone belongs to its thread, so this cannot be sent to another:
///
/// ```compile_fail,E0277
/// let zone = perfzone::zone!("moved");
/// std::thread::spawn(move || drop(zone));
/// ```
///
/// For a zone across `.await`, see [`FutureExt::in_zone`](crate::FutureExt::in_zone).
#[derive(Debug)]
#[must_use = "the zone ends when this is dropped; keep it with `let _zone = ...`"]
pub struct Zone {
    token: u64,
    on_its_thread: PhantomData<*const ()>,
}

impl Drop for Zone {
    #[inline(always)]
    fn drop(&mut self) {
        if IS_ENABLED && self.token != 0 && !inline::try_end(self.token) {
            end_in_library(self.token);
        }
    }
}

#[cold]
fn end_in_library(token: u64) {
    // SAFETY: the library takes any token.
    unsafe { sys::pz_zone_end(token) }
}

#[inline(always)]
fn zone(token: u64) -> Zone {
    Zone {
        token,
        on_its_thread: PhantomData,
    }
}

/// A call that is not being recorded.
#[inline(always)]
pub fn unrecorded() -> Zone {
    zone(0)
}

/// Begin a call.
#[inline(always)]
pub fn begin<const N: usize>(place: &'static Place, values: [Datum; N]) -> Zone {
    if let Some(site) = place.usual_site(&values) {
        // SAFETY: the site was made for values of these types.
        if let Some(token) = unsafe { inline::try_begin(site, &values) } {
            return zone(token);
        }
    }
    // A copy made one by one lets the usual case keep its values in registers.
    let copy: [Datum; N] = std::array::from_fn(|index| values[index]);
    zone(begin_in_library(place, &copy))
}

#[cold]
fn begin_in_library(place: &'static Place, values: &[Datum]) -> u64 {
    // SAFETY: the site is made for values of these types.
    unsafe { begin_at(place.site(Kind::Zone, values), values) }
}

/// `site` must have been made for values of these types.
pub(crate) unsafe fn begin_at(site: *mut sys::Site, values: &[Datum]) -> u64 {
    match values {
        [] => sys::pz_zone_begin(site),
        _ => with_c_values(values, |data| sys::pz_zone_begin_with(site, data)),
    }
}

#[inline]
pub(crate) fn add<const N: usize>(token: u64, place: &'static Place, values: [Datum; N]) {
    let site = place.site(Kind::Values, &values);
    // SAFETY: the site is made for values of these types.
    unsafe { sys::pz_zone_add(token, site, values.map(Datum::for_c).as_ptr()) }
}

/// Add arguments to `zone`.
#[inline]
pub fn add_to<const N: usize>(zone: &Zone, place: &'static Place, values: [Datum; N]) {
    add(zone.token, place, values);
}

/// Add arguments to the innermost open zone.
#[inline]
pub fn add_to_innermost<const N: usize>(place: &'static Place, values: [Datum; N]) {
    add(sys::INNERMOST_ZONE, place, values);
}

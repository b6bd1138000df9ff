// SPDX-License-Identifier: MIT
//! Zones around futures.

use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::call::Call;
use crate::site::Place;
use crate::sys::Kind;
use crate::value::{Datum, OwnedDatum};
use crate::{zone, IS_ENABLED};

/// A zone and its arguments, from [`async_zone!`](crate::async_zone!), that has not begun.
#[derive(Default)]
#[must_use = "it does nothing until it is given to `in_zone`"]
pub struct AsyncZone(Option<(&'static Place, Vec<OwnedDatum>)>);

/// Keep a zone's arguments until it begins.
pub fn async_zone<const N: usize>(place: &'static Place, values: [Datum; N]) -> AsyncZone {
    AsyncZone(Some((place, values.map(OwnedDatum::from).into())))
}

impl AsyncZone {
    fn begin(&mut self) -> Option<Call> {
        let (place, values) = self.0.take()?;
        let values: Vec<_> = values.iter().map(OwnedDatum::datum).collect();
        let site = place.site(Kind::Zone, &values);
        // SAFETY: the site is made for values of these types.
        let begin = || unsafe { zone::begin_at(site, &values) };
        Call::begin(place.name(), |_| true, begin)
    }
}

/// Adds [`in_zone`](Self::in_zone) to every future.
pub trait FutureExt: Future + Sized {
    /// Make the future one call of `zone`, from its first poll until it is ready or dropped. The
    /// call follows it from thread to thread, and the time between polls is kept apart.
    ///
    /// ```
    /// use perfzone::{async_zone, FutureExt};
    ///
    /// # async fn fetch(_: &str) {}
    /// async fn handle(url: &str) {
    ///     fetch(url).in_zone(async_zone!("fetch", url)).await;
    /// }
    /// ```
    fn in_zone(self, zone: AsyncZone) -> InZone<Self> {
        InZone {
            future: Some(self),
            zone,
            call: None,
        }
    }
}

impl<F: Future> FutureExt for F {}

/// A future in a zone, from [`FutureExt::in_zone`].
#[must_use = "futures do nothing unless they are awaited or polled"]
pub struct InZone<F> {
    /// Pinned. It is an option so that it can be dropped while the call is entered.
    future: Option<F>,
    zone: AsyncZone,
    call: Option<Call>,
}

/// Ends an entered call, unless it is forgotten. A panic then ends the call too.
struct Ending<'a>(&'a mut Option<Call>);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        *self.0 = None;
    }
}

impl<F: Future> Future for InZone<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: the future is never moved, and is dropped where it lies.
        let this = unsafe { self.get_unchecked_mut() };
        let future = this.future.as_mut().expect("it is there until the drop");
        let future = unsafe { Pin::new_unchecked(future) };
        if !IS_ENABLED {
            return future.poll(context);
        }

        match &this.call {
            Some(call) => call.enter(),
            None => this.call = this.zone.begin(),
        }
        let ending = Ending(&mut this.call);
        let result = future.poll(context);
        if let (Poll::Pending, Some(call)) = (&result, &ending.0) {
            call.exit();
            std::mem::forget(ending);
        }
        result
    }
}

impl<F> Drop for InZone<F> {
    fn drop(&mut self) {
        let Some(call) = self.call.as_ref().filter(|_| IS_ENABLED) else {
            return;
        };
        // Zones that the future holds must end inside this one.
        call.enter();
        self.future = None;
        let place = crate::__place!(Some(""), "cancelled");
        call.visit(|token| zone::add(token, place, [Datum::Text(b"true")]));
        self.call = None;
    }
}

// SPDX-License-Identifier: MIT
//! What Rust's markup costs the thread that runs it, in turn with the same markup in C.

use std::ffi::{c_char, c_int};
use std::future::{poll_fn, Future};
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use perfzone::{async_zone, zone, FutureExt};

const BATCH_SIZE: i32 = 10_000;

type Batch = unsafe extern "C" fn();

#[link(name = "bench_c_zones", kind = "static")]
extern "C" {
    fn measure(name: *const c_char, batch: Batch, baseline: Option<Batch>, threads: c_int);
    fn c_empty_zones();
    fn c_zones_with_an_integer();
    fn c_zones_with_values();
}

extern "C" fn empty_zones() {
    for _ in 0..BATCH_SIZE {
        let _zone = zone!("empty");
    }
}

extern "C" fn zones_with_an_integer() {
    for i in 0..BATCH_SIZE {
        let _zone = zone!("integer", i);
    }
}

extern "C" fn zones_with_values() {
    let (x, s) = black_box((0.25, "widget"));
    for i in 0..BATCH_SIZE {
        let _zone = zone!("values", i, x, s);
    }
}

extern "C" fn polls() {
    let endless = poll_fn(|_| Poll::<()>::Pending);
    let mut future = pin!(endless.in_zone(async_zone!("task")));
    let mut context = Context::from_waker(Waker::noop());
    for _ in 0..BATCH_SIZE {
        let _ = future.as_mut().poll(&mut context);
    }
}

fn main() {
    let pairs: [(_, _, Batch, Batch); 3] = [
        (c"empty", c"empty_more", c_empty_zones, empty_zones),
        (
            c"integer",
            c"integer_more",
            c_zones_with_an_integer,
            zones_with_an_integer,
        ),
        (
            c"values",
            c"values_more",
            c_zones_with_values,
            zones_with_values,
        ),
    ];
    // SAFETY: the names end in NUL, and the batches take no arguments.
    unsafe {
        for (name, difference, in_c, in_rust) in pairs {
            measure(name.as_ptr(), in_c, None, 1);
            measure(difference.as_ptr(), in_rust, Some(in_c), 1);
        }
        measure(c"poll".as_ptr(), polls, None, 1);
    }
}

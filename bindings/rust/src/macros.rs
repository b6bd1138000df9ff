// SPDX-License-Identifier: MIT
//! The markup. Each use of a macro has a static `Place`.

/// Begin a zone, which ends when the [`Zone`](crate::Zone) that this gives is dropped.
///
/// The name is a constant; with none, it is the function's. Up to 16 arguments may follow, in
/// the forms that `tracing` has. They are borrowed, and evaluated only while recording.
///
/// ```
/// # let (id, url, peer) = (7, "/", std::net::Ipv4Addr::LOCALHOST);
/// let _zone = perfzone::zone!();
/// let _zone = perfzone::zone!("request", id = id, url);      // any perfzone::Value
/// let _zone = perfzone::zone!("accept", peer = %peer, ?url); // by Display, and by Debug
/// ```
#[macro_export]
macro_rules! zone {
    () => { $crate::zone!(@named None,) };
    (@named $name:expr, $($arguments:tt)*) => {
        if $crate::__private::is_active() {
            $crate::__arguments!([$crate::__private::begin] [] $name; [] $($arguments)*)
        } else {
            $crate::__private::unrecorded()
        }
    };
    ($name:expr $(, $($arguments:tt)*)?) => {
        $crate::zone!(@named Some($name), $($($arguments)*)?)
    };
}

/// Describe a zone for [`FutureExt::in_zone`](crate::FutureExt::in_zone), as [`zone!`] does.
#[macro_export]
macro_rules! async_zone {
    () => { $crate::async_zone!(@named None,) };
    (@named $name:expr, $($arguments:tt)*) => {
        if $crate::__private::is_active() {
            $crate::__arguments!([$crate::__private::async_zone] [] $name; [] $($arguments)*)
        } else {
            $crate::AsyncZone::default()
        }
    };
    ($name:expr $(, $($arguments:tt)*)?) => {
        $crate::async_zone!(@named Some($name), $($($arguments)*)?)
    };
}

/// Add arguments to the innermost open zone, or to a given one. A name given again is replaced.
///
/// ```
/// let request = perfzone::zone!("request");
/// let _parse = perfzone::zone!("parse");
/// perfzone::values!(tokens = 12);
/// perfzone::values!(in request, status = 200);
/// ```
#[macro_export]
macro_rules! values {
    (in $zone:expr, $($arguments:tt)+) => {
        if $crate::__private::is_active() {
            $crate::__arguments!([$crate::__private::add_to] [&$zone,] Some(""); [] $($arguments)+)
        }
    };
    ($($arguments:tt)+) => {
        if $crate::__private::is_active() {
            $crate::__arguments!(
                [$crate::__private::add_to_innermost] [] Some(""); [] $($arguments)+)
        }
    };
}

/// Add a point to the plot of that name, as in `plot!("queue", jobs.len())`.
#[macro_export]
macro_rules! plot {
    ($name:expr, $value:expr $(,)?) => {
        if $crate::__private::is_active() {
            $crate::__private::plot($crate::__place!(Some($name)), $value as f64)
        }
    };
}

/// Put a line of text on the timeline. It takes what `format!` takes.
#[macro_export]
macro_rules! message {
    ($($format:tt)+) => {
        if $crate::__private::is_active() {
            let place = $crate::__place!(Some(""), "");
            $crate::__private::message(place, ::std::format_args!($($format)+))
        }
    };
}

/// Mark the boundary between two frames, of the main series or of a named one.
#[macro_export]
macro_rules! frame {
    () => {
        $crate::frame!("frame")
    };
    ($name:expr) => {
        $crate::__private::frame($crate::__place!(Some($name)))
    };
}

/// Begin a frame of the named series. It may end on another thread.
#[macro_export]
macro_rules! frame_begin {
    ($name:expr) => {
        $crate::__private::frame_begin($crate::__place!(Some($name)))
    };
}

/// End the frame that [`frame_begin!`] began.
#[macro_export]
macro_rules! frame_end {
    ($name:expr) => {
        $crate::__private::frame_end($crate::__place!(Some($name)))
    };
}

/// From now on, a frame of that name that takes longer than this `Duration` has missed its budget.
#[macro_export]
macro_rules! frame_budget {
    ($name:expr, $budget:expr $(,)?) => {
        $crate::__private::frame_budget($crate::__place!(Some($name)), $budget)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __place {
    ($name:expr $(, $argument:expr)*) => {{
        fn __perfzone_item() -> &'static str {
            $crate::__private::type_name_of(__perfzone_item)
        }
        static __PERFZONE_PLACE: $crate::__private::Place = $crate::__private::Place::new(
            $name, &[$($argument),*], __perfzone_item, ::std::file!(), ::std::line!());
        &__PERFZONE_PLACE
    }};
}

/// Takes one argument at a time, and at the end calls `call(first, place, [values])`.
#[doc(hidden)]
#[macro_export]
macro_rules! __arguments {
    ([$($call:tt)+] [$($first:tt)*] $name:expr; [$(($key:expr, $value:expr))*]) => {
        $($call)+($($first)* $crate::__place!($name $(, $key)*), [$($crate::Value::datum($value)),*])
    };
    ($call:tt $first:tt $name:expr; [$($done:tt)*] $key:ident = %$value:expr $(, $($rest:tt)*)?) => {
        $crate::__arguments!($call $first $name; [$($done)*]
            $key = ::std::format!("{}", $value), $($($rest)*)?)
    };
    ($call:tt $first:tt $name:expr; [$($done:tt)*] $key:ident = ?$value:expr $(, $($rest:tt)*)?) => {
        $crate::__arguments!($call $first $name; [$($done)*]
            $key = ::std::format!("{:?}", $value), $($($rest)*)?)
    };
    ($call:tt $first:tt $name:expr; [$($done:tt)*] $key:ident = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__arguments!($call $first $name;
            [$($done)* (::std::stringify!($key), &$value)] $($($rest)*)?)
    };
    ($call:tt $first:tt $name:expr; $done:tt $key:ident $(, $($rest:tt)*)?) => {
        $crate::__arguments!($call $first $name; $done $key = $key, $($($rest)*)?)
    };
    ($call:tt $first:tt $name:expr; $done:tt $sigil:tt $key:ident $(, $($rest:tt)*)?) => {
        $crate::__arguments!($call $first $name; $done $key = $sigil $key, $($($rest)*)?)
    };
}

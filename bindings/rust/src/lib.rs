// SPDX-License-Identifier: MIT
//! Markup for perfzone, a profiler that answers why a call was slow.
//!
//! A **zone** is a named stretch of code. Every call of it is kept, with its arguments.
//!
//! ```
//! fn handle(id: u32, url: &str) {
//!     let _zone = perfzone::zone!("request", id = id, url = url);
//!     // ...
//!     perfzone::values!(status = 200);
//! }
//! # handle(7, "/");
//! ```
//!
//! Run the program under `perfzone record`, set `PERFZONE_OUTPUT`, or call [`Options::start`].
//! Otherwise markup does nothing, and its arguments are not evaluated.
//!
//! | Feature | Effect |
//! |---|---|
//! | `tracing` | Adds `TracingLayer`, which records the `tracing` crate's spans and events. |
//! | `disable` | Compiles everything away, and links no library. |

#![warn(missing_docs)]

mod call;
mod future;
mod inline;
#[cfg(feature = "tracing")]
mod layer;
mod macros;
mod marks;
mod recording;
mod site;
mod sys;
mod value;
mod zone;

pub use future::{AsyncZone, FutureExt, InZone};
#[cfg(feature = "tracing")]
pub use layer::TracingLayer;
pub use marks::{flow_in, flow_out, set_thread_group, set_thread_name};
pub use recording::{flush, is_recording, pause, resume, snapshot, Error, Options, Recording};
pub use value::{Datum, Value};
pub use zone::Zone;

const IS_ENABLED: bool = !cfg!(feature = "disable");

/// For the macros alone.
#[doc(hidden)]
pub mod __private {
    pub use crate::future::async_zone;
    pub use crate::inline::is_active;
    pub use crate::marks::{frame, frame_begin, frame_budget, frame_end, message, plot};
    pub use crate::site::{type_name_of, Place};
    pub use crate::zone::{add_to, add_to_innermost, begin, unrecorded};
}

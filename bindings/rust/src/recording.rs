// SPDX-License-Identifier: MIT
//! Starting and stopping a recording from inside the program.

use std::ffi::{c_char, c_int, CStr, CString, OsStr};
use std::fmt;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::time::Duration;

use crate::sys;

/// Why a recording could not be started or delivered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "perfzone: {}", self.0)
    }
}

impl std::error::Error for Error {}

fn check(status: c_int) -> Result<(), Error> {
    if status >= 0 {
        return Ok(());
    }
    let mut detail = [0 as c_char; 512];
    // SAFETY: both calls give text that ends in NUL.
    let text = unsafe {
        match CStr::from_ptr(sys::pz_last_error(detail.as_mut_ptr(), detail.len())) {
            detail if detail.is_empty() => CStr::from_ptr(sys::pz_status_text(status)),
            detail => detail,
        }
    };
    Err(Error(text.to_string_lossy().into_owned()))
}

/// How to record. What is not set comes from the `PERFZONE_` variables.
///
/// ```no_run
/// let _recording = perfzone::Options::new().app("shop").output("shop.pzs").start()?;
/// # Ok::<(), perfzone::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use = "nothing records until `start` is called"]
pub struct Options {
    app: Option<Vec<u8>>,
    build: Option<Vec<u8>>,
    output: Option<Vec<u8>>,
    token: Option<Vec<u8>>,
    counters: Option<Vec<u8>>,
    buffer_bytes: usize,
}

macro_rules! text_options {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: impl AsRef<OsStr>) -> Self {
            self.$name = Some($name.as_ref().as_encoded_bytes().to_vec());
            self
        }
    )*};
}

fn c_text(name: &str, text: Option<Vec<u8>>) -> Result<Option<CString>, Error> {
    let text = text.map(CString::new).transpose();
    text.map_err(|_| Error(format!("the option `{name}` holds a NUL byte")))
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    text_options!(
        /// The program's name in the trace.
        app,
        /// Its version or commit.
        build,
        /// A `.pzs` path, `tcp://HOST:PORT` for a server, or `ring` for [`snapshot`].
        output,
        /// The server's access token.
        token,
        /// Events to count in each zone, such as `page-faults,context-switches`.
        counters
    );

    /// The size of the buffer that holds events until they are sent.
    pub fn buffer_bytes(mut self, bytes: usize) -> Self {
        self.buffer_bytes = bytes;
        self
    }

    /// Start recording, or adopt the recording that `perfzone record` or `PERFZONE_OUTPUT` started.
    ///
    /// # Errors
    /// An option is invalid, the file cannot be written, or a [`Recording`] exists already.
    pub fn start(self) -> Result<Recording, Error> {
        let texts = [
            c_text("app", self.app)?,
            c_text("build", self.build)?,
            c_text("output", self.output)?,
            c_text("token", self.token)?,
            c_text("counters", self.counters)?,
        ];
        let [app, build, output, token, counters] = texts
            .each_ref()
            .map(|text| text.as_deref().map_or(null(), CStr::as_ptr));
        let options = sys::Options {
            struct_bytes: std::mem::size_of::<sys::Options>() as u32,
            flags: 0,
            app,
            build,
            output,
            buffer: null_mut(),
            buffer_bytes: self.buffer_bytes,
            token,
            counters,
            counter_zones: null(),
            counter_every: 0,
            overflow: 0,
        };
        // SAFETY: the texts outlive the call, which copies them.
        check(unsafe { sys::pz_start(&options) }).map(|()| Recording(()))
    }
}

/// A recording that [`Options::start`] began. It stops when this is dropped, or at exit.
#[derive(Debug)]
#[must_use = "the recording stops when this is dropped"]
pub struct Recording(());

impl Recording {
    /// Send what is left, and stop.
    ///
    /// # Errors
    /// The output failed or stalled, so the end of the recording is missing.
    pub fn stop(self) -> Result<(), Error> {
        std::mem::forget(self);
        // SAFETY: any thread may call it at any time. The same holds for the calls below.
        check(unsafe { sys::pz_stop() })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        unsafe { sys::pz_stop() };
    }
}

/// Wait until all that was recorded so far has been delivered.
///
/// # Errors
/// The time ran out, the output failed, or nothing is recording.
pub fn flush(timeout: Duration) -> Result<(), Error> {
    check(unsafe { sys::pz_flush(timeout.as_millis().try_into().unwrap_or(u32::MAX)) })
}

/// With the output `ring`: write the recent past to a `.pzs` file.
///
/// # Errors
/// The output is not a ring, or the file cannot be written.
pub fn snapshot(path: impl AsRef<Path>) -> Result<(), Error> {
    let path = CString::new(path.as_ref().as_os_str().as_encoded_bytes());
    let path = path.map_err(|_| Error("the path holds a NUL byte".into()))?;
    check(unsafe { sys::pz_snapshot(path.as_ptr()) })
}

/// Record nothing new until [`resume`]. Zones that are open still end.
pub fn pause() {
    unsafe { sys::pz_pause() }
}

/// Undo [`pause`].
pub fn resume() {
    unsafe { sys::pz_resume() }
}

/// Whether a recording runs and is not paused.
#[inline]
pub fn is_recording() -> bool {
    unsafe { sys::pz_is_recording() != 0 }
}

// SPDX-License-Identifier: MIT
//! Typed arguments. They are stored raw, and formatted only when someone looks at them.

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use crate::sys;

/// An argument as the trace holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Datum<'a> {
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    Uint(u64),
    /// A floating-point number.
    Real(f64),
    /// Text, usually UTF-8. Its first 1,024 bytes are kept.
    Text(&'a [u8]),
    /// An address, which is shown in hexadecimal.
    Pointer(usize),
}

impl Datum<'_> {
    /// Its `pz_type`.
    #[inline(always)]
    pub(crate) fn type_code(self) -> u32 {
        match self {
            Datum::Int(_) => 0,
            Datum::Uint(_) => 1,
            Datum::Real(_) => 2,
            Datum::Text(_) => 3,
            Datum::Pointer(_) => 4,
        }
    }

    /// What stands for it in an event. For text, that is the length.
    #[inline(always)]
    pub(crate) fn word(self) -> u64 {
        match self {
            Datum::Int(number) => number as u64,
            Datum::Uint(number) => number,
            Datum::Real(number) => number.to_bits(),
            Datum::Text(text) => text.len() as u64,
            Datum::Pointer(address) => address as u64,
        }
    }

    #[inline(always)]
    pub(crate) fn for_c(self) -> sys::Datum {
        match self {
            Datum::Text(text) => sys::Datum {
                string: sys::Text::of(text),
            },
            number => sys::Datum {
                word: number.word(),
            },
        }
    }
}

/// A datum that can wait, as for a future's first poll.
#[derive(Clone, Debug)]
pub(crate) enum OwnedDatum {
    Number(Datum<'static>),
    Text(Vec<u8>),
}

impl From<Datum<'_>> for OwnedDatum {
    fn from(datum: Datum<'_>) -> Self {
        match datum {
            Datum::Int(number) => Self::Number(Datum::Int(number)),
            Datum::Uint(number) => Self::Number(Datum::Uint(number)),
            Datum::Real(number) => Self::Number(Datum::Real(number)),
            Datum::Pointer(address) => Self::Number(Datum::Pointer(address)),
            Datum::Text(text) => Self::Text(text.to_vec()),
        }
    }
}

impl OwnedDatum {
    pub(crate) fn datum(&self) -> Datum<'_> {
        match self {
            Self::Number(number) => *number,
            Self::Text(text) => Datum::Text(text),
        }
    }
}

/// What can be an argument. A `bool` is the text `true` or `false`, and a `Duration` is nanoseconds.
///
/// ```
/// struct UserId(u32);
///
/// impl perfzone::Value for UserId {
///     fn datum(&self) -> perfzone::Datum<'_> {
///         self.0.datum()
///     }
/// }
///
/// let _zone = perfzone::zone!("login", user = UserId(7));
/// ```
#[diagnostic::on_unimplemented(
    note = "write `%value` to record it with Display, or `?value` with Debug"
)]
pub trait Value {
    /// The value as the trace will hold it.
    fn datum(&self) -> Datum<'_>;
}

macro_rules! values {
    ($($type:ty),* => |$value:ident| $datum:expr) => {$(
        impl Value for $type {
            #[inline(always)]
            fn datum(&self) -> Datum<'_> {
                let $value = self;
                $datum
            }
        }
    )*};
}

values!(i8, i16, i32, isize => |number| Datum::Int(*number as i64));
values!(u8, u16, u32, usize => |number| Datum::Uint(*number as u64));
values!(i64 => |number| Datum::Int(*number));
values!(u64 => |number| Datum::Uint(*number));
values!(f32 => |number| Datum::Real(f64::from(*number)));
values!(f64 => |number| Datum::Real(*number));
values!(bool => |is_true| Datum::Text(if *is_true { b"true" } else { b"false" }));
values!(str, String => |text| Datum::Text(text.as_bytes()));
values!(CStr, CString => |text| Datum::Text(text.to_bytes()));
values!(OsStr, OsString => |text| Datum::Text(text.as_encoded_bytes()));
values!(Path, PathBuf => |path| path.as_os_str().datum());
values!(Duration => |time| Datum::Uint(time.as_nanos().try_into().unwrap_or(u64::MAX)));

macro_rules! through {
    ($($pointer:ty),*) => {$(
        impl<T: Value + ?Sized> Value for $pointer {
            #[inline(always)]
            fn datum(&self) -> Datum<'_> {
                T::datum(self)
            }
        }
    )*};
}

through!(&T, &mut T, Box<T>, Rc<T>, Arc<T>);

impl<T: Value + ToOwned + ?Sized> Value for Cow<'_, T> {
    #[inline(always)]
    fn datum(&self) -> Datum<'_> {
        T::datum(self)
    }
}

impl<T> Value for *const T {
    #[inline(always)]
    fn datum(&self) -> Datum<'_> {
        Datum::Pointer(*self as usize)
    }
}

impl<T> Value for *mut T {
    #[inline(always)]
    fn datum(&self) -> Datum<'_> {
        Datum::Pointer(*self as usize)
    }
}

// SPDX-License-Identifier: MIT
//! From a place in the source to the library's site, which also fixes its arguments' types.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use crate::sys::{self, Kind, Text};
use crate::value::Datum;

/// The types of some values in one word, which is never 0.
#[inline(always)]
pub(crate) fn types_of(values: &[Datum]) -> u64 {
    let mut types = 1;
    for value in values {
        types = types << 3 | u64::from(value.type_code());
    }
    types
}

pub(crate) struct Spec<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub function: &'a str,
    pub file: &'a str,
    pub line: u32,
    pub colour: u32,
}

impl Spec<'_> {
    pub(crate) fn make(&self, names: &[&str], values: &[Datum]) -> *mut sys::Site {
        let arguments: Vec<_> = std::iter::zip(names, values)
            .map(|(name, value)| sys::ArgumentSpec {
                name: Text::of(name.trim_start_matches("r#").as_bytes()),
                type_code: value.type_code(),
            })
            .collect();
        let spec = sys::SiteSpec {
            struct_bytes: std::mem::size_of::<sys::SiteSpec>() as u32,
            kind: self.kind,
            flags: self.colour << 8,
            line: self.line,
            name: Text::of(self.name.as_bytes()),
            function: Text::of(self.function.as_bytes()),
            file: Text::of(self.file.as_bytes()),
            group: Text::of(b""),
            arguments: arguments.as_ptr(),
            argument_count: arguments.len(),
        };
        // SAFETY: the library copies all that the spec points to.
        unsafe { sys::pz_site_make(&spec) }
    }
}

/// What tells sites apart: a static's address, the kind, which fields are given, and their types.
pub(crate) type Key = (usize, Kind, u64, u64);

pub(crate) fn cached(key: Key, make: impl Fn() -> *mut sys::Site) -> *mut sys::Site {
    thread_local! {
        static SITES: RefCell<HashMap<Key, *mut sys::Site>> = RefCell::default();
    }
    let found = SITES.try_with(|sites| {
        let mut sites = sites.try_borrow_mut().ok()?;
        Some(*sites.entry(key).or_insert_with(&make))
    });
    found.ok().flatten().unwrap_or_else(make)
}

/// The path of an item.
pub fn type_name_of<T>(_: T) -> &'static str {
    std::any::type_name::<T>()
}

/// One use of a macro. In a generic function, all instances share it, whatever their types.
pub struct Place {
    first_types: AtomicU64,
    first_site: AtomicPtr<sys::Site>,
    name: Option<&'static str>,
    argument_names: &'static [&'static str],
    /// Gives the path of an item that lies directly in the function.
    item_path: fn() -> &'static str,
    file: &'static str,
    line: u32,
}

impl Place {
    /// With no name, it takes the function's.
    pub const fn new(
        name: Option<&'static str>,
        argument_names: &'static [&'static str],
        item_path: fn() -> &'static str,
        file: &'static str,
        line: u32,
    ) -> Self {
        assert!(
            argument_names.len() <= sys::ARGUMENTS_MAX,
            "perfzone takes at most 16 arguments"
        );
        Self {
            first_types: AtomicU64::new(0),
            first_site: AtomicPtr::new(null_mut()),
            name,
            argument_names,
            item_path,
            file,
            line,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
            .unwrap_or_else(|| self.function().trim_end_matches("::{{closure}}"))
    }

    fn function(&self) -> &'static str {
        let path = (self.item_path)();
        path.rsplit_once("::").map_or(path, |(outer, _)| outer)
    }

    /// The site, if it is the one that this place made first.
    #[inline(always)]
    pub(crate) fn usual_site(&self, values: &[Datum]) -> Option<*mut sys::Site> {
        (self.first_types.load(Ordering::Acquire) == types_of(values))
            .then(|| self.first_site.load(Ordering::Relaxed))
    }

    /// A site whose arguments have the types of `values`.
    #[inline]
    pub(crate) fn site(&'static self, kind: Kind, values: &[Datum]) -> *mut sys::Site {
        self.usual_site(values)
            .unwrap_or_else(|| self.find_site(kind, values))
    }

    #[cold]
    fn find_site(&'static self, kind: Kind, values: &[Datum]) -> *mut sys::Site {
        assert_eq!(values.len(), self.argument_names.len());
        let types = types_of(values);
        let make = || {
            let spec = Spec {
                kind,
                name: self.name(),
                function: self.function(),
                file: self.file,
                line: self.line,
                colour: 0,
            };
            spec.make(self.argument_names, values)
        };
        if !self.first_site.load(Ordering::Relaxed).is_null() {
            return cached((self as *const Self as usize, kind, 0, types), make);
        }

        let site = make();
        let order = Ordering::Relaxed;
        let first = &self.first_site;
        if first
            .compare_exchange(null_mut(), site, order, order)
            .is_ok()
        {
            self.first_types.store(types, Ordering::Release);
        }
        site
    }
}

/// Calls `call` with the values as the library takes them.
pub(crate) fn with_c_values<R>(values: &[Datum], call: impl FnOnce(*const sys::Datum) -> R) -> R {
    let mut data = [sys::Datum { word: 0 }; sys::ARGUMENTS_MAX];
    for (datum, value) in std::iter::zip(&mut data, values) {
        *datum = value.for_c();
    }
    call(data.as_ptr())
}

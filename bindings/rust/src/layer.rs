// SPDX-License-Identifier: MIT
//! The `tracing` crate's spans as zones, and its events as messages.

use std::fmt::Debug;

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::call::Call;
use crate::inline::is_active;
use crate::site::{self, with_c_values, Spec};
use crate::sys::{self, Kind};
use crate::value::{Datum, OwnedDatum, Value};
use crate::{zone, IS_ENABLED};

/// Records each span as one call of a zone, from its first entry until it closes, with its fields
/// as arguments. Time for which it is not entered is kept apart. Events become messages.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// tracing_subscriber::registry().with(perfzone::TracingLayer).init();
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct TracingLayer;

impl TracingLayer {
    /// The layer. It has no settings.
    pub fn new() -> Self {
        Self
    }
}

/// The fields that have values, in the order of their declaration.
struct Fields {
    metadata: &'static Metadata<'static>,
    values: Vec<(usize, &'static str, OwnedDatum)>,
}

impl Fields {
    fn of(metadata: &'static Metadata<'static>, record: impl FnOnce(&mut Self)) -> Self {
        let values = Vec::new();
        let mut fields = Self { metadata, values };
        record(&mut fields);
        fields
    }

    fn set(&mut self, field: &Field, value: OwnedDatum) {
        let index = self.metadata.fields().iter().position(|own| own == *field);
        let Some(index) = index.filter(|index| *index < u64::BITS as usize) else {
            return;
        };
        match self.values.binary_search_by_key(&index, |entry| entry.0) {
            Ok(at) => self.values[at].2 = value,
            Err(at) => self.values.insert(at, (index, field.name(), value)),
        }
        self.values.truncate(sys::ARGUMENTS_MAX);
    }

    fn data(&self) -> Vec<Datum<'_>> {
        self.values.iter().map(|entry| entry.2.datum()).collect()
    }

    /// A site for `data`, which are these fields' values.
    fn site(&self, kind: Kind, data: &[Datum]) -> *mut sys::Site {
        let metadata = self.metadata;
        let given = self.values.iter().fold(0, |all, entry| all | 1 << entry.0);
        let address = metadata as *const Metadata as usize;
        site::cached((address, kind, given, site::types_of(data)), || {
            let is_message = kind == Kind::Message;
            let names = self.values.iter().map(|entry| match entry.1 {
                "message" if is_message => "",
                name => name,
            });
            let spec = Spec {
                kind,
                name: if kind == Kind::Zone {
                    metadata.name()
                } else {
                    ""
                },
                function: "",
                file: metadata.file().unwrap_or(metadata.target()),
                line: metadata.line().unwrap_or(0),
                colour: match *metadata.level() {
                    Level::ERROR if is_message => 0xd0_30_30,
                    Level::WARN if is_message => 0xd0_90_20,
                    _ => 0,
                },
            };
            spec.make(&names.collect::<Vec<_>>(), data)
        })
    }
}

macro_rules! record_typed {
    ($($method:ident: $type:ty),*) => {$(
        fn $method(&mut self, field: &Field, value: $type) {
            self.set(field, value.datum().into());
        }
    )*};
}

impl Visit for Fields {
    record_typed!(record_i64: i64, record_u64: u64, record_f64: f64);
    record_typed!(record_bool: bool, record_str: &str);

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set(field, OwnedDatum::Text(format!("{value:?}").into()));
    }
}

/// A span that was made while recording.
enum State {
    NeverEntered(Fields),
    Begun(Call),
    Lost,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TracingLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if let Some(span) = is_active().then(|| context.span(id)).flatten() {
            let fields = Fields::of(span.metadata(), |fields| attributes.record(fields));
            span.extensions_mut().replace(State::NeverEntered(fields));
        }
    }

    fn on_record(&self, id: &Id, record: &Record<'_>, context: Context<'_, S>) {
        let Some(span) = is_active().then(|| context.span(id)).flatten() else {
            return;
        };
        // A value's Debug may itself use the span, so it runs before the span is locked.
        let late = Fields::of(span.metadata(), |fields| record.record(fields));
        match span.extensions_mut().get_mut() {
            Some(State::NeverEntered(fields)) => {
                for (_, name, value) in late.values {
                    if let Some(field) = late.metadata.fields().field(name) {
                        fields.set(&field, value);
                    }
                }
            }
            Some(State::Begun(call)) => {
                let data = late.data();
                let site = late.site(Kind::Values, &data);
                // SAFETY: the site is made for values of these types.
                call.visit(|zone| {
                    with_c_values(&data, |data| unsafe { sys::pz_zone_add(zone, site, data) })
                });
            }
            _ => (),
        };
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let Some(span) = IS_ENABLED.then(|| context.span(id)).flatten() else {
            return;
        };
        let mut extensions = span.extensions_mut();
        match extensions.get_mut() {
            Some(State::Begun(call)) => call.enter(),
            Some(State::NeverEntered(fields)) => {
                // Only a span's own parent is sure to close after it.
                let is_parent = |zone| {
                    span.parent().is_some_and(|parent| {
                        let extensions = parent.extensions();
                        matches!(extensions.get(), Some(State::Begun(call)) if call.zone() == zone)
                    })
                };
                let data = fields.data();
                let site = fields.site(Kind::Zone, &data);
                // SAFETY: the site is made for values of these types.
                let begin = || unsafe { zone::begin_at(site, &data) };
                let call = Call::begin(span.name(), is_parent, begin);
                extensions.replace(call.map_or(State::Lost, State::Begun));
            }
            _ => (),
        }
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        if let Some(span) = IS_ENABLED.then(|| context.span(id)).flatten() {
            if let Some(State::Begun(call)) = span.extensions().get() {
                call.exit();
            }
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if let Some(span) = IS_ENABLED.then(|| context.span(&id)).flatten() {
            span.extensions_mut().remove::<State>();
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if is_active() {
            let fields = Fields::of(event.metadata(), |fields| event.record(fields));
            let data = fields.data();
            let site = fields.site(Kind::Message, &data);
            // SAFETY: the site is made for values of these types.
            with_c_values(&data, |data| unsafe { sys::pz_message_with(site, data) });
        }
    }
}

//! The values that go into a statement, and those that come out.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::de::DeserializeOwned;

use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, TransactionId};
use crate::trace::EventId;

/// The values of a statement's `?`, or of its `?1`, `?2` and so on.
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$(&$value as &dyn $crate::runtime::journal::sql::Param),*]
    };
}
pub(in crate::runtime::journal) use params;

pub(in crate::runtime::journal) type Params<'a> = &'a [&'a dyn Param];

/// A null has a type too, which PostgreSQL cannot always infer.
#[derive(Clone, Copy)]
pub(in crate::runtime::journal) enum Value<'a> {
    Integer(Option<i64>),
    Boolean(Option<bool>),
    Text(Option<&'a str>),
    Blob(Option<&'a [u8]>),
}

pub(in crate::runtime::journal) trait Param {
    fn value(&self) -> Value<'_>;

    fn null() -> Value<'static>
    where
        Self: Sized;
}

macro_rules! param {
    ($($type:ty: $variant:ident, |$value:ident| $convert:expr;)*) => {$(
        impl Param for $type {
            fn value(&self) -> Value<'_> {
                let $value = self;
                Value::$variant(Some($convert))
            }

            fn null() -> Value<'static> {
                Value::$variant(None)
            }
        }
    )*};
}

param! {
    i64: Integer, |number| *number;
    u64: Integer, |number| (*number).try_into().unwrap_or(i64::MAX);
    usize: Integer, |number| (*number).try_into().unwrap_or(i64::MAX);
    EventId: Integer, |event| event.number().try_into().unwrap_or(i64::MAX);
    SystemTime: Integer, |time| crate::runtime::journal::milliseconds(*time);
    bool: Boolean, |flag| *flag;
    &str: Text, |text| text;
    String: Text, |text| text;
    TransactionId: Text, |id| &id.0;
    &[u8]: Blob, |bytes| bytes;
    Vec<u8>: Blob, |bytes| bytes;
}

impl<T: Param> Param for &T {
    fn value(&self) -> Value<'_> {
        T::value(self)
    }

    fn null() -> Value<'static> {
        T::null()
    }
}

impl<T: Param> Param for Option<T> {
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(T::null(), T::value)
    }

    fn null() -> Value<'static> {
        T::null()
    }
}

/// A column of a row. A boolean is an integer.
pub(in crate::runtime::journal) enum Datum {
    Null,
    Integer(i64),
    Text(String),
    Blob(Vec<u8>),
}

pub(in crate::runtime::journal) struct Row(pub(super) Vec<Datum>);

impl Row {
    pub(in crate::runtime::journal) fn get<T: Column>(&self, column: usize) -> Result<T> {
        self.0.get(column).and_then(T::read).ok_or_else(|| damaged(column, "it is of the wrong type"))
    }

    /// A column of JSON.
    pub(in crate::runtime::journal) fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(self.get::<Option<String>>(column)?.as_deref().unwrap_or("null"))
            .map_err(|error| damaged(column, error))
    }

    /// A column that holds the name of a variant.
    pub(in crate::runtime::journal) fn word<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_value(self.get::<Option<String>>(column)?.into())
            .map_err(|error| damaged(column, error))
    }
}

pub(super) fn damaged(column: usize, cause: impl std::fmt::Display) -> RuntimeError {
    RuntimeError::Journal(format!("column {} of a row is damaged: {cause}", column + 1))
}

pub(in crate::runtime::journal) trait Column: Sized {
    fn read(datum: &Datum) -> Option<Self>;
}

macro_rules! column {
    ($($type:ty: $variant:ident, |$value:ident| $convert:expr;)*) => {$(
        impl Column for $type {
            fn read(datum: &Datum) -> Option<Self> {
                if let Datum::$variant($value) = datum { Some($convert) } else { None }
            }
        }
    )*};
}

column! {
    i64: Integer, |number| *number;
    u64: Integer, |number| (*number).try_into().unwrap_or_default();
    usize: Integer, |number| (*number).try_into().unwrap_or_default();
    EventId: Integer, |number| EventId(usize::try_from(*number).unwrap_or_default().saturating_sub(1));
    SystemTime: Integer, |count| UNIX_EPOCH + Duration::from_millis((*count).try_into().unwrap_or_default());
    bool: Integer, |number| *number != 0;
    String: Text, |text| text.clone();
    TransactionId: Text, |id| TransactionId(id.clone());
    Vec<u8>: Blob, |bytes| bytes.clone();
}

impl<T: Column> Column for Option<T> {
    fn read(datum: &Datum) -> Option<Self> {
        if let Datum::Null = datum { Some(None) } else { T::read(datum).map(Some) }
    }
}

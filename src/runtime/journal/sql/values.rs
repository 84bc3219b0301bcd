//! Conversions between Rust values and the parameters and columns of SQL statements, for either database.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::de::DeserializeOwned;

use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, TransactionId};
use crate::trace::EventId;

/// The values of a statement's `?`, or of its `?1`, `?2` and so on.
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$($crate::runtime::journal::sql::Param::encode(Some(&$value))),*]
    };
}
pub(crate) use params;

pub(crate) type Params<'a> = &'a [Value];

/// A parameter or a column. A null has a type too, since PostgreSQL cannot always infer that of a parameter.
pub(crate) enum Value {
    Integer(Option<i64>),
    /// Only a parameter. A boolean column is read as an integer, which is how SQLite stores it.
    Boolean(Option<bool>),
    Text(Option<String>),
    Blob(Option<Vec<u8>>),
}

/// A type that can be a statement's parameter.
pub(crate) trait Param {
    fn encode(value: Option<&Self>) -> Value;
}

macro_rules! param {
    ($($type:ty: $variant:ident, $convert:expr;)*) => {$(
        impl Param for $type {
            fn encode(value: Option<&Self>) -> Value {
                Value::$variant(value.map($convert))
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
    str: Text, str::to_owned;
    String: Text, String::clone;
    TransactionId: Text, |id| id.0.clone();
    [u8]: Blob, <[u8]>::to_vec;
    Vec<u8>: Blob, Vec::clone;
}

impl<T: Param + ?Sized> Param for &T {
    fn encode(value: Option<&Self>) -> Value {
        T::encode(value.copied())
    }
}

impl<T: Param> Param for Option<T> {
    fn encode(value: Option<&Self>) -> Value {
        T::encode(value.and_then(Option::as_ref))
    }
}

pub(crate) struct Row(pub(super) Vec<Value>);

impl Row {
    pub(crate) fn get<T: Column>(&self, column: usize) -> Result<T> {
        self.0.get(column).and_then(T::decode).ok_or_else(|| damaged(column, "it is of the wrong type"))
    }

    /// A column of JSON.
    pub(crate) fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(self.get::<Option<String>>(column)?.as_deref().unwrap_or("null"))
            .map_err(|error| damaged(column, error))
    }

    /// A column that holds the name of a variant.
    pub(crate) fn word<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_value(self.get::<Option<String>>(column)?.into())
            .map_err(|error| damaged(column, error))
    }
}

pub(super) fn damaged(column: usize, cause: impl std::fmt::Display) -> RuntimeError {
    RuntimeError::Journal(format!("column {} of a row is damaged: {cause}", column + 1))
}

/// A type that can be read from a column.
pub(crate) trait Column: Sized {
    fn decode(column: &Value) -> Option<Self>;
}

macro_rules! column {
    ($($type:ty: $variant:ident, |$value:ident| $convert:expr;)*) => {$(
        impl Column for $type {
            fn decode(column: &Value) -> Option<Self> {
                if let Value::$variant(Some($value)) = column { Some($convert) } else { None }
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
    fn decode(column: &Value) -> Option<Self> {
        let is_null = matches!(column, Value::Integer(None) | Value::Text(None) | Value::Blob(None));
        if is_null { Some(None) } else { T::decode(column).map(Some) }
    }
}

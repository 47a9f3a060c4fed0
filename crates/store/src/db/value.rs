//! What is bound to a statement and read from a row, and how a row becomes a type.

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use crate::Ciphertext;
use crate::error::Result;

/// A null keeps its type, as PostgreSQL needs.
#[derive(Clone)]
pub(crate) enum Value {
    Text(Option<String>),
    Integer(Option<i64>),
    Bytes(Option<Vec<u8>>),
}

#[derive(Default)]
pub(crate) struct Rows {
    pub columns: Vec<String>,
    pub values: Vec<Vec<Value>>,
    /// By a statement that returns no rows.
    pub changed: u64,
}

struct Row<'a>(&'a [String], Vec<Value>);

macro_rules! value_from {
    ($($source:ty => |$name:ident| $value:expr;)+) => {
        $(impl From<$source> for Value {
            fn from($name: $source) -> Self {
                $value
            }
        })+
    };
}

value_from! {
    // PostgreSQL refuses a NUL, which a caller can put in any name or id that is looked up.
    Option<&str> => |text| Value::Text(text.map(|text| text.replace('\0', "\u{fffd}")));
    &str => |text| Some(text).into();
    &String => |text| text.as_str().into();
    i64 => |number| Value::Integer(Some(number));
    Option<i64> => |number| Value::Integer(number);
    &Ciphertext => |content| Some(content).into();
    Option<&Ciphertext> => |content| Value::Bytes(content.map(|content| content.0.clone()));
}

impl Value {
    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Text(None) | Self::Integer(None) | Self::Bytes(None))
    }
}

impl Rows {
    /// A struct takes its fields by name, and a tuple takes the first columns.
    pub(crate) fn decode<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        let decode = |values| T::deserialize(Row(&self.columns, values)).map_err(|_| crate::StoreError::Damaged);
        self.values.into_iter().map(decode).collect()
    }
}

impl<'de> Deserializer<'de> for Row<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> std::result::Result<V::Value, Error> {
        visitor.visit_map(MapDeserializer::new(self.0.iter().map(String::as_str).zip(self.1)))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> std::result::Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(self.1.into_iter()))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct
        seq tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> Deserializer<'de> for Value {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> std::result::Result<V::Value, Error> {
        match self {
            Self::Text(Some(text)) => visitor.visit_string(text),
            Self::Integer(Some(number)) => visitor.visit_i64(number),
            Self::Bytes(Some(bytes)) => visitor.visit_byte_buf(bytes),
            _ => visitor.visit_none(),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> std::result::Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> std::result::Result<V::Value, Error> {
        match self {
            Self::Text(Some(text)) => visitor.visit_enum(text.into_deserializer()),
            other => other.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct seq tuple
        tuple_struct map struct identifier ignored_any
    }
}

impl IntoDeserializer<'_> for Value {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

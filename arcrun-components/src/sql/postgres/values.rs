//! JSON as PostgreSQL's values, and back. Values go as text, which the server reads by the type that it expects.

use std::error::Error;

use arcrun_core::internal::{Json, Kind};
use arcrun_core::{FileValue, StepContext, StepError};
use bytes::BytesMut;
use jiff::civil::{Date, DateTime};
use jiff::{Timestamp, tz::TimeZone};
use tokio_postgres::types::{self, Format, FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Row};

use crate::file_values::bytes_of;
use crate::sql::query::file_of;
use crate::support::refuse;

/// A value of any type, as it goes over the wire. `None` is NULL.
#[derive(Debug)]
pub(super) struct Wire {
    bytes: Option<Vec<u8>>,
    format: Format,
}

impl Wire {
    fn text(text: impl Into<String>) -> Self {
        Self { bytes: Some(text.into().into()), format: Format::Text }
    }

    fn binary(bytes: Option<Vec<u8>>) -> Self {
        Self { bytes, format: Format::Binary }
    }
}

impl ToSql for Wire {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(self.bytes.as_deref().unwrap_or_default());
        Ok(if self.bytes.is_some() { IsNull::No } else { IsNull::Yes })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        self.format
    }

    to_sql_checked!();
}

#[derive(Clone, Copy)]
struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

fn base(kind: &Type) -> &Type {
    if let types::Kind::Domain(inner) = kind.kind() { base(inner) } else { kind }
}

pub(super) async fn to_sql(name: &str, value: &Json, kind: &Type, step: &StepContext) -> Result<Wire, StepError> {
    Ok(match (FileValue::of(value), base(kind)) {
        _ if value.is_null() => Wire::binary(None),
        (Some(file), &Type::BYTEA) => Wire::binary(Some(bytes_of(&file, step).await?)),
        (None, &Type::BYTEA) => Wire::binary(Some(value.as_text().as_bytes().into())),
        (Some(_), other) if !matches!(other, &Type::JSON | &Type::JSONB) => {
            return Err(refuse(format!(
                "`{name}` is a file, and its place takes {other}; use a column or a cast of bytea"
            )));
        }
        (_, kind) => Wire::text(literal(value, kind)),
    })
}

fn literal(value: &Json, kind: &Type) -> String {
    match (base(kind), base(kind).kind()) {
        (&Type::JSON | &Type::JSONB, _) => value.to_string(),
        (&Type::BYTEA, _) => format!("\\x{}", hex::encode(&*value.as_text())),
        // The server would drop the offset, and so change the time.
        (&Type::TIMESTAMP, _) if let Ok(time) = value.as_text().parse::<Timestamp>() => time.to_string(),
        (&Type::INT2 | &Type::INT4 | &Type::INT8, _) if value.kind() == Kind::Number => {
            value.as_text().trim_end_matches(".0").into()
        }
        (_, types::Kind::Array(member)) if value.kind() == Kind::List => {
            let item = |item: Json| match item.kind() {
                Kind::Null => "NULL".into(),
                Kind::List if !matches!(member, &Type::JSON | &Type::JSONB) => literal(&item, kind),
                _ => format!("\"{}\"", literal(&item, member).replace('\\', "\\\\").replace('"', "\\\"")),
            };
            format!("{{{}}}", Vec::from_iter(value.items().map(item)).join(","))
        }
        _ => value.as_text().into(),
    }
}

pub(super) async fn cells(row: &Row, client: &Client, step: &StepContext) -> Result<Vec<Json>, StepError> {
    let mut cells = Vec::with_capacity(row.len());
    for (at, column) in row.columns().iter().enumerate() {
        let (kind, raw) = (base(column.type_()), row.try_get::<_, Option<Raw<'_>>>(at)?);
        cells.push(match raw {
            Some(Raw(bytes)) if *kind == Type::BYTEA => file_of(bytes, step).await?,
            Some(Raw(bytes))
                if *kind == Type::BYTEA_ARRAY
                    && let Ok(items) = Vec::<Option<Raw<'_>>>::from_sql(kind, bytes) =>
            {
                let mut files = Vec::new();
                for item in items {
                    files.push(if let Some(Raw(bytes)) = item { file_of(bytes, step).await? } else { Json::default() });
                }
                Json::list(files)
            }
            _ if let Some(cell) = decode(kind, raw) => cell,
            _ => ask_the_server(client, kind, raw).await.ok_or_else(|| {
                refuse(format!(
                    "the column `{}` has the type {kind}, which cannot be read; select it `::text`",
                    column.name()
                ))
            })?,
        });
    }
    Ok(cells)
}

/// For the rare types, such as intervals, ranges and those of extensions. It takes a round trip.
async fn ask_the_server(client: &Client, kind: &Type, raw: Option<Raw<'_>>) -> Option<Json> {
    let value = Wire::binary(raw.map(|Raw(bytes)| bytes.into()));
    // As JSON's numbers, decimals would be rounded.
    let query =
        if *kind == Type::NUMERIC_ARRAY { "select to_json($1::text[])::text" } else { "select to_json($1)::text" };
    let row = client.query_typed_one(query, &[(&value, kind.clone())]).await.ok()?;
    Json::parse(row.try_get(0).ok()?).ok()
}

fn decode(kind: &Type, raw: Option<Raw<'_>>) -> Option<Json> {
    fn read<'a, T: FromSql<'a>>(kind: &Type, bytes: &'a [u8]) -> Option<T> {
        T::from_sql(kind, bytes).ok()
    }
    let (kind, Some(Raw(bytes))) = (base(kind), raw) else { return Some(Json::default()) };
    Some(match *kind {
        Type::VOID => Json::default(),
        Type::BOOL => read::<bool>(kind, bytes)?.into(),
        Type::INT2 => Json::of(&read::<i16>(kind, bytes)?),
        Type::INT4 => Json::of(&read::<i32>(kind, bytes)?),
        Type::INT8 => Json::of(&read::<i64>(kind, bytes)?),
        Type::OID => Json::of(&read::<u32>(kind, bytes)?),
        Type::FLOAT4 => Json::of(&read::<f32>(kind, bytes).filter(|number| number.is_finite())?),
        Type::FLOAT8 => Json::of(&read::<f64>(kind, bytes).filter(|number| number.is_finite())?),
        Type::NUMERIC => Json::of(&decimal(bytes)?),
        Type::JSON => Json::parse(str::from_utf8(bytes).ok()?).ok()?,
        Type::JSONB => Json::parse(str::from_utf8(bytes.strip_prefix(&[1])?).ok()?).ok()?,
        Type::UUID => Json::of(&uuid::Uuid::from_slice(bytes).ok()?.to_string()),
        Type::DATE => Json::of(&read::<Date>(kind, bytes)?.to_string()),
        Type::TIMESTAMPTZ => Json::of(&read::<Timestamp>(kind, bytes)?.to_string()),
        Type::TIMESTAMP => Json::of(&TimeZone::UTC.to_timestamp(read::<DateTime>(kind, bytes)?).ok()?.to_string()),
        _ if <&str as FromSql>::accepts(kind) || matches!(kind.kind(), types::Kind::Enum(_)) => {
            Json::of(read::<&str>(kind, bytes)?)
        }
        _ if let types::Kind::Array(member) = kind.kind() => {
            let items = read::<Vec<Option<Raw<'_>>>>(kind, bytes)?;
            Json::list(items.into_iter().map(|item| decode(member, item)).collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    })
}

/// A `numeric` comes as 16-bit words: their count, the place of the first, a sign, a scale, and then digits of base 10,000.
fn decimal(bytes: &[u8]) -> Option<String> {
    let words = Vec::from_iter(bytes.as_chunks().0.iter().map(|word| u16::from_be_bytes(*word)));
    let (&[_, weight, sign @ (0 | 0x4000), scale], digits) = words.split_first_chunk()? else { return None };
    let (weight, scale) = (i32::from(weight.cast_signed()), usize::from(scale));
    let group = |place: i32| {
        usize::try_from(weight - place)
            .ok()
            .and_then(|at| digits.get(at))
            .map_or("0000".into(), |digit| format!("{digit:04}"))
    };
    let whole = String::from_iter((0..=weight).rev().map(group));
    let fraction = String::from_iter((1..=scale.div_ceil(4) as i32).map(|place| group(-place)));
    let (sign, point) = (if sign == 0 { "" } else { "-" }, if scale == 0 { "" } else { "." });
    Some(format!("{sign}{:0>1}{point}{}", whole.trim_start_matches('0'), fraction.get(..scale)?))
}

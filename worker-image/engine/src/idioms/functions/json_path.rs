//! Paths into JSON, as the four engines write them: `$.a[0]."b c"`, `$['a'][*]`, `/a/0`, or one key.

use std::fmt;
use std::sync::LazyLock;

use datafusion::common::Result;
use regex::Regex;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::repairs::bad_value;

static STEP: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r#"^(?:\.\*|\[\*\]|\[#?(-?\d+)\]|\."([^"]*)"|\["([^"]*)"\]|\['([^']*)'\]|\.([^.\["]+))"#;
    Regex::new(forms).expect("it is valid")
});

pub(super) enum Step {
    Key(String),
    /// A negative one counts from the end.
    Index(i64),
    /// A key in an object, and an index in an array.
    Either(String),
    All,
}

/// The key as a step of a path such as `/a/0`.
pub(in crate::idioms) fn pointer_step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

pub(super) fn parse(path: &str) -> Result<Vec<Step>> {
    if let Some(pointer) = path.strip_prefix('/') {
        return Ok(pointer
            .split('/')
            .map(|part| Step::Either(part.replace("~1", "/").replace("~0", "~")))
            .collect());
    }
    let path =
        path.strip_prefix("lax $").or(path.strip_prefix("strict $")).or(path.strip_prefix('$')).ok_or(path);
    let (mut rest, mut steps) = match path {
        Ok(rest) => (rest, Vec::new()),
        Err(key) => return Ok(vec![Step::Either(key.to_owned())]),
    };
    while !rest.is_empty() {
        let found = STEP.captures(rest).ok_or_else(|| {
            bad_value(format!("{rest:?} is not supported in a JSON path; a step is .key, [0] or [*]"))
        })?;
        steps.push(match (found.get(1), found.iter().skip(2).flatten().next()) {
            (Some(index), _) => Step::Index(index.as_str().parse().unwrap_or(i64::MAX)),
            (_, Some(key)) => Step::Key(key.as_str().to_owned()),
            _ => Step::All,
        });
        rest = &rest[found[0].len()..];
    }
    Ok(steps)
}

pub(super) fn items(value: &RawValue) -> Option<Vec<&RawValue>> {
    value.get().starts_with('[').then(|| serde_json::from_str(value.get()).ok())?
}

pub(super) fn members(value: &RawValue) -> Option<Vec<(String, &RawValue)>> {
    value.get().starts_with('{').then(|| serde_json::from_str(value.get()).ok().map(|Members(all)| all))?
}

impl Step {
    pub fn follow<'a>(&self, value: &'a RawValue) -> Vec<&'a RawValue> {
        let by_key = |key: &String| Some(members(value)?.into_iter().rfind(|(name, _)| name == key)?.1);
        let by_index = |index: i64| {
            let all = items(value)?;
            all.get(usize::try_from(if index < 0 { index + all.len() as i64 } else { index }).ok()?).copied()
        };
        match self {
            Self::Key(key) => Vec::from_iter(by_key(key)),
            Self::Index(index) => Vec::from_iter(by_index(*index)),
            Self::Either(key) => Vec::from_iter(by_key(key).or_else(|| by_index(key.parse().ok()?))),
            Self::All => items(value)
                .unwrap_or_else(|| members(value).into_iter().flatten().map(|(_, value)| value).collect()),
        }
    }
}

/// An object's members in their order, which serde_json's own map does not keep.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

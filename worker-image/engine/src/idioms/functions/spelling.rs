//! The same text or number, spelt in another way.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use icu_normalizer::{
    ComposingNormalizerBorrowed as Composing, DecomposingNormalizerBorrowed as Decomposing,
};

use super::{Function, integers, texts};
use crate::repairs::bad_value;

pub(super) static ALL: &[&Function] = &[
    &Function { name: "qc_normalize", arity: Some(2), returns: |_| Some(DataType::Utf8), invoke: normalize },
    &Function { name: "qc_to_base", arity: Some(2), returns: |_| Some(DataType::Utf8), invoke: to_base },
    &Function { name: "qc_from_base", arity: Some(2), returns: |_| Some(DataType::Int64), invoke: from_base },
];

fn normalize(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let row = |(text, form): (&str, &str)| {
        Ok(match form.to_uppercase().as_str() {
            "NFC" => Composing::new_nfc().normalize(text).into_owned(),
            "NFKC" => Composing::new_nfkc().normalize(text).into_owned(),
            "NFD" => Decomposing::new_nfd().normalize(text).into_owned(),
            "NFKD" => Decomposing::new_nfkd().normalize(text).into_owned(),
            _ => return Err(bad_value(format!("the form {form:?} is not NFC, NFD, NFKC or NFKD"))),
        })
    };
    let (values, forms) = (texts(&args[0])?, texts(&args[1])?);
    let rows = values.iter().zip(&forms).map(|(text, form)| text.zip(form).map(row).transpose());
    Ok(Arc::new(rows.collect::<Result<StringArray>>()?))
}

fn radix(base: i64) -> Result<u32> {
    let fits = u32::try_from(base).ok().filter(|base| (2..=36).contains(base));
    fits.ok_or_else(|| bad_value(format!("the base {base} is not between 2 and 36")))
}

fn to_base(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let row = |(number, base): (i64, i64)| {
        let base = u64::from(radix(base)?);
        let rests =
            std::iter::successors(Some(number.unsigned_abs()), |rest| (*rest >= base).then(|| rest / base));
        let digits = rests.filter_map(|rest| char::from_digit((rest % base) as u32, base as u32));
        let backwards: Vec<_> = digits.chain((number < 0).then_some('-')).collect();
        Ok(backwards.into_iter().rev().collect::<String>())
    };
    let (numbers, bases) = (integers(&args[0])?, integers(&args[1])?);
    let rows = numbers.iter().zip(&bases).map(|(number, base)| number.zip(base).map(row).transpose());
    Ok(Arc::new(rows.collect::<Result<StringArray>>()?))
}

fn from_base(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let row = |(digits, base): (&str, i64)| {
        i64::from_str_radix(digits, radix(base)?)
            .map_err(|_| bad_value(format!("{digits:?} is no BIGINT in base {base}")))
    };
    let (numbers, bases) = (texts(&args[0])?, integers(&args[1])?);
    let rows = numbers.iter().zip(&bases).map(|(digits, base)| digits.zip(base).map(row).transpose());
    Ok(Arc::new(rows.collect::<Result<Int64Array>>()?))
}

//! The guard around a function that can make much data, which asks for the memory before the function runs.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, resources_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature,
};

use super::estimates::{Arguments, Estimate, GROWING};
use super::{QueryMemory, SLICE_BYTES, used_bytes};

/// A function builds its result in a buffer that doubles, and often copies it once more.
const PEAK_PER_BYTE: usize = 3;

/// Puts the guard around each such function that has none yet.
pub(crate) fn guard_functions(state: &mut SessionState) -> Result<()> {
    let memory = QueryMemory::of(state.config());
    for &(name, estimate) in GROWING {
        if let Some(function) = state.scalar_functions().get(name).filter(|function| !can_grow(function)) {
            let guarded = Guarded { function: Arc::clone(function), estimate, memory: Arc::clone(&memory) };
            state.register_udf(Arc::new(guarded.into()))?;
        }
    }
    Ok(())
}

pub(crate) fn can_grow(function: &ScalarUDF) -> bool {
    function.inner().is::<Guarded>()
}

pub(crate) fn unguarded(function: &Arc<ScalarUDF>) -> &Arc<ScalarUDF> {
    function.inner().downcast_ref::<Guarded>().map_or(function, |guarded| &guarded.function)
}

thread_local! {
    /// Set while the caller could pass fewer rows: to how many parts it should cut them, once that is known.
    static PARTS: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The inner error is into how many parts to cut the rows, since a function would make too much of them all.
pub(crate) fn in_smaller_slices<T>(evaluate: impl FnOnce() -> Result<T>) -> Result<Result<T, usize>> {
    struct Reset;
    impl Drop for Reset {
        fn drop(&mut self) {
            PARTS.set(None);
        }
    }
    let _even_on_a_panic = Reset;
    PARTS.set(Some(1));
    let result = evaluate();
    match PARTS.get() {
        Some(parts @ 2..) => Ok(Err(parts)),
        _ => result.map(Ok),
    }
}

#[derive(Debug)]
struct Guarded {
    function: Arc<ScalarUDF>,
    estimate: Estimate,
    memory: Arc<QueryMemory>,
}

impl Guarded {
    /// An estimate may be far too high, so the rows go in slices, and what each has really made is counted.
    fn invoke_in_slices(&self, args: &ScalarFunctionArgs, sizes: &[usize]) -> Result<ArrayRef> {
        let (mut memory, mut made) = (self.memory.buffer("the result of a function"), 0_usize);
        let (mut slices, mut first) = (Vec::new(), 0);
        while first < sizes.len() {
            let (mut rows, mut bytes) = (1, sizes[first]);
            while let Some(next) =
                sizes.get(first + rows).filter(|next| bytes.saturating_add(**next) <= SLICE_BYTES)
            {
                (rows, bytes) = (rows + 1, bytes + next);
            }
            // The slices are copied once more, into one array.
            let room = memory.try_keep_room(bytes.saturating_mul(PEAK_PER_BYTE).saturating_add(made));
            room.map_err(|error| error.context(format!("in {}", self.name())))?;
            let slice = |value: &ColumnarValue| match value {
                ColumnarValue::Array(array) => ColumnarValue::Array(array.slice(first, rows)),
                scalar => scalar.clone(),
            };
            let args = ScalarFunctionArgs {
                args: args.args.iter().map(slice).collect(),
                number_rows: rows,
                ..args.clone()
            };
            let result = self.function.invoke_with_args(args)?.into_array(rows)?;
            (made, first) = (made + used_bytes(&result), first + rows);
            slices.push(result);
        }
        match &slices[..] {
            [only] => Ok(Arc::clone(only)),
            _ => Ok(concat(&Vec::from_iter(slices.iter().map(AsRef::as_ref)))?),
        }
    }
}

impl ScalarUDFImpl for Guarded {
    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let sizes = (self.estimate)(&Arguments { values: &args.args, rows: args.number_rows });
        // The cast makes 0 of NaN and of what is negative.
        let sizes: Vec<_> = sizes.into_iter().flatten().map(|size| size as usize).collect();
        let total = sizes.iter().fold(0_usize, |total, size| total.saturating_add(*size));
        if total <= SLICE_BYTES {
            return self.function.invoke_with_args(args);
        }
        if PARTS.get().is_some() {
            PARTS.set(Some(total.div_ceil(SLICE_BYTES / 2)));
            return resources_err!("{} needs fewer rows at a time", self.name());
        }
        self.invoke_in_slices(&args, &sizes).map(ColumnarValue::Array)
    }

    fn name(&self) -> &str {
        self.function.name()
    }

    fn aliases(&self) -> &[String] {
        self.function.aliases()
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        self.function.schema_name(args)
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.function.return_type(types)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.function.return_field_from_args(args)
    }

    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        self.function.simplify(args, context)
    }

    fn with_updated_config(&self, options: &ConfigOptions) -> Option<ScalarUDF> {
        let function = Arc::new(self.function.inner().with_updated_config(options)?);
        Some(Self { function, estimate: self.estimate, memory: Arc::clone(&self.memory) }.into())
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.function.documentation()
    }
}

impl PartialEq for Guarded {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}

impl Eq for Guarded {}

impl Hash for Guarded {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.function.hash(state);
    }
}

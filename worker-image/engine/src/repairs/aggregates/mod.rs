//! DataFusion's aggregates, with accumulators of ours around those that go wrong.

mod coding;
mod lists;
mod sliding;

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Documentation, GroupsAccumulator, ReversedUDAF, Signature,
    StatisticsArgs,
};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::lit;

use self::coding::{Coded, Coding};
use self::lists::Lists;
use self::sliding::Recomputing;

const REPAIRED: [&str; 11] =
    ["array_agg", "avg", "corr", "max", "min", "stddev", "stddev_pop", "string_agg", "sum", "var", "var_pop"];

pub(super) fn install(state: &mut SessionState) -> Result<()> {
    for name in REPAIRED {
        let original = state.udaf(name)?;
        state.register_udaf(Arc::new(AggregateUDF::from(Repaired(original))))?;
    }
    Ok(())
}

/// A plugin may have one of its own by that name.
pub(crate) fn is_built_in_sum(function: &AggregateUDF) -> bool {
    function.name() == "sum" && function.inner().is::<Repaired>()
}

/// It does not claim that a running `max` rises, as the original does: a NULL comes first either way.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Repaired(Arc<AggregateUDF>);

impl Repaired {
    fn coding(&self, input: &[FieldRef]) -> Option<Coding> {
        Coding::of(self.name(), input.first()?.data_type())
    }

    /// The original's accumulator for coded values.
    fn coded<Inner>(
        &self,
        coding: Coding,
        args: AccumulatorArgs,
        make: impl FnOnce(AccumulatorArgs) -> Result<Inner>,
    ) -> Result<Coded<Inner>> {
        let (fields, returned) = ([coding.field(&args.expr_fields[0])], args.return_type().clone());
        let exprs: [Arc<dyn PhysicalExpr>; 1] = [lit(ScalarValue::try_from(fields[0].data_type())?)];
        let return_field = coding.result_field(&args.return_field);
        let inner = make(AccumulatorArgs { return_field, expr_fields: &fields, exprs: &exprs, ..args })?;
        Ok(Coded::new(inner, coding, returned))
    }
}

impl AggregateUDFImpl for Repaired {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let Some(coding) = self.coding(args.input_fields) else { return self.0.state_fields(args) };
        let (input_fields, return_field) =
            (&[coding.field(&args.input_fields[0])], coding.result_field(&args.return_field));
        self.0.state_fields(StateFieldsArgs { input_fields, return_field, ..args })
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let Some(coding) = self.coding(args.expr_fields) else { return self.0.accumulator(args) };
        Ok(Box::new(self.coded(coding, args, |args| self.0.accumulator(args))?))
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        // The grouped `corr` works from sums of squares, which cancel out for large values.
        Lists::of(self.name(), &args).is_some()
            || (self.name() != "corr" && self.0.groups_accumulator_supported(args))
    }

    fn create_groups_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        if let Some(lists) = Lists::of(self.name(), &args) {
            return Ok(Box::new(lists));
        }
        let Some(coding) = self.coding(args.expr_fields) else {
            return self.0.create_groups_accumulator(args);
        };
        Ok(Box::new(self.coded(coding, args, |args| self.0.create_groups_accumulator(args))?))
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let is_float = |kind: &DataType| *kind == DataType::Float64;
        let coding = match self.coding(args.expr_fields) {
            // DataFusion has no sliding sum of distinct decimals.
            Some(Coding::Widened) if args.is_distinct => Coding::Bounded,
            Some(coding) => coding,
            None if is_float(args.return_type()) && args.expr_fields.len() == 1 && !args.is_distinct => {
                return Ok(Box::new(Recomputing::new(Arc::clone(&self.0), args)?));
            }
            None => return self.0.create_sliding_accumulator(args),
        };
        Ok(Box::new(self.coded(coding, args, |args| self.0.create_sliding_accumulator(args))?))
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        self.0.order_sensitivity()
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        // A reversed window would give their items backwards.
        match self.name() {
            "array_agg" | "string_agg" => ReversedUDAF::NotSupported,
            _ => self.0.reverse_udf(),
        }
    }

    fn with_beneficial_ordering(
        self: Arc<Self>,
        is_sorted: bool,
    ) -> Result<Option<Arc<dyn AggregateUDFImpl>>> {
        let original = self.0.as_ref().clone().with_beneficial_ordering(is_sorted)?;
        Ok(original.map(|original| Arc::new(Self(Arc::new(original))) as _))
    }

    fn supports_null_handling_clause(&self) -> bool {
        self.0.supports_null_handling_clause()
    }

    fn supports_within_group_clause(&self) -> bool {
        self.0.supports_within_group_clause()
    }

    fn is_descending(&self) -> Option<bool> {
        self.0.is_descending()
    }

    fn value_from_stats(&self, args: &StatisticsArgs) -> Option<ScalarValue> {
        let is_exact =
            matches!(self.name(), "min" | "max") && Coding::of(self.name(), args.return_type).is_none();
        self.0.value_from_stats(args).filter(|_| is_exact)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }
}

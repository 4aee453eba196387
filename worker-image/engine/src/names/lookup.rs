//! Finds the column that a name stands for, and spells the name so that DataFusion finds it too.

use std::collections::HashSet;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{
    Column, DFSchema, DataFusionError, Result, SchemaError, Span, plan_err, schema_datafusion_err,
};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::sql::sqlparser::ast::{AccessExpr, Expr, Ident, VisitMut};

use super::shared_columns::{Visible, columns_of};
use crate::common::ast::{call, field_of, is_random, lambda, marker, own_expressions, quoted, size, text};

/// An alias is written out where it is used, so aliases that use each other could double with each one.
const MAX_WRITTEN_OUT: usize = 2_000;

/// The columns of one `FROM`.
pub(super) struct Scope {
    /// Those that a name alone can mean.
    pub visible: Vec<Visible>,
    /// Also those that `USING` has merged.
    pub all: Vec<Visible>,
    /// The names that its query has in quotes.
    pub quoted: HashSet<String>,
}

pub(super) struct Resolver<'a> {
    pub context: &'a dyn RelationPlannerContext,
    /// The query's own comes last.
    pub scopes: &'a [Scope],
}

/// A name, and the expression that it stands for.
pub(super) type Alias = (String, Expr);

/// For a clause whose tables are planned already.
pub(crate) fn resolve_in_schema(
    node: &mut impl VisitMut,
    schema: &DFSchema,
    context: &dyn RelationPlannerContext,
) -> Result<()> {
    let visible = columns_of(schema);
    Resolver { context, scopes: &[Scope { all: visible.clone(), visible, quoted: HashSet::new() }] }
        .resolve(node, &[])
}

impl Resolver<'_> {
    pub fn is_exactly(&self, written: &Ident, name: &str) -> bool {
        self.context.normalize_ident(written.clone()) == name
    }

    pub fn may_be(&self, written: &Ident, name: &str) -> bool {
        written.value.to_lowercase() == name.to_lowercase()
    }

    /// The one of `names` that is meant.
    pub fn pick<'n, T>(&self, written: &Ident, names: &'n [T], name: impl Fn(&T) -> &str) -> Option<&'n T> {
        let exact = names.iter().rfind(|item| self.is_exactly(written, name(item)));
        let mut alike = names.iter().filter(|item| self.may_be(written, name(item)));
        exact.or_else(|| alike.next().filter(|_| alike.next().is_none()))
    }

    pub fn is_table_of(&self, table: &[Ident], column: &Visible) -> bool {
        let Expr::CompoundIdentifier(own) = &column.value else { return false };
        let own = &own[..own.len() - 1];
        table.len() <= own.len()
            && table.iter().rev().zip(own.iter().rev()).all(|(part, own)| self.may_be(part, &own.value))
    }

    /// The columns that the leading parts may mean, and the other parts, which are fields.
    fn matches<'s, 'p>(
        &self,
        scope: &'s Scope,
        parts: &'p [Ident],
        fits: &dyn Fn(&Ident, &Visible) -> bool,
    ) -> Option<(Vec<&'s Visible>, &'p [Ident])> {
        (0..parts.len()).rev().find_map(|at| {
            let columns = if at == 0 { &scope.visible } else { &scope.all };
            let is_meant = |column: &&Visible| {
                fits(&parts[at], column) && (at == 0 || self.is_table_of(&parts[..at], column))
            };
            let found: Vec<_> = columns.iter().filter(is_meant).collect();
            (!found.is_empty()).then(|| (found, &parts[at + 1..]))
        })
    }

    /// As in PostgreSQL, an outer `email` goes before the subquery's own `Email`. That is surely meant only if the
    /// subquery also has `"Email"`.
    fn check_not_captured(&self, name: &Ident) -> Result<()> {
        let has_exactly =
            |scope: &Scope| scope.visible.iter().any(|column| self.is_exactly(name, &column.name));
        let nearer =
            self.scopes.iter().rposition(has_exactly).map_or(&[][..], |found| &self.scopes[found + 1..]);
        let mut unnamed = nearer
            .iter()
            .flat_map(|scope| scope.visible.iter().filter(|column| !scope.quoted.contains(&column.name)));
        match unnamed.find(|column| self.may_be(name, &column.name)) {
            Some(own) => Err(ambiguity(name).context(format!(
                "for the subquery's own column, write {:?}; for the outer one, name its table",
                own.name
            ))),
            None => Ok(()),
        }
    }

    /// A table's name alone is its row.
    fn whole_row(&self, parts: &[Ident]) -> Option<(Expr, DataType)> {
        let own = self.scopes.last()?.all.iter().filter(|column| self.is_table_of(parts, column));
        let fields: Vec<_> = own.flat_map(|column| [text(&column.name), column.value.clone()]).collect();
        (!fields.is_empty()).then(|| (call("named_struct", fields), DataType::Null))
    }

    /// The value of a name, with its type if it is a column's.
    pub fn find(&self, parts: &[Ident], aliases: &[Alias]) -> Result<Option<(Expr, DataType)>> {
        if let [name] = parts {
            self.check_not_captured(name)?;
        }
        let search = |fits: &dyn Fn(&Ident, &Visible) -> bool| {
            self.scopes.iter().rev().find_map(|scope| self.matches(scope, parts, fits))
        };
        let exact = search(&|name, column| self.is_exactly(name, &column.name));
        let alias = self.pick(&parts[0], aliases, |(name, _)| name);
        let alike = || {
            search(&|name, column| {
                [&column.name].into_iter().chain(&column.other_names).any(|own| self.may_be(name, own))
            })
        };
        // In `lower(email) AS email, email`, the second is still the column, as it would be in its own case.
        let (value, kind, fields) = match (exact.or_else(alike), alias) {
            (Some((found, fields)), _) => match found[..] {
                [only] => (at_place_of(parts, only.value.clone()), only.kind.clone(), fields),
                _ => return Err(ambiguity(&parts[parts.len() - fields.len() - 1])),
            },
            (None, Some((name, value))) if is_random(value) => {
                return plan_err!(
                    "{name} is random, and would differ where it is used again; compute it in a CTE"
                );
            }
            (None, Some((name, value))) if size(value) > MAX_WRITTEN_OUT => {
                return plan_err!("{name} is too large to use again in its own SELECT; compute it in a CTE");
            }
            (None, Some((_, value))) => (value.clone(), DataType::Null, &parts[1..]),
            (None, None) => return Ok(self.whole_row(parts)),
        };
        Ok(Some(fields.iter().fold((value, kind), |(value, kind), name| self.field(value, &kind, name))))
    }

    fn field(&self, value: Expr, kind: &DataType, name: &Ident) -> (Expr, DataType) {
        // As in Spark, a list of structs gives a list of their fields.
        if let DataType::List(item) = kind {
            let parameter = marker("item");
            let (body, kind) = self.field(Expr::Identifier(parameter.clone()), item.data_type(), name);
            return (
                call("array_transform", vec![value, lambda(parameter, body)]),
                DataType::new_list(kind, true),
            );
        }
        let found = if let DataType::Struct(fields) = kind {
            self.pick(name, fields, |field| field.name())
        } else {
            None
        };
        match found {
            Some(field) => (field_of(value, field.name()), field.data_type().clone()),
            None => (field_of(value, &self.context.normalize_ident(name.clone())), DataType::Null),
        }
    }

    pub fn resolve(&self, node: &mut impl VisitMut, aliases: &[Alias]) -> Result<()> {
        let mut parameters = HashSet::new();
        own_expressions(node, |expr| {
            match expr {
                Expr::Lambda(lambda) => {
                    parameters
                        .extend(lambda.params.iter().map(|parameter| parameter.name.value.to_lowercase()));
                }
                Expr::CompoundFieldAccess { root, access_chain } => {
                    self.join_leading_names(root, access_chain)
                }
                _ => {}
            }
            Ok(())
        })?;
        own_expressions(node, |expr| {
            let parts = match &*expr {
                Expr::Identifier(name) => std::slice::from_ref(name),
                Expr::CompoundIdentifier(parts) => parts,
                // Within the brackets, DataFusion would know no outer column and no lambda's parameter.
                Expr::Array(array) => {
                    *expr = call("make_array", array.elem.clone());
                    return Ok(());
                }
                _ => return Ok(()),
            };
            if parameters.contains(&parts[0].value.to_lowercase()) {
                let field = |value, name| self.field(value, &DataType::Null, name).0;
                *expr = parts[1..].iter().fold(Expr::Identifier(parts[0].clone()), field);
            } else if let Some((value, _)) = self.find(parts, aliases)? {
                *expr = value;
            }
            Ok(())
        })
    }

    /// In `t.items[1].price`, `t.items` is one name, and `price` is a field and no column.
    fn join_leading_names(&self, root: &mut Expr, chain: &mut Vec<AccessExpr>) {
        let name = |access: &AccessExpr| match access {
            AccessExpr::Dot(Expr::Identifier(name)) => Some(name.clone()),
            _ => None,
        };
        if let Expr::Identifier(first) = root {
            let parts: Vec<_> = [first.clone()].into_iter().chain(chain.iter().map_while(name)).collect();
            if chain.drain(..parts.len() - 1).count() > 0 {
                *root = Expr::CompoundIdentifier(parts);
            }
        }
        for access in chain {
            if let Some(field) = name(access) {
                *access = AccessExpr::Dot(text(self.context.normalize_ident(field)));
            }
        }
    }

    /// For a clause in which DataFusion finds the select list's aliases, if they are spelt exactly.
    pub fn with_aliases(&self, node: &mut impl VisitMut, aliases: &[Alias]) -> Result<()> {
        let by_name = |(name, _): &Alias| (name.clone(), Expr::Identifier(quoted(name)));
        self.resolve(node, &aliases.iter().map(by_name).collect::<Vec<_>>())
    }
}

/// So that an error still points at the name that was written.
fn at_place_of(written: &[Ident], mut column: Expr) -> Expr {
    let own = match &mut column {
        Expr::Identifier(name) => std::slice::from_mut(name),
        Expr::CompoundIdentifier(parts) => parts,
        _ => &mut [],
    };
    own.iter_mut().for_each(|part| part.span = written[0].span);
    column
}

fn ambiguity(name: &Ident) -> DataFusionError {
    let mut field = Column::from_name(&name.value);
    Span::try_from_sqlparser_span(name.span).into_iter().for_each(|span| field.spans_mut().add_span(span));
    schema_datafusion_err!(SchemaError::AmbiguousReference { field: Box::new(field) })
}

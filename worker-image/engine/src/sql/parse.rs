use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::ExprSchemable;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::ExprWithAlias;
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, dialect_from_str};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Whitespace};

use super::dialect::StepLimitedDialect;
use super::limits::check_depth;
use super::tokens::{Words, adapt};
use crate::common::error::message;
use crate::repairs::repair_parsed;

const MAX_SQL_BYTES: usize = 1 << 20;
const MAX_STATEMENTS: usize = 5_000;

/// The statements of a script, with each `?` numbered as `$n`.
pub(crate) fn parse(sql: &str, state: &SessionState) -> Result<Vec<Statement>> {
    check_length(sql)?;
    let options = &state.config_options().sql_parser;
    let (dialect, mut tokens) = tokenize(without_mark(sql), state)?;
    check_depth(&tokens)?;
    number_placeholders(&mut tokens)?;
    join_digits(&mut tokens)?;
    adapt(&mut tokens, dialect.supports_lambda_functions());
    let words = Words::of(&tokens);
    let mut dialect = StepLimitedDialect::new(dialect, words.len());
    dialect.has_versions = (0..words.len()).any(|position| words.is_as_of(position));
    let parser = DFParserBuilder::new(tokens).with_dialect(&dialect);
    let statements = parser.with_recursion_limit(options.recursion_limit.get()).build()?.parse_statements();
    check_step_limit(&dialect)?;
    let mut statements = statements?;
    if statements.is_empty() {
        return plan_err!("the SQL holds no statement");
    }
    if statements.len() > MAX_STATEMENTS {
        return plan_err!("the SQL has {} statements; the limit is {MAX_STATEMENTS}", statements.len());
    }
    repair_parsed(statements.make_contiguous());
    Ok(statements.into())
}

/// The query of each statement that begins `CREATE [OR REPLACE] VIEW`, as it was written.
pub(crate) fn view_queries(sql: &str, state: &SessionState) -> Result<Vec<String>> {
    Ok(super::changes::view_queries(without_mark(sql), &tokenize(without_mark(sql), state)?.1))
}

pub(crate) fn planning_bytes(sql: &str, state: &SessionState) -> Result<usize> {
    check_length(sql)?;
    Ok(super::limits::planning_bytes(&tokenize(without_mark(sql), state)?.1))
}

fn check_length(sql: &str) -> Result<()> {
    if sql.len() > MAX_SQL_BYTES {
        return plan_err!("the SQL is {} bytes long; the limit is {MAX_SQL_BYTES}", sql.len());
    }
    Ok(())
}

fn without_mark(sql: &str) -> &str {
    sql.trim_start_matches('\u{feff}')
}

fn tokenize(sql: &str, state: &SessionState) -> Result<(Box<dyn Dialect>, Vec<TokenWithSpan>)> {
    let name = state.config_options().sql_parser.dialect;
    let dialect = dialect_from_str(name).ok_or_else(|| plan_datafusion_err!("unknown SQL dialect {name}"))?;
    let tokens = Tokenizer::new(dialect.as_ref(), sql).tokenize_with_location().map_err(ParserError::from)?;
    Ok((dialect, tokens))
}

/// One expression, with nothing after it.
pub(crate) fn expression(text: &str) -> Result<ExprWithAlias> {
    let mut tokens =
        Tokenizer::new(&GenericDialect, text).tokenize_with_location().map_err(ParserError::from)?;
    check_depth(&tokens)?;
    join_digits(&mut tokens)?;
    adapt(&mut tokens, false);
    let dialect = StepLimitedDialect::new(Box::new(GenericDialect), tokens.len());
    let mut parser = Parser::new(&dialect).with_tokens_with_locations(tokens);
    let expr = parser.parse_expr();
    check_step_limit(&dialect)?;
    let expr = expr?;
    parser.expect_token(&Token::EOF)?;
    Ok(ExprWithAlias { expr, alias: None })
}

fn check_step_limit(dialect: &StepLimitedDialect) -> Result<()> {
    if dialect.is_exhausted() {
        return plan_err!(
            "the SQL takes too many tries to parse; look for a slip inside deeply nested keywords, such as CAST"
        );
    }
    Ok(())
}

/// `1_000` would be 1 under the name `_000`.
fn join_digits(tokens: &mut [TokenWithSpan]) -> Result<()> {
    for at in 1..tokens.len() {
        if let (Token::Number(digits, _), Token::Word(word)) = (&tokens[at - 1].token, &tokens[at].token)
            && word.quote_style.is_none()
            && word
                .value
                .strip_prefix('_')
                .is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
        {
            let (joined, next) = (digits.clone() + &word.value.replace('_', ""), tokens.get(at + 1));
            let goes_on = next.is_some_and(|next| matches!(next.token, Token::Period | Token::Number(..)));
            if goes_on || !word.value.chars().all(|letter| letter == '_' || letter.is_ascii_digit()) {
                return plan_err!("write the number {digits}{word} without underscores");
            }
            tokens[at - 1].token = Token::Number(joined, false);
            tokens[at].token = Token::Whitespace(Whitespace::Space);
        }
    }
    Ok(())
}

fn number_placeholders(tokens: &mut [TokenWithSpan]) -> Result<()> {
    let (mut count, mut named) = (0, false);
    for token in tokens {
        match &mut token.token {
            Token::Placeholder(name) if name == "?" => {
                count += 1;
                *name = format!("${count}");
            }
            Token::Placeholder(_) => named = true,
            _ => {}
        }
    }
    if count > 0 && named {
        return plan_err!("use either ? or $ for parameters, not both");
    }
    Ok(())
}

/// The Arrow type of an SQL type such as `DECIMAL(15,2)`.
pub(crate) fn data_type(text: &str, state: &SessionState) -> Result<DataType> {
    let convert = || {
        let mut parser = Parser::new(&GenericDialect).try_with_sql(text)?;
        let parsed = parser.parse_data_type()?;
        parser.expect_token(&Token::EOF)?;
        let no_columns = DFSchema::empty();
        state.create_logical_expr(&format!("CAST(NULL AS {parsed})"), &no_columns)?.get_type(&no_columns)
    };
    convert().or_else(|error| plan_err!("{text:?} is not an SQL type: {}", message(&error)))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use datafusion::execution::SessionStateBuilder;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn seeded(cases: u32) -> Config {
        Config { failure_persistence: None, rng_seed: RngSeed::Fixed(6), ..Config::with_cases(cases) }
    }

    #[test]
    fn only_a_question_mark_that_is_a_parameter_is_numbered() {
        let state = SessionStateBuilder::new().build();
        let others = vec!["'?'", "'it''s ?'", "\"?\"", "1 /* ? */", "2 -- ?\n", "$$?$$", "'$1'"];
        proptest!(seeded(300), |(written in vec(prop_oneof![Just("?"), select(others)], 1..12))| {
            let mut numbers = 1..;
            let number = |item: &&str| match *item {
                "?" => format!("${}", numbers.next().unwrap()),
                other => other.to_owned(),
            };
            let numbered: Vec<_> = written.iter().map(number).collect();
            let parsed = |items: String| parse(&format!("SELECT {items}"), &state).unwrap()[0].to_string();
            prop_assert_eq!(parsed(written.join(",")), parsed(numbered.join(",")));
        });
    }

    #[test]
    fn no_text_makes_the_parser_panic() {
        let (state, parsed) = (SessionStateBuilder::new().build(), Cell::new(0));
        let pieces: Vec<_> = "SELECT |COPY |SET |?|$|$1|${|}|(|)|[|]|'|\"|;|,|.|/*|--|\n|\0|é|\u{feff}|1|a| "
            .split('|')
            .collect();
        proptest!(seeded(5000), |(pieces in vec(select(pieces), 0..8))| {
            parsed.set(parsed.get() + usize::from(parse(&pieces.concat(), &state).is_ok()));
        });
        assert!((1..5000).contains(&parsed.get()));
    }
}

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::ExprSchemable;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::{GenericDialect, dialect_from_str};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::message;

const MAX_SQL_BYTES: usize = 1 << 20;
/// A chain such as `a OR b OR …` becomes a tree as deep as it is long, and parts of the planner
/// walk it on the stack. An overflow there would end the process.
const MAX_CHAIN_TOKENS: usize = 10_000;
const MAX_JOINS_AND_SET_OPERATIONS: usize = 1_000;

/// The statements of a script, with each `?` numbered as `$n`.
pub(crate) fn parse(sql: &str, state: &SessionState) -> Result<Vec<Statement>> {
    if sql.len() > MAX_SQL_BYTES {
        return plan_err!("the SQL is {} bytes long; the limit is {MAX_SQL_BYTES}", sql.len());
    }
    let options = &state.config_options().sql_parser;
    let dialect = dialect_from_str(options.dialect)
        .ok_or_else(|| plan_datafusion_err!("unknown SQL dialect {}", options.dialect))?;
    let sql = sql.trim_start_matches('\u{feff}');
    let mut tokens =
        Tokenizer::new(dialect.as_ref(), sql).tokenize_with_location().map_err(ParserError::from)?;
    check_depth(&tokens)?;
    number_placeholders(&mut tokens)?;
    let parser = DFParserBuilder::new(tokens).with_dialect(dialect.as_ref());
    let statements =
        parser.with_recursion_limit(options.recursion_limit.get()).build()?.parse_statements()?;
    if statements.is_empty() {
        return plan_err!("the SQL holds no statement");
    }
    Ok(statements.into())
}

fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    // The length of the current chain, and what it was outside each open bracket.
    let (mut chain, mut outer, mut relations) = (0, Vec::new(), 0);
    for token in tokens {
        match &token.token {
            Token::Whitespace(_) => {}
            Token::SemiColon => (chain, relations) = (0, 0),
            Token::LParen | Token::LBracket | Token::LBrace => outer.push(chain),
            Token::RParen | Token::RBracket | Token::RBrace => chain = outer.pop().unwrap_or_default() + 1,
            Token::Comma => chain = outer.last().copied().unwrap_or_default(),
            Token::Word(word)
                if matches!(
                    word.keyword,
                    Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::JOIN
                ) =>
            {
                relations += 1;
            }
            _ => chain += 1,
        }
        if chain > MAX_CHAIN_TOKENS {
            return plan_err!(
                "an expression is longer than {MAX_CHAIN_TOKENS} tokens; use IN (…) or a table"
            );
        }
        if relations > MAX_JOINS_AND_SET_OPERATIONS {
            return plan_err!(
                "a statement has more than {MAX_JOINS_AND_SET_OPERATIONS} joins and set operations"
            );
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

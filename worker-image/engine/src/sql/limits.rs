//! Bounds on the shape of SQL, which keep planning within its stack and its memory.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

/// A chain such as `a OR b OR …` becomes a tree as deep as it is long, and parts of the planner
/// walk it on the stack. An overflow there would end the process.
const MAX_CHAIN_TOKENS: usize = 10_000;
const MAX_JOINS_AND_SET_OPERATIONS: usize = 1_000;
/// Holds whatever `datafusion.sql_parser.recursion_limit` is set to.
const MAX_OPEN_BRACKETS: usize = 1_000;

/// What planning takes for each expression, in all its copies. One has about two tokens.
pub(crate) const EXPRESSION_BYTES: usize = 2 << 10;
const PARSED_TOKEN_BYTES: usize = 200;

/// Statements are parsed together, and planned one at a time.
pub(super) fn planning_bytes(tokens: &[TokenWithSpan]) -> usize {
    let length = |statement: &[TokenWithSpan]| {
        statement.iter().filter(|token| !matches!(token.token, Token::Whitespace(_))).count()
    };
    let lengths = tokens.split(|token| token.token == Token::SemiColon).map(length);
    lengths.clone().sum::<usize>() * PARSED_TOKEN_BYTES + lengths.max().unwrap_or(0) * EXPRESSION_BYTES / 2
}

pub(super) fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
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
        if outer.len() > MAX_OPEN_BRACKETS {
            return plan_err!("brackets are nested more than {MAX_OPEN_BRACKETS} deep");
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

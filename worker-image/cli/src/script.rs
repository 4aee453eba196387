//! What the client needs to know of SQL text: where statements end, and where an error lies.

use std::sync::LazyLock;

use regex::Regex;
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

/// How much of a line is shown on each side of an error's position.
const CONTEXT_CHARS: usize = 60;
const IN_EARLIER: &str = r"in an earlier definition (\reset forgets them all): ";

/// Matches the position in a parser's or a planner's error.
static POSITION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r" at Line: (\d+), Column: (\d+)|at line (\d+), column (\d+): ").expect("a pattern")
});
static STATEMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^statement (\d+) of \d+: ").expect("a pattern"));

/// `None` while a quote or a comment is open.
fn tokens(sql: &str) -> Option<Vec<TokenWithSpan>> {
    let mut tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location().ok()?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    Some(tokens)
}

fn statements(tokens: &[TokenWithSpan]) -> impl Iterator<Item = &[TokenWithSpan]> {
    tokens.split(|token| token.token == Token::SemiColon).filter(|tokens| !tokens.is_empty())
}

pub fn is_complete(sql: &str) -> bool {
    tokens(sql).is_some_and(|tokens| tokens.last().is_none_or(|last| last.token == Token::SemiColon))
}

pub struct Statement<'a> {
    pub text: &'a str,
    first_word: Keyword,
}

impl Statement<'_> {
    /// Whether it changes a table, a view or a prepared statement.
    pub fn defines(&self) -> bool {
        use Keyword::*;
        let is_into =
            |token: &TokenWithSpan| matches!(&token.token, Token::Word(word) if word.keyword == INTO);
        [CREATE, DEALLOCATE, DELETE, DROP, INSERT, PREPARE, TRUNCATE, UPDATE].contains(&self.first_word)
            || ([SELECT, WITH].contains(&self.first_word) && tokens(self.text).iter().flatten().any(is_into))
    }

    /// Its words that are no keywords, as SQL reads them.
    pub fn names(&self) -> impl Iterator<Item = String> + use<> {
        tokens(self.text).into_iter().flatten().filter_map(|token| match token.token {
            Token::Word(word) if word.quote_style.is_some() => Some(word.value),
            Token::Word(word) if word.keyword == Keyword::NoKeyword => Some(word.value.to_lowercase()),
            _ => None,
        })
    }

    pub fn sets(&self) -> bool {
        [Keyword::SET, Keyword::RESET, Keyword::USE].contains(&self.first_word)
    }
}

pub fn split(sql: &str) -> Vec<Statement<'_>> {
    let offset = |Location { line, column }: Location| {
        let start: usize = sql.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
        start + sql[start..].chars().take(column as usize - 1).map(char::len_utf8).sum::<usize>()
    };
    let Some(tokens) = tokens(sql) else {
        return vec![Statement { text: sql, first_word: Keyword::NoKeyword }];
    };
    let statement = |tokens: &[TokenWithSpan]| {
        let first_word =
            if let Token::Word(word) = &tokens[0].token { word.keyword } else { Keyword::NoKeyword };
        Statement {
            text: &sql[offset(tokens[0].span.start)..offset(tokens[tokens.len() - 1].span.end)],
            first_word,
        }
    };
    statements(&tokens).map(statement).collect()
}

/// The server's message about a statement, with the line that it is about. `earlier` went before it in the request.
pub fn with_excerpt(message: &str, earlier: &str, sql: &str) -> String {
    let mut message = message.to_owned();
    if !earlier.is_empty() {
        let number = STATEMENT.captures(&message).and_then(|found| found[1].parse::<usize>().ok());
        let is_earlier = number.is_some_and(|number| number <= split(earlier).len());
        message = STATEMENT.replace(&message, if is_earlier { IN_EARLIER } else { "" }).into_owned();
        if is_earlier {
            return POSITION.replace(&message, "").into_owned();
        }
    }
    let stated = POSITION.captures(&message).and_then(|found| {
        let (_, [line, column]) = found.extract();
        let line = line.parse::<u64>().ok()?.checked_sub(earlier.lines().count() as u64)?;
        Some(Location { line, column: column.parse().ok()? })
    });
    let end = || Some(tokens(sql).filter(|_| message.contains("found: EOF"))?.last()?.span.end);
    match stated.or_else(end).and_then(|place| excerpt(sql, place)) {
        Some(excerpt) => format!("{}\n{excerpt}", POSITION.replace(&message, "")),
        None => message,
    }
}

fn excerpt(sql: &str, Location { line, column }: Location) -> Option<String> {
    let text = sql.lines().nth(line.checked_sub(1)? as usize)?.replace('\t', " ");
    let before = column.checked_sub(1)? as usize;
    let skipped = before.saturating_sub(CONTEXT_CHARS);
    let shown: String = text.chars().skip(skipped).take(2 * CONTEXT_CHARS).collect();
    let margin = format!("{line:>4} | ");
    Some(format!("{margin}{shown}\n{}^", " ".repeat(margin.len() + before - skipped)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_semicolon_ends_a_statement_only_outside_quotes_and_comments() {
        for open in ["SELECT 1", "SELECT ';", "SELECT 1 -- ;", "SELECT /* ;", "SELECT 1; SELECT"] {
            assert!(!is_complete(open), "{open}");
        }
        let sql = "SELECT 'é;'; -- one\n;create view v as\n select 1 -- two\n; ";
        assert!(is_complete(sql));
        let found: Vec<_> =
            split(sql).into_iter().map(|statement| (statement.text, statement.defines())).collect();
        assert_eq!(found, [("SELECT 'é;'", false), ("create view v as\n select 1", true)]);
    }

    #[test]
    fn an_error_points_at_its_place() {
        let earlier = "CREATE VIEW v AS\nSELECT 1;\n";
        for (message, earlier, sql, expected) in [
            ("found: x at Line: 2, Column: 3", "", "SELECT\n1 x y", "found: x\n   2 | 1 x y\n         ^"),
            ("found: x at Line: 3, Column: 1", earlier, "x", "found: x\n   1 | x\n       ^"),
            (
                "statement 2 of 2: at line 3, column 6: table 'w' not found",
                earlier,
                "FROM w",
                "table 'w' not found\n   1 | FROM w\n            ^",
            ),
            (
                "statement 1 of 2: at line 2, column 1: table 'w' not found",
                earlier,
                "FROM w",
                &format!("{IN_EARLIER}table 'w' not found"),
            ),
            (
                "statement 2 of 2: at line 2, column 3: No field named t.a.",
                "",
                "f(a);\nt.A",
                "statement 2 of 2: No field named t.a.\n   2 | t.A\n         ^",
            ),
            ("Divide by zero", "", "SELECT 1 / 0", "Divide by zero"),
        ] {
            assert_eq!(with_excerpt(message, earlier, sql), expected);
        }
    }
}

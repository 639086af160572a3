//! From the text of a query to its statements. Every tree that comes out is shallow enough to be walked by recursion.

mod expression;
mod lexer;
mod pattern;
mod statement;
mod tokens;
mod tree;

pub use pattern::Pattern;
pub use tree::*;

use lexer::Token;
use tokens::Tokens;

/// The error says what was found where, and what would be right.
type Parsed<T> = Result<T, String>;

/// The values of `$name`s.
pub type Bindings = serde_json::Map<String, serde_json::Value>;

pub fn parse(text: &str, bindings: &Bindings) -> Parsed<Vec<Statement>> {
    let (mut tokens, mut statements) = (Tokens::new(text, bindings)?, Vec::new());
    loop {
        while tokens.accept(";") {}
        if *tokens.peek() == Token::End {
            return Ok(statements);
        }
        statements.push(tokens.statement()?);
        if *tokens.peek() != Token::End {
            tokens.expect(";")?;
        }
    }
}

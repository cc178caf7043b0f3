//! A recursive-descent parser. From loosest to tightest: `OR`; `AND`; `=`, `<>` and `IS`; the other
//! comparisons; then signs and `NOT`, so that `NOT a = 1` means `(NOT a) = 1`.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::Expression;
use super::lexer::{self, Kind, Token};
use super::value::Number;
use crate::FilterError;

/// Bounds the recursion of parsing, evaluating and dropping.
const MAX_DEPTH: usize = 100;

type Parsed<T = Expression> = Result<T, FilterError>;

/// Like RocketMQ, ignores whatever follows a complete condition: `a LIKE 'x'` is just `a`.
pub fn parse(source: &str) -> Parsed {
    let mut parser = Parser { source, next: lexer::token_at(source, 0)?, depth: 0 };
    let first = parser.next;
    let expression = parser.disjunction()?;
    parser.condition(first, expression)
}

struct Parser<'a> {
    source: &'a str,
    next: Token<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn disjunction(&mut self) -> Parsed {
        self.joined("OR", Self::conjunction, Expression::Or)
    }

    fn conjunction(&mut self) -> Parsed {
        self.joined("AND", Self::equality, Expression::And)
    }

    fn joined(
        &mut self,
        keyword: &'static str,
        operand: fn(&mut Self) -> Parsed,
        join: fn(Vec<Expression>) -> Expression,
    ) -> Parsed {
        let (start, first) = (self.next, operand(self)?);
        if self.next.kind != Kind::Fixed(keyword) {
            return Ok(first);
        }
        let mut operands = vec![self.condition(start, first)?];
        while self.accept(keyword)? {
            let (start, next) = (self.next, operand(self)?);
            operands.push(self.condition(start, next)?);
        }
        Ok(join(operands))
    }

    fn equality(&mut self) -> Parsed {
        self.chain(&["=", "<>", "IS"], Self::comparison, Self::equality_with)
    }

    fn comparison(&mut self) -> Parsed {
        let operators =
            ["<", "<=", ">", ">=", "NOT", "BETWEEN", "IN", "CONTAINS", "STARTSWITH", "ENDSWITH"];
        self.chain(&operators, Self::unary, Self::comparison_with)
    }

    /// Parses operators that group to the left.
    fn chain(
        &mut self,
        operators: &[&str],
        first: fn(&mut Self) -> Parsed,
        extend: fn(&mut Self, Expression) -> Parsed,
    ) -> Parsed {
        let mut left = first(self)?;
        let mut is_chained = false;
        while matches!(self.next.kind, Kind::Fixed(operator) if operators.contains(&operator)) {
            if is_chained {
                // `a = b = c` deepens the tree on top of what is parsed, so the level stays spent.
                self.descend()?;
            }
            left = extend(self, left)?;
            is_chained = true;
        }
        Ok(left)
    }

    fn equality_with(&mut self, left: Expression) -> Parsed {
        let operator = self.advance()?;
        if operator.kind == Kind::Fixed("IS") {
            let is_negated = self.accept("NOT")?;
            self.expect("NULL")?;
            let is_null = Expression::Equal(Box::new([left, Expression::Truth(None)]));
            return Ok(negated_if(is_negated, is_null));
        }
        let pair = [left, self.comparison()?];
        let problem = match pair {
            [Expression::Truth(None), _] | [_, Expression::Truth(None)] => {
                "write IS NULL or IS NOT NULL to test for a missing property"
            }
            [Expression::Truth(_), Expression::Number(_) | Expression::Text(_)] => {
                "TRUE and FALSE cannot be compared with a number or a string"
            }
            _ => {
                let is_negated = operator.kind == Kind::Fixed("<>");
                return Ok(negated_if(is_negated, Expression::Equal(Box::new(pair))));
            }
        };
        Err(self.error(operator, problem))
    }

    fn comparison_with(&mut self, left: Expression) -> Parsed {
        let is_negated = self.accept("NOT")?;
        let keyword = if let Kind::Fixed(keyword) = self.next.kind { keyword } else { "" };
        match (keyword, is_negated) {
            ("<", false) => self.ordering(left, Ordering::is_lt),
            ("<=", false) => self.ordering(left, Ordering::is_le),
            (">", false) => self.ordering(left, Ordering::is_gt),
            (">=", false) => self.ordering(left, Ordering::is_ge),
            ("BETWEEN", _) => self.between(left, is_negated),
            ("IN", _) => Ok(negated_if(is_negated, self.list(left)?)),
            ("CONTAINS", _) => self.search(left, |text, it| text.contains(it), is_negated),
            ("STARTSWITH", _) => self.search(left, |text, it| text.starts_with(it), is_negated),
            ("ENDSWITH", _) => self.search(left, |text, it| text.ends_with(it), is_negated),
            _ => Err(self.unexpected("BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH")),
        }
    }

    fn ordering(&mut self, left: Expression, test: fn(Ordering) -> bool) -> Parsed {
        let operator = self.advance()?;
        let pair = [left, self.unary()?];
        self.check_numeric(operator, &pair)?;
        Ok(Expression::Compare(Box::new(pair), test))
    }

    fn between(&mut self, subject: Expression, is_negated: bool) -> Parsed {
        let operator = self.advance()?;
        let low = self.unary()?;
        self.expect("AND")?;
        let operands = [subject, low, self.unary()?];
        self.check_numeric(operator, &operands)?;
        if let [_, Expression::Number(low), Expression::Number(high)] = operands
            && !is_negated
            && low.compare(high).is_gt()
        {
            return Err(self.error(operator, "the lower bound is above the upper one"));
        }
        Ok(negated_if(is_negated, Expression::Between(Box::new(operands))))
    }

    fn list(&mut self, subject: Expression) -> Parsed {
        let operator = self.advance()?;
        if !matches!(subject, Expression::Property(_)) {
            return Err(self.error(operator, "IN needs a property name before it"));
        }
        self.expect("(")?;
        let mut texts = BTreeSet::from([self.quoted()?]);
        while self.accept(",")? {
            texts.insert(self.quoted()?);
        }
        self.expect(")")?;
        Ok(Expression::In(Box::new(subject), texts))
    }

    fn search(
        &mut self,
        left: Expression,
        test: fn(&str, &str) -> bool,
        is_negated: bool,
    ) -> Parsed {
        self.advance()?;
        let needle = self.quoted()?;
        Ok(Expression::Search { subject: Box::new(left), test, needle, expected: !is_negated })
    }

    fn unary(&mut self) -> Parsed {
        self.descend()?;
        let expression = if self.accept("+")? {
            self.unary()?
        } else if self.accept("-")? {
            Expression::Minus(Box::new(self.unary()?))
        } else if self.accept("NOT")? {
            let (start, inner) = (self.next, self.unary()?);
            Expression::Not(Box::new(self.condition(start, inner)?))
        } else if self.accept("(")? {
            let inner = self.disjunction()?;
            self.expect(")")?;
            inner
        } else {
            self.atom()?
        };
        self.depth -= 1;
        Ok(expression)
    }

    fn atom(&mut self) -> Parsed {
        let atom = match self.next.kind {
            Kind::Quoted => return self.quoted().map(Expression::Text),
            Kind::Name => Expression::Property(self.next.text.into()),
            Kind::Integer | Kind::Decimal => {
                Expression::Number(number(self.next).map_err(|why| self.error(self.next, why))?)
            }
            Kind::Fixed("TRUE") => Expression::Truth(Some(true)),
            Kind::Fixed("FALSE") => Expression::Truth(Some(false)),
            Kind::Fixed("NULL") => Expression::Truth(None),
            _ => return Err(self.unexpected("a property name or a value")),
        };
        self.advance()?;
        Ok(atom)
    }

    fn quoted(&mut self) -> Parsed<String> {
        if self.next.kind != Kind::Quoted {
            return Err(self.unexpected("a string in single quotes"));
        }
        let text = self.advance()?.text;
        Ok(text[1..text.len() - 1].replace("''", "'"))
    }

    fn condition(&self, start: Token<'_>, expression: Expression) -> Parsed {
        match expression {
            Expression::Number(_) | Expression::Text(_) | Expression::Minus(_) => {
                Err(self.error(start, "expected a condition, found only a value"))
            }
            _ => Ok(expression),
        }
    }

    fn check_numeric(&self, operator: Token<'_>, operands: &[Expression]) -> Parsed<()> {
        use Expression::{Minus, Number, Property};
        if operands.iter().all(|it| matches!(it, Number(_) | Property(_) | Minus(_))) {
            return Ok(());
        }
        let problem = format!("{} works only on numbers and properties", operator.text);
        Err(self.error(operator, &problem))
    }

    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error(self.next, &format!("it nests more than {MAX_DEPTH} deep")));
        }
        Ok(())
    }

    fn advance(&mut self) -> Parsed<Token<'a>> {
        let token = self.next;
        self.next = lexer::token_at(self.source, token.start + token.text.len())?;
        Ok(token)
    }

    fn accept(&mut self, fixed: &'static str) -> Parsed<bool> {
        let is_next = self.next.kind == Kind::Fixed(fixed);
        if is_next {
            self.advance()?;
        }
        Ok(is_next)
    }

    fn expect(&mut self, fixed: &'static str) -> Parsed<()> {
        if self.accept(fixed)? { Ok(()) } else { Err(self.unexpected(fixed)) }
    }

    fn unexpected(&self, wanted: &str) -> FilterError {
        let found = match self.next.kind {
            Kind::End => "the end".into(),
            _ => format!("{:?}", self.next.text.chars().take(40).collect::<String>()),
        };
        self.error(self.next, &format!("expected {wanted}, found {found}"))
    }

    fn error(&self, token: Token<'_>, problem: &str) -> FilterError {
        lexer::error_at(self.source, token.start, problem)
    }
}

fn negated_if(is_negated: bool, expression: Expression) -> Expression {
    if is_negated { Expression::Not(Box::new(expression)) } else { expression }
}

/// An integer gets the narrowest type that holds it, even with an `L`.
fn number(token: Token<'_>) -> Result<Number, &'static str> {
    const TOO_LARGE: &str = "this number is too large";
    if token.kind == Kind::Integer {
        let long: i64 = token.text.trim_end_matches(['l', 'L']).parse().map_err(|_| TOO_LARGE)?;
        return Ok(long.try_into().map_or(Number::Long(long), Number::Int));
    }
    match token.text.parse::<f64>() {
        Ok(0.0) => Err("RocketMQ refuses a decimal number that is zero; write 0"),
        Ok(double) if double.is_finite() => Ok(Number::Double(double)),
        _ => Err(TOO_LARGE),
    }
}

//! What each LaTeX command, word and sign means in a formula.

use super::tree::{Constant, Function, Link, Ratio, Sign};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    /// Digits with at most one point, and perhaps a power of ten after `e`.
    Digits(String),
    /// Latin or Greek.
    Letter(char),
    /// A word, in lower case.
    Word(String),
    /// An operator or a bracket. Those of a set are `⦃` and `⦄`, since plain braces only group.
    Mark(char),
    Constant(Constant),
    Function(Function),
    Sign(Sign),
    Link(Link),
    Scale(i32),
    Fraction,
    Binomial,
    Root,
    /// A bar over a name, or over the digits that a decimal repeats.
    Overline,
    BeginMatrix,
    EndMatrix,
    NewRow,
}

const GREEK: [(&str, char); 25] = [
    ("alpha", 'α'),
    ("beta", 'β'),
    ("gamma", 'γ'),
    ("delta", 'δ'),
    ("epsilon", 'ε'),
    ("zeta", 'ζ'),
    ("eta", 'η'),
    ("theta", 'θ'),
    ("kappa", 'κ'),
    ("lambda", 'λ'),
    ("mu", 'μ'),
    ("nu", 'ν'),
    ("xi", 'ξ'),
    ("rho", 'ρ'),
    ("sigma", 'σ'),
    ("tau", 'τ'),
    ("phi", 'φ'),
    ("chi", 'χ'),
    ("psi", 'ψ'),
    ("omega", 'ω'),
    ("Gamma", 'Γ'),
    ("Delta", 'Δ'),
    ("Phi", 'Φ'),
    ("Omega", 'Ω'),
    ("ell", 'l'),
];

/// Words that are too short, or too like a product of variables, to be told by their shape.
const SHORT_WORDS: &str = "am an as at be by cm de do es est ft he hr hrs if in is it kg km kph la lb lbs le mg ml mL mm \
                           mph my no No of on or oz pct pm so So sq to up we We It In If";

/// Whether a run of Latin letters is a word, such as `cm` or `miles`, and not a product such as `xy` or `abc`.
pub fn is_word(letters: &str) -> bool {
    let has_vowel = letters.contains(['a', 'e', 'i', 'o', 'u', 'A', 'E', 'I', 'O', 'U']) || letters.ends_with("ly");
    let is_run = letters.as_bytes().is_sorted_by(|a, b| a < b && b - a < 4) || letters.len() < 3;
    let is_points = letters.len() < 5 && letters.bytes().all(|letter| letter.is_ascii_uppercase());
    let ends_in_variables = letters.len() < 5 && ["xy", "yz", "xz"].iter().any(|end| letters.ends_with(end));
    (has_vowel && !is_run && !is_points && !ends_in_variables) || SHORT_WORDS.split(' ').any(|word| word == letters)
}

/// Whether a word has a meaning in a formula, as `sqrt` and `pi` do.
pub fn is_term(word: &str) -> bool {
    named(word).is_some_and(|token| !matches!(token, Token::Link(_)))
}

fn ratio(name: &str) -> Option<Ratio> {
    Some(match name {
        "sin" => Ratio::Sin,
        "cos" => Ratio::Cos,
        "tan" => Ratio::Tan,
        "cot" => Ratio::Cot,
        "sec" => Ratio::Sec,
        "csc" => Ratio::Csc,
        _ => return None,
    })
}

/// The names that mean the same with and without a backslash.
pub(super) fn named(name: &str) -> Option<Token> {
    Some(match name {
        "pi" => Token::Constant(Constant::Pi),
        "infty" | "inf" | "infinity" | "oo" => Token::Constant(Constant::Infinity),
        "sqrt" => Token::Root,
        "exp" => Token::Function(Function::Exp),
        "ln" => Token::Function(Function::Ln),
        "log" | "lg" => Token::Function(Function::Log),
        "abs" => Token::Function(Function::Abs),
        "floor" => Token::Function(Function::Floor),
        "ceil" => Token::Function(Function::Ceiling),
        "degree" | "degrees" | "deg" => Token::Mark('°'),
        "percent" => Token::Scale(-2),
        "thousand" => Token::Scale(3),
        "million" => Token::Scale(6),
        "billion" => Token::Scale(9),
        "trillion" => Token::Scale(12),
        "and" | "und" | "et" | "和" | "且" => Token::Link(Link::Comma),
        "or" | "oder" | "ou" | "或" => Token::Link(Link::Or),
        "alpha" | "beta" | "theta" | "lambda" | "omega" => return greek(name),
        _ => Token::Function(
            (ratio(name).map(Function::Circular))
                .or_else(|| ratio(name.strip_prefix("arc")?).map(Function::Inverse))
                .or_else(|| ratio(name.strip_suffix('h')?).map(Function::Hyperbolic))?,
        ),
    })
}

fn greek(name: &str) -> Option<Token> {
    GREEK.iter().find(|(known, _)| *known == name.trim_start_matches("var")).map(|(_, letter)| Token::Letter(*letter))
}

pub(super) fn command(name: &str) -> Option<Token> {
    let sign = match name {
        "frac" | "dfrac" | "tfrac" | "cfrac" => return Some(Token::Fraction),
        "binom" | "dbinom" | "tbinom" => return Some(Token::Binomial),
        "overline" | "bar" => return Some(Token::Overline),
        "cdot" | "times" | "ast" => '*',
        "div" | "over" => '/',
        "pm" => '±',
        "mp" => '∓',
        "circ" => '°',
        "le" | "leq" | "leqslant" => '≤',
        "ge" | "geq" | "geqslant" => '≥',
        "lt" => '<',
        "gt" => '>',
        "ne" | "neq" => '≠',
        "approx" | "simeq" => '≈',
        "equiv" => '=',
        "in" => '∈',
        "cup" => '∪',
        "setminus" | "backslash" => '∖',
        "emptyset" | "varnothing" => '∅',
        "lbrace" => '⦃',
        "rbrace" => '⦄',
        "langle" => '(',
        "rangle" => ')',
        "lbrack" => '[',
        "rbrack" => ']',
        "lfloor" => '⌊',
        "rfloor" => '⌋',
        "lceil" => '⌈',
        "rceil" => '⌉',
        "vert" | "lvert" | "rvert" | "mid" => '|',
        "colon" => ':',
        "prime" => '\'',
        _ => return named(name).or_else(|| greek(name)),
    };
    Some(symbol(sign))
}

pub(super) fn symbol(sign: char) -> Token {
    match sign {
        '=' => Token::Sign(Sign::Equal),
        '≈' => Token::Sign(Sign::About),
        '≠' => Token::Sign(Sign::Unequal),
        '<' => Token::Sign(Sign::Less),
        '≤' | '⩽' => Token::Sign(Sign::AtMost),
        '>' => Token::Sign(Sign::Greater),
        '≥' | '⩾' => Token::Sign(Sign::AtLeast),
        '∈' => Token::Sign(Sign::In),
        ',' | ';' | '、' => Token::Link(Link::Comma),
        '%' => Token::Scale(-2),
        'π' => Token::Constant(Constant::Pi),
        '∞' => Token::Constant(Constant::Infinity),
        '√' => Token::Root,
        '×' | '·' | '⋅' | '∗' => Token::Mark('*'),
        '÷' | '⁄' => Token::Mark('/'),
        '∘' => Token::Mark('°'),
        '⟨' => Token::Mark('('),
        '⟩' => Token::Mark(')'),
        'Α'..='ω' => Token::Letter(sign),
        _ => Token::Mark(sign),
    }
}

/// Commands that only change how a formula looks. Their braces stay, as a group.
pub(super) fn is_decoration(name: &str) -> bool {
    const NAMES: &str = "left right big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr middle displaystyle textstyle quad \
                         qquad boxed fbox mathbf mathit mathsf boldsymbol bm bf rm vec overrightarrow underline large \
                         Large phantom pounds euro textdollar angle triangle";
    NAMES.split(' ').any(|known| known == name)
}

/// Commands whose argument is words.
pub(super) fn is_text(name: &str) -> bool {
    name.starts_with("text") || matches!(name, "mbox" | "mathrm" | "operatorname" | "emph")
}

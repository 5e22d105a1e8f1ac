use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::grade::fixtures::*;

fn check(kind: CheckKind, values: &[&str]) -> Check {
    let values = values.iter().map(|&value| value.into()).collect();
    Check { kind, values, all: false, ignore_case: true, negate: false, extract: None }
}

fn run(check: &Check, answer: &str) -> Result<bool, CheckError> {
    let values: Vec<_> = check.values.iter().map(|value| vec![value.clone()]).collect();
    Ok(Checker::new(check, &[], None)?.grade(&Answer::of_text(answer), &[], &values)?.grade.label.as_deref()
        == Some("pass"))
}

#[track_caller]
fn sorts(check: &Check, passing: &[&str], failing: &[&str]) {
    for (answers, expected) in [(passing, true), (failing, false)] {
        for answer in answers {
            assert_eq!(run(check, answer), Ok(expected), "{answer}");
        }
    }
}

fn number(value: &str, tolerance: &str, relative: bool) -> Check {
    check(CheckKind::Number { tolerance: exact(tolerance), relative }, &[value])
}

fn choice(options: &[&str], value: &str) -> Check {
    check(CheckKind::Choice { options: options.iter().map(|&option| option.into()).collect() }, &[value])
}

#[test]
fn text_checks_honour_their_options() {
    let equals = check(CheckKind::Equals, &["Paris", "a\r\nb"]);
    sorts(&equals, &[" paris\n", "a\nb"], &["Paris."]);
    sorts(&Check { ignore_case: false, ..equals }, &["Paris"], &["paris"]);
    let both = Check { all: true, ..check(CheckKind::Contains, &["red", "blue"]) };
    sorts(&both, &["Blue and red"], &["red"]);
    sorts(&Check { negate: true, ..both }, &["red"], &["blue, red"]);
    sorts(&check(CheckKind::Regex, &[r"^\d{4}$"]), &["1969\n"], &["in 1969"]);
}

#[test]
fn text_is_compared_as_a_reader_sees_it() {
    let equals = check(CheckKind::Equals, &["José O'Neill, 7-9 May", "10²"]);
    sorts(&equals, &["\u{feff}Jose\u{301} O’Neill,\u{a0}７–9 M\u{200b}ay"], &["Jose O'Neill, 7-9 May", "102"]);
    sorts(&check(CheckKind::Regex, &["can't go"]), &["I can’t\u{a0}go"], &["cant go"]);
    sorts(&check(CheckKind::Regex, &["—"]), &["a—b"], &["a-b"]);
}

#[test]
fn an_answer_with_nothing_to_read_fails_even_when_negated() {
    sorts(&Check { negate: true, ..number("5", "0", false) }, &["6"], &["5", "none"]);
    let extract = Some(r"CITY: (\w+)".to_owned().try_into().unwrap());
    sorts(&Check { extract, negate: true, ..check(CheckKind::Equals, &["Oslo"]) }, &["CITY: Rome"], &["Rome"]);
}

#[test]
fn the_last_number_is_compared_exactly() {
    sorts(
        &number("1,200", "0", false),
        &["3 boxes cost $1,200.00.", "1.2e3", "pages 5-1200"],
        &["1200 or 7", "", "-1200"],
    );
    sorts(&number("3.8", "0.3", false), &["4.1"], &["4.11"]);
    sorts(&number("-0.5", "0.1", true), &["−.55", "-1/2", "-$0.50"], &["0.5", "-0.56", "1/0"]);
}

#[test]
fn a_choice_is_the_one_option_picked() {
    let picks_b =
        ["b", "(B)", "B. A is wrong.", "A is tempting. The answer is **B**.", "A cat fits B best.", r"\boxed{B}"];
    sorts(&choice(&["A", "B", "C"], "B"), &picks_b, &["A", "B or C", "Either B or C", "Bananas", "Answer: C, not B"]);
    sorts(&choice(&["A", "B"], "A"), &["A", "A is right"], &["A good question.", "The answer is a mystery."]);
    sorts(&choice(&["yes", "no"], "no"), &["No, it is not.", "I would say NO"], &["Not sure", "yes and no"]);
}

#[test]
fn json_is_parsed_validated_and_compared() {
    let schema = Some(json!({"type": "object", "required": ["n"]}));
    sorts(&check(CheckKind::Json { schema }, &[]), &["```json\n{\"n\": 1}\n```"], &["{}", "Here: {\"n\": 1}"]);
    let equal = check(CheckKind::Json { schema: None }, &[r#"{"a": 1, "b": [2]}"#]);
    sorts(&equal, &[r#"{"b": [2.0], "a": 1}"#], &[r#"{"a": 1}"#]);
}

#[test]
fn words_are_counted_whole() {
    let f1 = check(CheckKind::F1 { threshold: Some(exact("0.8")) }, &["the Eiffel Tower", "東京"]);
    sorts(&f1, &["Eiffel tower, Paris", "東京都"], &["a tower"]);
    let weights = ["3", "1"].map(exact).into();
    let keywords = check(CheckKind::Keywords { weights, threshold: exact("0.75") }, &["cat", "dog"]);
    sorts(&keywords, &["A Cat."], &["dog category"]);
    let numbers = check(CheckKind::F1 { threshold: Some(exact("1")) }, &["3.14", "-5", "1,200", "1/2"]);
    sorts(&numbers, &["3.14.", "(−5)", "$1200"], &["314", "5", "12", "1,2"]);
    let three = check(CheckKind::Keywords { weights: vec![exact("1")], threshold: exact("1") }, &["3"]);
    sorts(&three, &["It is 3."], &["3.14", "0.3"]);
}

#[test]
fn a_faulty_expectation_is_an_error_and_not_a_grade() {
    let remote = Some(json!({"$ref": "other.json"}));
    for faulty in [
        check(CheckKind::Contains, &[" "]),
        check(CheckKind::Regex, &["("]),
        check(CheckKind::Json { schema: remote }, &[]),
        number("3,5", "0", false),
        choice(&["A", "B"], "E"),
    ] {
        assert!(run(&faulty, "A 3").is_err(), "{faulty:?}");
    }
}

#[test]
fn a_rubric_lends_its_best_and_worst() {
    let checker = Checker::new(&check(CheckKind::Equals, &["x"]), &[], Some(&right_or_wrong())).unwrap();
    let labels = ["x", "y"].map(|answer| {
        checker.grade(&Answer::of_text(answer), &[], &[vec!["x".into()]]).unwrap().grade.label.unwrap().to_string()
    });
    assert_eq!(labels, ["correct", "incorrect"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_closing_number_is_found_after_any_text(before in ".*", whole in -999_999..999_999i64, cents in 0..100) {
        let value = format!("{whole}.{cents:02}");
        prop_assert_eq!(run(&number(&value, "0", false), &format!("{before}\n{value}.")), Ok(true));
    }

    #[test]
    fn an_announced_choice_outranks_any_text(before in ".*") {
        prop_assert_eq!(run(&choice(&["A", "É"], "É"), &format!("{before}\nAnswer: é")), Ok(true));
    }
}

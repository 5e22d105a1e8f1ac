//! `hypotheses`: options that fit their measure, and measures that fit their grader.

use std::collections::BTreeSet;

use super::from_yaml::table;
use super::key_path::{quoted, suggest};
use super::scalars::{Count, Share, Word, words};
use crate::condition::{Condition, ThresholdUnit};
use crate::exact::Exact;
use crate::stored::{
    ArmName, Bound, Grader, GraderName, Hypothesis, Inference, Marks, Measure, Missing, Panel, Rubric, Spec, Test,
};

table! {
    struct HypothesisKeys {
        /// The claim in your own words, for the manifest and the report.
        title: Word,
        /// Measure the least pairwise Cohen's kappa among this panel's members.
        kappa: GraderName,
        /// Measure the mean score of the first of these two arms minus that of the second.
        delta: Vec<ArmName>,
        /// Measure this arm's mean score.
        mean: ArmName,
        /// Count the units that have this flag of the panel in `by`.
        count: Word,
        /// The grader whose scores are measured.
        by: GraderName,
        /// For a delta: count the items whose own difference meets `pass`, and pass from this many up.
        on_items: Count,
        /// The condition for PASS.
        pass: Condition = "state the condition for PASS, such as \">= 0.70\"",
        /// A looser condition, for BORDERLINE.
        borderline: Condition,
        /// Measure this dimension of the rubric only.
        dimension: Word,
        /// Apply the conditions to this end of the 95% interval, or to the value alone.
        bound: Bound,
        /// A delta fails unless this test's one-sided p is below `alpha`.
        test: Test,
        /// The error rate of `test` or `sequential`. Default: 0.05.
        alpha: Share,
        /// Decide a mean or delta as soon as an anytime-valid confidence sequence does.
        sequential: bool,
        /// What to do about missing grades. Default: strict, or exclude for kappa.
        missing: Missing,
        /// Report it, but let it decide nothing.
        advisory: bool,
    }
}

words! {
    Bound { "lower" => Bound::Lower, "upper" => Bound::Upper, "value" => Bound::Value }
    Test { "fisher" => Test::Fisher, "mcnemar" => Test::Mcnemar, "permutation" => Test::Permutation }
    Missing {
        "strict" => Missing::Strict, "exclude" => Missing::Exclude, "lowest" => Missing::Lowest, "worst" => Missing::Worst
    }
}

impl HypothesisKeys {
    /// `spec` has its rubrics and graders by now.
    pub fn resolve(&self, spec: &Spec) -> Option<Hypothesis> {
        let (measure, inference) = (self.measure(), self.inference());
        let measure = measure?;
        let is_kappa = matches!(measure, Measure::Kappa { .. });
        if is_kappa && self.missing.get().is_some_and(|missing| *missing != Missing::Exclude) {
            self.missing.refuse("kappa is over the units that every member graded", "remove it, or write `exclude`");
        }
        let is_bare_difference = matches!(measure, Measure::Delta { on_items: None, .. }) && inference.is_none();
        let mut hypothesis = Hypothesis {
            title: self.title.value(),
            measure,
            pass: self.pass.value()?,
            borderline: self.borderline.value(),
            dimension: None,
            bound: self.bound.value().or(is_bare_difference.then_some(Bound::Evidence)),
            inference,
            missing: self.missing.value().unwrap_or(if is_kappa { Missing::Exclude } else { Missing::Strict }),
            advisory: self.advisory.is_on(),
        };
        let grader = spec.graders.get(hypothesis.grader())?;
        hypothesis.dimension = self.dimension(spec.rubric_of(hypothesis.grader()));
        // A lock or run of an earlier release may have registered this, and then goes on by it.
        let is_registered = || {
            let registered = self.place.files().registered.spec.clone();
            let is_same =
                |known: &Hypothesis| (&known.measure, &known.dimension) == (&hypothesis.measure, &hypothesis.dimension);
            registered.hypotheses.values().any(is_same) && registered.checks_in(hypothesis.grader()).next().is_some()
        };
        if hypothesis.dimension.is_some() && spec.checks_in(hypothesis.grader()).next().is_some() && !is_registered() {
            let cause = "a check gives one verdict on the whole answer, and none on a dimension";
            self.dimension.refuse(cause, "remove it, or measure by a grader with no check in it");
        }
        self.check_grader(&hypothesis, grader, spec);
        self.check_conditions(&hypothesis, spec);
        self.check_exact_test(&hypothesis, spec);
        Some(hypothesis)
    }

    fn measure(&self) -> Option<Measure> {
        let kind = self.place.kind(
            "a hypothesis",
            &[
                ("kappa", &["dimension", "bound"]),
                ("delta", &["by", "dimension", "bound", "test", "on_items"]),
                ("mean", &["by", "dimension", "bound"]),
                ("count", &["by"]),
            ],
        )?;
        if self.sequential.is_on() && matches!(kind, "kappa" | "count") {
            let cause = format!("`sequential` is for a mean or a delta, and cannot decide a `{kind}`");
            self.sequential.refuse(cause, "remove it, or set the phase's `stop_when_decided`");
        }
        if kind == "kappa" {
            return Some(Measure::Kappa { panel: self.kappa.value()? });
        }
        let by = self.by.require("name the grader whose scores are measured")?.clone();
        match (kind, self.delta.get().map(Vec::as_slice)) {
            ("mean", _) => Some(Measure::Mean { arm: self.mean.value()?, by }),
            ("count", _) => Some(Measure::Count { flag: self.count.value()?, by }),
            (_, Some([a, b])) if a != b => {
                Some(Measure::Delta { arms: [a.clone(), b.clone()], by, on_items: self.on_items.value() })
            }
            (_, arms) => arms.and_then(|_| self.delta.fail("a delta is between two different arms", "write [A, B]")),
        }
    }

    fn inference(&self) -> Option<Inference> {
        let test = if self.sequential.is_on() {
            let what = "a `sequential` hypothesis, which its confidence sequence alone decides";
            self.place.forbid(&["test", "on_items", "bound", "borderline"], what);
            Some(Test::Sequential)
        } else {
            if self.on_items.is_written() {
                self.place.forbid(&["test", "bound"], "a hypothesis with `on_items`, whose value is a count of items");
            }
            if !self.test.is_written() {
                self.place.forbid(&["alpha"], "a hypothesis without `test` or `sequential`");
            }
            self.test.value()
        };
        let alpha = self.alpha.value().or_else(|| Exact::ratio(5, 100))?;
        if alpha == Exact::integer(0) || Some(&alpha) > Exact::ratio(1, 2).as_ref() {
            self.alpha.refuse("an error rate is above 0 and at most 0.5", "write one such as 0.05");
        }
        let margin = self.pass.get().and_then(Condition::margin).filter(|_| !self.sequential.is_on()).cloned();
        Some(Inference { test: test?, alpha, margin })
    }

    /// The dimension as the rubric spells it.
    fn dimension(&self, rubric: Option<&Rubric>) -> Option<String> {
        let Word(wanted) = self.dimension.get()?;
        let Some(rubric) = rubric else {
            return self.dimension.fail("a check without a rubric has no dimensions", "remove it");
        };
        let names = rubric.dimensions.iter().map(|dimension| dimension.name.as_str());
        match names.clone().find(|name| name.to_lowercase() == wanted.to_lowercase()) {
            Some(name) => Some(name.to_owned()),
            None => {
                self.dimension.fail(format!("the rubric has no dimension {}", quoted(wanted)), suggest(wanted, names))
            }
        }
    }

    fn check_grader(&self, hypothesis: &Hypothesis, grader: &Grader, spec: &Spec) {
        let name = hypothesis.grader();
        match (&hypothesis.measure, grader) {
            (Measure::Count { flag, .. }, Grader::Panel(Panel { flags, .. })) if !flags.contains_key(flag) => {
                let known = flags.keys().map(String::as_str);
                let remedy = if flags.is_empty() { "declare it in its `flags`".into() } else { suggest(flag, known) };
                self.count.refuse(format!("the panel `{name}` has no flag {}", quoted(flag)), remedy);
            }
            (Measure::Kappa { .. } | Measure::Count { .. }, Grader::Panel(_)) => {}
            (Measure::Kappa { .. }, _) => {
                self.kappa
                    .refuse(format!("`{name}` is not a panel"), "name a {panel: [...]} of the graders to compare");
            }
            (Measure::Count { .. }, _) => self.by.refuse(format!("`{name}` is not a panel"), "name the flag's panel"),
            _ => {}
        }
        if let Some(versus) = spec.versus(name).filter(|versus| hypothesis.arms().contains(versus)) {
            let cause = format!("`{name}` compares other arms with `{versus}`, which has no score of its own");
            self.place.refuse(cause, "measure another arm's `mean`, where 0.5 is a draw");
        }
    }

    fn check_conditions(&self, hypothesis: &Hypothesis, spec: &Spec) {
        let (lowest, highest) = spec.marks_of(hypothesis.grader()).range();
        let span = Exact(&highest.0 - &lowest.0);
        let (least, most) = match hypothesis.measure {
            Measure::Kappa { .. } => (Exact::integer(-1), Exact::integer(1)),
            Measure::Delta { .. } => (Exact(-&span.0), span),
            Measure::Mean { .. } => (lowest, highest),
            Measure::Count { .. } => (Exact::integer(0), Exact::integer(u64::MAX)),
        };
        let range = match hypothesis.measure {
            Measure::Count { .. } => "is a count".to_owned(),
            _ => format!("lies between {least} and {most}"),
        };
        for (field, condition) in [&self.pass, &self.borderline].into_iter().filter_map(|f| Some((f, f.get()?))) {
            let in_terms = condition.unit == ThresholdUnit::Number
                || (condition.unit == ThresholdUnit::Percent && most <= Exact::integer(1));
            if !in_terms {
                field.refuse(
                    format!("`{condition}` is not in the terms of a value that {range}"),
                    "write a plain number",
                );
            } else if !condition.holds(&least) && !condition.holds(&most) {
                field.refuse(
                    format!("`{condition}` can never hold: the value {range}"),
                    "write a threshold in that range",
                );
            }
        }
        let pass = &hypothesis.pass;
        if let Some(borderline) = &hypothesis.borderline
            && (borderline.operator.is_upward() != pass.operator.is_upward()
                || !borderline.holds(&pass.threshold)
                || (borderline.threshold == pass.threshold && pass.holds(&pass.threshold)))
        {
            self.borderline
                .refuse(format!("`{borderline}` is not looser than `pass` at `{pass}`"), "loosen or remove it");
        }
    }

    fn check_exact_test(&self, hypothesis: &Hypothesis, spec: &Spec) {
        let Some(test) = hypothesis.exact_test() else { return };
        if !is_yes_or_no(hypothesis.grader(), hypothesis.dimension.is_some(), spec) {
            let cause = format!("`{test}` needs yes/no scores, and `{}` can give others", hypothesis.grader());
            self.test.refuse(cause, "use `permutation`, or one dimension of a rubric whose labels score 0 or 1");
        }
    }
}

fn is_yes_or_no(grader: &GraderName, one_dimension: bool, spec: &Spec) -> bool {
    let marks = spec.marks_of(grader);
    let scores = match (spec.graders.get(grader), &*marks) {
        (Some(Grader::Check { check, .. }), marks) if !check.gives_a_share() => {
            <[Exact; 2]>::from(marks.range()).into()
        }
        (Some(Grader::Tests { .. }), marks) => <[Exact; 2]>::from(marks.range()).into(),
        (_, Marks::Labels(labels)) => labels.values().cloned().collect(),
        (_, Marks::Scale { .. }) => BTreeSet::new(),
    };
    let averaged = !one_dimension && spec.rubric_of(grader).is_some_and(|rubric| rubric.dimensions.len() > 1);
    !averaged && scores == BTreeSet::from([Exact::integer(0), Exact::integer(1)])
}

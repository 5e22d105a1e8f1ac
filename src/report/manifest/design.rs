//! What is asked, of whom, and how the answers are measured.

use serde_json::Value;

use super::{command, joined, names};
use crate::campaign::flow;
use crate::money::Usd;
use crate::report::document::{Document, DocumentTable, TableCell};
use crate::report::wording;
use crate::stored::{
    Arm, ArmTools, CommandArm, Context, ContextToolOutput, Corpus, Dimension, Documents, Grader, Judge, Marks, Model,
    ModelArm, Panel, Phase, PriceStep, Protocol, Rates, Registration, RetrievalLoop, Spec,
};
use crate::text::{self, counted, grouped};

pub fn hypotheses(page: &mut Document, spec: &Spec) {
    page.list(spec.hypotheses.iter().map(|(name, hypothesis)| {
        let tests = |phase: &&Phase| phase.work.as_ref().is_some_and(|work| work.hypotheses.contains(name));
        let phases = names(spec.phases.iter().filter(tests).map(|phase| &phase.id));
        let role = match (phases.is_empty(), hypothesis.advisory) {
            (true, _) => "No phase tests it".to_owned(),
            (_, true) => format!("Advisory in {phases}"),
            (_, false) => format!("Decides {phases}"),
        };
        let gaps = wording::missing_rule(hypothesis.missing);
        let title = hypothesis.title.as_ref().map(|title| format!(" ({title})")).unwrap_or_default();
        format!(
            "`{name}`{title}: {}. {}. If grades are missing, {gaps}. {role}.",
            hypothesis.measure_in_words(),
            hypothesis.rule_in_words()
        )
    }));
}

pub fn sample(page: &mut Document, registration: &Registration) {
    page.list(registration.spec.datasets.iter().zip(registration.datasets.values()).map(
        |((name, dataset), selection)| {
            let select = dataset.select.as_ref();
            let source =
                if dataset.file.is_empty() { "the campaign".to_owned() } else { format!("`{}`", dataset.file) };
            let parts = [
                Some(format!("`{name}`: {} from {source}", counted(selection.items as u64, "item"))),
                dataset.sha256.map(|sha256| format!("with SHA-256 `{sha256}`")),
                dataset.within.as_ref().map(|path| format!("within `{path}`")),
                dataset.filter.as_ref().map(|expression| format!("where `{expression}`")),
                dataset.options.as_ref().filter(|options| options.shuffle).map(|_| "with shuffled options".to_owned()),
                dataset
                    .examples
                    .as_ref()
                    .map(|rule| format!("each with {} from `{}`", counted(rule.n as u64, "example"), rule.dataset)),
                dataset.join.as_ref().map(|other| format!("joined by id with `{other}`")),
                dataset.sheet.as_ref().map(|sheet| format!("sheet `{sheet}`")),
                Some(select.map_or("in file order".to_owned(), |select| format!("drawn with seed {}", select.seed))),
                select.and_then(|select| select.balance.as_ref()).map(|column| format!("evenly over `{column}`")),
                dataset.cut_at.as_ref().map(|marker| format!("each cut at `{marker}`")),
                dataset.group.as_ref().map(|column| format!("reported by `{column}`")),
                dataset.cluster.as_ref().map(|column| format!("clustered by `{column}`")),
            ];
            joined(parts, ", ") + "."
        },
    ));
}

pub fn models(page: &mut Document, spec: &Spec) {
    let mut prices = DocumentTable::new([
        "Name",
        "Provider",
        "Id",
        "Family",
        "Input",
        "Output",
        "Cached",
        "Cache write",
        "Max tokens",
    ])
    .captioned("Prices are dollars per million tokens.");
    for (name, model) in &spec.models {
        let Rates { input, output, cached_input, cache_write } = model.price.rates;
        let unless_input = |rate| (rate != input).then(|| TableCell::Figure(Usd::decimal(rate))).into();
        prices.row([
            TableCell::code(name),
            TableCell::text(model.provider),
            TableCell::code(&model.id),
            model.family.as_ref().map(TableCell::text).into(),
            TableCell::Figure(input.decimal()),
            TableCell::Figure(output.decimal()),
            unless_input(cached_input),
            unless_input(cache_write),
            TableCell::count(model.max_tokens),
        ]);
    }
    page.table(prices);
    page.list(spec.models.iter().map(|(name, model)| format!("`{name}`: {}.", settings(model))));
}

fn settings(model: &Model) -> String {
    let steps = model.price.long_context.iter().map(|PriceStep { above_tokens, rates }| {
        format!("{} / {} above {} tokens", rates.input.decimal(), rates.output.decimal(), grouped(*above_tokens))
    });
    let parts = [
        Some(format!("at `{}`", model.base_url)),
        model.gateway.as_ref().map(|alias| format!("routed by `{}` to {}", alias.config, names(&alias.upstream))),
        model.serves.as_ref().map(|glob| format!("must answer as `{glob}`")),
        Some(match Value::from(model.params.clone()) {
            _ if model.params.is_empty() => "no parameters".to_owned(),
            params => format!("parameters `{params}`"),
        }),
        Some(format!("{} at a time", model.concurrency)),
        model.rpm.map(|most| format!("{} a minute", counted(most, "request"))),
        model.tpm.map(|most| format!("{} a minute", counted(most, "token"))),
        model.rpd.map(|most| format!("{} a day", counted(most, "request"))),
        Some(format!("timeout {}, retries {}", text::duration(model.timeout), model.retries)),
        model.stream.then(|| "streamed".to_owned()),
        model.batch.then(|| "in batches".to_owned()),
        model.reasoning_tokens.map(|most| format!("holds {} more for reasoning", counted(most, "token"))),
        model.price.request.map(|fee| format!("${} a call", fee.decimal())),
        steps.reduce(|all, step| format!("{all}, {step}")),
        model.price.checked.map(|day| format!("price checked on {day}")),
        model.price.source.as_ref().map(|source| format!("price from {source}")),
    ];
    joined(parts, "; ")
}

pub fn arms(page: &mut Document, spec: &Spec) {
    page.list(spec.arms.iter().map(|(name, arm)| match arm {
        Arm::Model(ModelArm { model, messages, agent, tools, steps, turns, user, .. }) => {
            let agent = agent.as_ref().map(|RetrievalLoop { corpus, top_k, steps, .. }| {
                format!(
                    "searching the item's `{corpus}` for the top {top_k}, in up to {}",
                    counted((*steps).into(), "step")
                )
            });
            let conversation = messages.as_ref().map(|column| format!("continuing the conversation in `{column}`"));
            let tools = tools.as_ref().map(|tools| match tools {
                ArmTools::Named(tools) => {
                    let steps = counted(steps.unwrap_or(1).into(), "call");
                    format!("with the tools {} and up to {steps} for each user message", names(tools))
                }
                ArmTools::Declared { column } => format!("offered the tools in `{column}`, which are not run"),
            });
            let turns = turns.as_ref().map(|column| format!("replying to each message in `{column}`"));
            let user = user.as_ref().map(|user| {
                format!("talking to `{}` as the user for up to {}", user.model, counted(user.turns.into(), "turn"))
            });
            joined([Some(format!("`{name}`: the model `{model}`")), conversation, agent, tools, turns, user], ", ")
                + "."
        }
        Arm::Column(column) => format!("`{name}`: the answers in the column `{column}`."),
        Arm::Run { folder, arm } => format!("`{name}`: the answers of `{arm}` in the run `{folder}`."),
        Arm::Command(CommandArm { program, models, .. }) => {
            let models = if models.is_empty() { "no model".to_owned() } else { names(models) };
            format!("`{name}`: the program {}, which may call {models}.", command(program))
        }
    }));
    let outline = spec.canonical();
    page.list(spec.tools.keys().map(|name| format!("The tool `{name}`: `{}`.", flow(&outline["tools"][&**name]))));
    page.list(spec.contexts.iter().map(|(name, Context { rules, documents, tools, .. })| {
        let documents = documents.as_ref().map(|Documents { corpus, top_k, embedding, .. }| {
            let source = match corpus {
                Corpus::Files(files) => counted(files.len() as u64, "file"),
                Corpus::Column(column) => format!("the item's `{column}`"),
            };
            let fused = embedding.as_ref().map(|model| format!(", ranked also by `{model}`")).unwrap_or_default();
            format!("the top {} from {source}{fused}", counted(*top_k as u64, "passage"))
        });
        let rules = (!rules.is_empty()).then(|| format!("the rules {}", names(rules.iter().map(|rule| &rule.name))));
        let tools = tools.iter().map(|tool| match &tool.output {
            ContextToolOutput::Program(program) => format!("the output of {}", command(program)),
            ContextToolOutput::Column(column) => format!("the results of {} on file in `{column}`", tool.name),
        });
        format!(
            "The context `{name}`: {}.",
            joined([rules, documents, tools.reduce(|all, tool| format!("{all}; {tool}"))], "; ")
        )
    }));
}

pub fn graders(page: &mut Document, spec: &Spec) {
    let outline = spec.canonical();
    page.list(spec.graders.iter().map(|(name, grader)| {
        let what = match grader {
            Grader::Judge(judge) => self::judge(judge, spec),
            Grader::Check { .. } => {
                let mut keys = outline["graders"][&**name].as_object().cloned().unwrap_or_default();
                keys.retain(|key, value| key != "rubric" && *value != Value::Bool(false));
                format!("the local check `{}`", flow(&keys.into()))
            }
            Grader::Tests { tests, .. } => {
                let (keys, sandbox) = (&outline["graders"][&**name], &outline["sandboxes"][&*tests.sandbox]);
                format!("the tests `{}`, in the sandbox `{}`", flow(keys), flow(sandbox))
            }
            Grader::Column { column, .. } => format!("the verdicts in the column `{column}`"),
            Grader::Command { program, .. } => format!("the program {}", command(program)),
            Grader::Human { versus: None, .. } => "a person, blind to the arm".to_owned(),
            Grader::Human { versus: Some(arm), .. } => {
                format!("a person, blind, comparing each other arm with `{arm}`")
            }
            Grader::AllPairs { judges } => format!("the mean over an arm's comparisons by {}", names(judges)),
            Grader::Panel(Panel { members, quorum, flags }) => {
                let rule = if let Marks::Scale { .. } = *spec.marks_of(name) { "mean score" } else { "majority label" };
                let panel = format!("the {rule} of {}, of whom {quorum} must have a grade", names(members));
                flags.iter().fold(panel, |panel, (flag, when)| format!("{panel}; `{flag}` when most score {when}"))
            }
        };
        let rubric = grader.rubric().map(|rubric| format!(" Rubric: `{rubric}`.")).unwrap_or_default();
        let sample =
            spec.samples.get(name).map(|size| format!(", on a random sample of {}", counted(*size as u64, "item")));
        format!("`{name}`: {what}{}.{rubric}", sample.unwrap_or_default())
    }));
    let mut rubrics = DocumentTable::new(["Rubric", "Scores", "Dimensions", "Judges see"]);
    for (name, rubric) in &spec.rubrics {
        let scores = match &rubric.marks {
            Marks::Labels(labels) => labels.iter().map(|(label, score)| format!("{label} {score}")).collect(),
            Marks::Scale { low, high } => vec![format!("{low} to {high}")],
        };
        let dimension = |each: &Dimension| joined([Some(each.name.clone()), each.description.clone()], ": ");
        let separately = (rubric.protocol == Protocol::PerDimension).then(|| "one call for each".to_owned());
        let dimensions: Vec<_> = rubric.dimensions.iter().map(dimension).chain(separately).collect();
        let cut = rubric.answer_bytes.map(|bytes| format!("the first {}", counted(bytes as u64, "byte")));
        rubrics.row([
            TableCell::code(name),
            TableCell::Text(scores.join(", ")),
            TableCell::Text(dimensions.join("; ")),
            cut.map(TableCell::Text).into(),
        ]);
    }
    page.table(rubrics);
}

fn judge(Judge { model, backup, reasks, json, versus, .. }: &Judge, spec: &Spec) -> String {
    let kinship = |model| {
        let kin = names(spec.arms.keys().filter(|arm| spec.is_same_family(model, arm)));
        (!kin.is_empty()).then(|| format!("of the same family as the candidate in {kin}"))
    };
    let parts = [
        Some(format!("the judge `{model}`")),
        kinship(model),
        versus.as_ref().map(|arm| format!("comparing each other arm with `{arm}` in both orders")),
        json.map(|_| "in JSON mode".to_owned()),
        (*reasks > 0)
            .then(|| format!("asked up to {} after an unreadable reply", counted((*reasks).into(), "more time"))),
        Some(backup.as_ref().map_or("with no backup".to_owned(), |backup| {
            let kin = kinship(backup).map(|kin| format!(" ({kin})")).unwrap_or_default();
            format!("with `{backup}`{kin} taking over a step after an error, timeout, refusal or unreadable reply")
        })),
    ];
    joined(parts, ", ")
}

pub fn prompts(page: &mut Document, spec: &Spec) {
    let arms = spec.arms.iter().filter_map(|(name, arm)| match arm {
        Arm::Model(arm) => Some((format!("arm `{name}`"), &arm.system, &arm.prompt)),
        _ => None,
    });
    let rubrics =
        spec.rubrics.iter().map(|(name, rubric)| (format!("rubric `{name}`"), &rubric.system, &rubric.prompt));
    for (owner, system, prompt) in arms.chain(rubrics) {
        for (part, template) in [("system message", system), ("prompt", prompt)] {
            if let Some(template) = template {
                page.prose(format!("The {part} of the {owner}:"));
                page.verbatim(template.trim_end());
            }
        }
    }
}

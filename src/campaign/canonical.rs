//! A loaded campaign in the keys of the file, with its defaults filled in.
//!
//! A struct is either serialised or taken apart whole, so that a new field cannot be left out of a list of changes.

use std::fmt::Display;
use std::time::Duration;

use serde_json::{Value, json};

use crate::chat::ToolDeclaration;
use crate::exact::Exact;
use crate::stored::{
    Arm, Bound, Check, CheckKind, CommandArm, Context, ContextRule, ContextToolOutput, Dimension, Documents, GitPin,
    Grader, Hypothesis, Judge, Marks, McpAddress, McpServer, Model, Panel, Phase, PhaseWork, Price, Program, Rubric,
    Sandbox, SimulatorSettings, Spec, Test, Tests, Tool, ToolKind,
};

impl Spec {
    pub fn canonical(&self) -> Value {
        let Self {
            id,
            title,
            budget,
            pool,
            try_usd,
            git,
            frozen,
            notes,
            supersedes,
            checks,
            ratifiers,
            notify,
            exports,
            commit_message,
            models,
            gateways,
            datasets,
            contexts,
            sandboxes,
            tools,
            arms,
            rubrics,
            graders,
            samples,
            conditions,
            matrices: _,
            hypotheses,
            phases,
        } = self;
        let budget = merged(json!(budget), pool.as_ref().map(|pool| json!({"pool": pool})).unwrap_or_default());
        let budget = merged(budget, try_usd.map(|usd| json!({"try_usd": usd})).unwrap_or_default());
        let mut graders = each(graders, grader);
        conditions.iter().for_each(|(name, condition)| graders[&**name]["when"] = json!(condition));
        samples.iter().for_each(|(name, size)| graders[&**name]["sample"] = json!(size));
        json!({
            "id": id, "title": title, "budget": budget, "frozen": frozen, "notes": notes, "supersedes": supersedes,
            "git": each(git.iter().map(|pin| (&pin.repo, pin)), git_pin),
            "checks": each(checks.iter().map(|check| (&check.name, &check.program)), program),
            "ratifiers": ratifiers, "notify": notify.as_ref().map(program),
            "exports": exports, "commit_message": commit_message,
            "models": each(models, model), "gateways": gateways, "datasets": datasets,
            "contexts": each(contexts, context), "sandboxes": each(sandboxes, sandbox),
            "tools": each(tools, tool),
            "arms": each(arms, arm), "rubrics": each(rubrics, rubric),
            "graders": graders, "hypotheses": each(hypotheses, hypothesis),
            "phases": each(phases.iter().map(|phase| (&phase.id, phase)), phase),
        })
    }
}

fn each<'a, T: 'a>(named: impl IntoIterator<Item = (impl Display, &'a T)>, outline: fn(&T) -> Value) -> Value {
    named.into_iter().map(|(name, value)| (name.to_string(), outline(value))).collect()
}

fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}

/// Every digit, as it was written.
fn number(exact: &Exact) -> Value {
    exact.trimmed(32).into()
}

fn duration(duration: &Duration) -> Value {
    format!("{:#}", jiff::SignedDuration::try_from(*duration).unwrap_or(jiff::SignedDuration::MAX)).into()
}

fn git_pin(GitPin { repo: _, head, clean, allow }: &GitPin) -> Value {
    json!({"head": head, "clean": clean, "allow": allow})
}

fn program(Program { command, files, timeout }: &Program) -> Value {
    json!({"command": command, "files": files, "timeout": duration(timeout)})
}

fn model(model: &Model) -> Value {
    let Model {
        price: Price { rates, long_context, request, audio_input, checked, source }, gateway, simulate, ..
    } = model;
    let SimulatorSettings { latency, quality, faults, unreadable } = simulate;
    let steps = long_context.iter().map(|step| merged(json!({"above_tokens": step.above_tokens}), json!(step.rates)));
    let details = json!({"long_context": steps.collect::<Vec<_>>(), "request": request, "audio_input": audio_input, "checked": checked, "source": source});
    let respelt = json!({
        "price": merged(json!(rates), details),
        // Before 0.3.0 the default did not follow `max_tokens`, and an unchanged campaign must still look unchanged.
        "timeout": duration(if model.timeout_is_scaled { &Model::SHORTEST_DEFAULT_TIMEOUT } else { &model.timeout }),
        "timeout_is_scaled": null,
        // They come from the program, so a new release must not make the campaign look changed.
        "terms": null,
        "gateway": gateway.as_ref().map(|alias| &alias.config),
        "simulate": {
            "latency": latency.as_ref().map(duration), "quality": quality.as_ref().map(number),
            "faults": faults.as_ref().map(number), "unreadable": unreadable,
        },
    });
    merged(json!(model), respelt)
}

fn context(Context { query, rules, documents, tools }: &Context) -> Value {
    let documents = documents.as_ref().map(|Documents { corpus, split, top_k, embedding }| {
        merged(json!(corpus), json!({"split": split, "top_k": top_k, "embedding": embedding}))
    });
    let rule = |ContextRule { name: _, pattern, note }: &ContextRule| json!({"pattern": pattern, "note": note});
    json!({
        "query": query, "rules": each(rules.iter().map(|rule| (&rule.name, rule)), rule), "documents": documents,
        "tools": each(tools.iter().map(|tool| (&tool.name, &tool.output)), context_tool),
    })
}

fn context_tool(output: &ContextToolOutput) -> Value {
    match output {
        ContextToolOutput::Program(own) => program(own),
        ContextToolOutput::Column(column) => json!({"column": column}),
    }
}

fn tool(Tool { declarations, kind, max_bytes }: &Tool) -> Value {
    let source = match kind {
        ToolKind::Command(own) => program(own),
        ToolKind::Shell(sandbox) => json!({"sandbox": sandbox}),
        ToolKind::Template(result) => json!({"result": result}),
        ToolKind::Mcp(McpServer { address, only, on_restart }) => {
            let address = match address {
                McpAddress::Command(own) => program(own),
                McpAddress::Url { url, headers, timeout } => {
                    json!({"url": url, "headers": headers, "timeout": crate::text::duration(*timeout)})
                }
            };
            json!({"mcp": address, "only": only, "on_restart": on_restart})
        }
    };
    let describe = |tool: &ToolDeclaration| json!({"description": tool.description, "parameters": tool.parameters});
    let declared = match (kind, &declarations[..]) {
        (ToolKind::Mcp(_), _) | (_, [] | [_, _, ..]) => {
            json!({"offers": Value::from_iter(declarations.iter().map(|tool| (&*tool.name, describe(tool))))})
        }
        (_, [only]) => describe(only),
    };
    merged(merged(declared, source), json!({"max_bytes": max_bytes}))
}

fn arm(arm: &Arm) -> Value {
    match arm {
        Arm::Model(arm) => json!(arm),
        Arm::Column(column) => json!({"column": column}),
        Arm::Run { folder, arm } => json!({"run": folder, "arm": arm}),
        Arm::Command(CommandArm { program: own, models, image_tokens, workers }) => merged(
            program(own),
            json!({"models": models, "image_tokens": image_tokens, "worker": workers.map(|_| true), "concurrency": workers}),
        ),
    }
}

fn rubric(rubric: &Rubric) -> Value {
    let Rubric { marks, prompt, system, attach, dimensions, within, protocol, answer_bytes, extract, aliases } = rubric;
    let marks = match marks {
        Marks::Labels(labels) => json!({"labels": each(labels, number)}),
        Marks::Scale { low, high } => json!({"scale": [number(low), number(high)]}),
    };
    let dimensions: Value = if dimensions.iter().all(|each| each.description.is_none()) {
        dimensions.iter().map(|each| each.name.clone()).collect()
    } else {
        dimensions.iter().map(|Dimension { name, description }| (name, description.clone())).collect()
    };
    let rest = json!({
        "prompt": prompt, "system": system, "attach": (!attach.is_empty()).then_some(attach),
        "dimensions": dimensions, "within": within, "protocol": protocol,
        "answer_bytes": answer_bytes, "extract": extract, "aliases": (!aliases.is_empty()).then_some(aliases),
    });
    merged(marks, rest)
}

fn sandbox(Sandbox { files, read, image, memory, disk, output, processes, timeout }: &Sandbox) -> Value {
    json!({
        "files": files, "read": read, "image": image, "memory": memory.to_string(), "disk": disk.to_string(),
        "output": output.to_string(), "processes": processes, "timeout": duration(timeout),
    })
}

fn grader(grader: &Grader) -> Value {
    match grader {
        Grader::Judge(Judge { model, rubric, backup, reasks, json, versus }) => {
            json!({"judge": model, "rubric": rubric, "backup": backup, "reasks": reasks, "json": json, "versus": versus})
        }
        Grader::Check { check: own, rubric } => merged(check(own), json!({"rubric": rubric})),
        Grader::Tests { tests: Tests { sandbox, files, command, value, negate }, rubric } => json!({
            "check": "tests", "sandbox": sandbox, "files": files, "command": command, "value": value, "negate": negate,
            "rubric": rubric,
        }),
        Grader::Column { column, rubric } => json!({"column": column, "rubric": rubric}),
        Grader::Command { program: own, rubric, models } => {
            merged(program(own), json!({"rubric": rubric, "models": (!models.is_empty()).then_some(models)}))
        }
        Grader::Human { rubric, versus } => json!({"human": true, "rubric": rubric, "versus": versus}),
        Grader::AllPairs { .. } => json!({"versus": "all"}),
        Grader::Panel(Panel { members, quorum, flags }) => json!({"panel": members, "quorum": quorum, "flags": flags}),
    }
}

fn check(Check { kind, values, all, ignore_case, negate, extract }: &Check) -> Value {
    let own = match kind {
        CheckKind::Equals | CheckKind::Contains | CheckKind::Regex | CheckKind::Math | CheckKind::Refused => {
            json!({"check": kind})
        }
        CheckKind::Number { tolerance, relative: false } => json!({"check": "number", "tolerance": number(tolerance)}),
        CheckKind::Number { tolerance, relative: true } => {
            json!({"check": "number", "tolerance": percent(tolerance)})
        }
        CheckKind::Choice { options } => json!({"check": "choice", "options": options}),
        CheckKind::ToolCalls { ordered, extra } => json!({"check": "tool_calls", "ordered": ordered, "extra": extra}),
        CheckKind::Json { schema } => json!({"check": "json", "schema": schema}),
        CheckKind::F1 { threshold } => {
            json!({"check": "f1", "threshold": threshold.as_ref().map_or_else(|| "none".into(), number)})
        }
        CheckKind::Keywords { weights, threshold } => {
            json!({"check": "keywords", "threshold": number(threshold), "value": each(values.iter().zip(weights), number)})
        }
    };
    let shared = json!({
        "check": null, "value": values, "all": all, "ignore_case": ignore_case, "negate": negate, "extract": extract,
    });
    merged(shared, own)
}

fn percent(share: &Exact) -> String {
    format!("{}%", Exact(&share.0 * Exact::integer(100).0).trimmed(32))
}

fn hypothesis(hypothesis: &Hypothesis) -> Value {
    let Hypothesis {
        title,
        measure,
        pass,
        borderline,
        dimension,
        bound,
        inference,
        missing,
        advisory,
        reduce,
        corrected_by,
    } = hypothesis;
    // A file says this by having no `bound`.
    let bound = bound.filter(|bound| *bound != Bound::Evidence);
    let pass = Some(pass).filter(|_| !hypothesis.is_race());
    let rest = json!({
        "title": title, "pass": pass, "borderline": borderline, "dimension": dimension, "bound": bound,
        "test": inference.as_ref().map(|inference| inference.test).filter(|test| *test != Test::Sequential),
        "sequential": hypothesis.is_sequential(), "alpha": inference.as_ref().map(|inference| number(&inference.alpha)),
        "missing": missing, "advisory": advisory, "reduce": reduce, "corrected_by": corrected_by,
    });
    // The measure's keys come first, and a race's `alpha` is among them.
    merged(merged(measure.as_written(), rest), measure.as_written())
}

fn phase(Phase { id: _, gate, work }: &Phase) -> Value {
    let gate = json!({"gate": gate.as_ref().map_or(json!("none"), |gate| json!(gate))});
    let Some(work) = work else { return gate };
    let PhaseWork {
        dataset,
        narrow,
        arms,
        repeats,
        graders: _,
        named_graders,
        hypotheses,
        budget,
        monitors,
        warnings_off: _,
        concurrency,
        max_missing,
        stop_when_decided,
        seeded_order: _,
        independent,
    } = work;
    let rest = json!({
        "dataset": dataset, "arms": arms, "repeats": repeats, "graders": named_graders, "hypotheses": hypotheses,
        "budget": budget, "monitors": monitors, "concurrency": concurrency, "max_missing": percent(max_missing),
        "stop_when_decided": stop_when_decided, "independent": independent.then_some(true),
    });
    merged(merged(gate, json!(narrow)), rest)
}

//! `report.html`: the report with a banner, charts and a browser of answers, in one file that fetches nothing.

mod answer_sample;
mod attachments;

use std::io::Write;

use super::document::Document;
use super::document::html::{self, escaped, prose};
use super::memo::{KeyFigure, MemoContent};
use super::run_status::{RunStatus, worst_verdict};
use super::wording::utc;
use super::{Run, Written};
use crate::text::{self, counted, grouped};

const STYLE: &str = include_str!("../../../assets/report/style.css");
const SCRIPT: &str = include_str!("../../../assets/report/page.js");
const BROWSER: &str = include_str!("../../../assets/report/browser.html");
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// The banner is read at a glance, so it shows few figures.
const MOST_FIGURES: usize = 12;

fn banner(run: &Run, account: &MemoContent) -> String {
    let tone = match (RunStatus::of(run.state), worst_verdict(run.state)) {
        (RunStatus::Blocked(_) | RunStatus::Halted(_) | RunStatus::Rejected, _) => "stopped".to_owned(),
        (_, Some((verdict, _))) => html::tone(verdict),
        (_, None) => "neutral".to_owned(),
    };
    let figures = account.figures.iter().take(MOST_FIGURES).map(|KeyFigure { lead, point, verdict, .. }| {
        let tone = verdict.map_or("plain".to_owned(), html::tone);
        format!(r#"<dt><span class="badge {tone}">{}</span></dt><dd>{}</dd>"#, escaped(lead), prose(point.shortened(1)))
    });
    let figures: String = figures.collect();
    format!(
        r#"<section class="verdict {tone}"><strong>{}</strong><p>{}</p><dl>{figures}</dl><p><b>Decision.</b> {}</p></section>"#,
        escaped(&account.headline),
        prose(account.standing.in_full()),
        prose(&account.decision),
    )
}

fn tiles(run: &Run) -> String {
    let (state, calls) = (run.state, &run.findings.calls);
    let latest = run.findings.phases.iter().rfind(|phase| phase.phase_grades.is_some());
    let units = latest.map(|phase| (phase.units(), &phase.result.id));
    let running = state.phases.iter().map(|phase| phase.running_time(state.updated_at)).sum();
    let errors = calls.iter().flat_map(|model| model.failures.values()).sum();
    let tiles = [
        units.map(|([ended, planned], id)| ("Units", grouped(ended), format!("of {} in {id}", grouped(planned)))),
        Some(("Calls", grouped(calls.iter().map(|model| model.attempts).sum()), counted(errors, "error"))),
        state.spec.budget.cap_usd.map(|cap| ("Spent", state.ledger.spent.usd.to_string(), format!("of the {cap} cap"))),
        Some(("Running time", text::duration(running), "without gates and halts".to_owned())),
    ];
    let tile = |(name, value, note): (&str, String, String)| {
        format!("<div><dt>{name}</dt><dd>{value}<small>{}</small></dd></div>", escaped(&note))
    };
    format!(r#"<dl class="tiles">{}</dl>"#, tiles.into_iter().flatten().map(tile).collect::<String>())
}

pub(super) fn write(run: &Run, report: &Document, out: &mut dyn Write) -> Written {
    let (state, account) = (run.state, MemoContent::of_run(run.findings));
    let answers = answer_sample::sample(run)?;
    let simulated = if state.simulated {
        r#"<div class="simulated">SIMULATED: no real model was called</div>"#
    } else if state.is_exploratory() {
        r#"<div class="simulated">EXPLORATORY: a try, with no verdict</div>"#
    } else {
        ""
    };
    write!(
        out,
        r##"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="generator" content="{program}">
<title>{heading}</title>
<style>
{STYLE}</style>
</head>
<body>
{simulated}
<div class="layout">
<nav><a class="level2" href="#">Verdict</a>{contents}<a class="level2" href="#answers">Answers</a><button id="theme">Light or dark</button></nav>
<main>
<header><p class="eyebrow">{id} · as of {as_of}</p><h1>{title}</h1></header>
{banner}
{tiles}
{body}<h2 id="answers">Answers</h2>
<p class="aside">{extent}</p>
{BROWSER}</main>
</div>
<script type="application/json" id="items">{items}</script>
<script>
{SCRIPT}</script>
</body>
</html>
"##,
        program = escaped(run.program),
        heading = escaped(&account.heading()),
        contents = html::contents(report),
        id = escaped(&state.spec.id),
        as_of = utc(state.updated_at),
        title = escaped(account.title.unwrap_or(&state.spec.id)),
        banner = banner(run, &account),
        tiles = tiles(run),
        body = html::render(report),
        extent = prose(&answers.extent),
        items = answers.json,
    )?;
    Ok(())
}

"use strict";
// Answers and rationales come from models, so they only ever enter the page as text nodes.

const PER_PAGE = 10;
const byId = (id) => document.getElementById(id);
const items = JSON.parse(byId("items").textContent);
const filters = byId("filters");
let matches = items;
let page = 0;
let needle = null;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

// Splitting on a pattern with one group puts each match at an odd index.
function highlighted(text) {
  return needle ? text.split(needle).map((part, index) => (index % 2 ? element("mark", "", part) : part)) : [text];
}

const textBlock = (text, tag = "div") => element(tag, "text", ...highlighted(text));
const badge = (tone, text) => element("span", `badge ${tone}`, text);
const aside = (text) => text && element("span", "aside", ` ${text}`);

function gradeView(grade) {
  const head = [badge(grade.tone, grade.shown), element("b", "", grade.grader), aside(grade.note)];
  return element("div", "grade", ...head, grade.said && textBlock(grade.said));
}

function rowView({ kind, tool, text }) {
  const said = element("dd", kind, tool && element("b", "", `${tool} `), ...highlighted(text));
  return [element("dt", kind, kind), said];
}

function answerView({ answer, conversation }) {
  if (!conversation) return textBlock(answer);
  return element("div", "", element("dl", "conversation", ...conversation.flatMap(rowView)), answer && textBlock(answer));
}

function unitView(unit) {
  const gap = unit.status !== "ok" && badge("gap", unit.status);
  const head = element("h5", "", unit.title, " ", gap, aside(unit.note));
  return element("section", "unit", head, answerView(unit), element("div", "grades", ...unit.grades.map(gradeView)));
}

function opening(text) {
  const characters = [...text.trim().replace(/\s+/g, " ")];
  return characters.length > 200 ? `${characters.slice(0, 199).join("")}…` : characters.join("");
}

function attachmentView({ label, source }) {
  return source ? Object.assign(element("img"), { src: source, alt: label, title: label }) : badge("neutral", label);
}

function itemView(item) {
  const summary = element(
    "summary",
    "",
    element("b", "", ...highlighted(item.id)),
    item.group && badge("neutral", item.group),
    item.traits.includes("disputed") && badge("borderline", "graders disagree"),
    aside(opening(item.fields[item.lead]?.[1] ?? "")),
  );
  const fields = item.fields.flatMap(([name, value]) => [element("dt", "", name), textBlock(value, "dd")]);
  const details = element("details", "", summary, element("dl", "fields", ...fields));
  details.open = Boolean(needle) && item.fields.some(([, value]) => value.search(needle) >= 0);
  const attachments = item.attachments && element("div", "attachments", ...item.attachments.map(attachmentView));
  return element("article", "item", details, attachments, element("div", "units", ...item.units.map(unitView)));
}

function searchable(item) {
  const rows = (unit) => (unit.conversation ?? []).map((row) => `${row.tool} ${row.text}`);
  const said = item.units.flatMap((unit) => [unit.answer, ...rows(unit), ...unit.grades.map((grade) => grade.said)]);
  return (item.searchable ??= [item.id, ...item.fields.map(([, value]) => value), ...said].join("\n"));
}

const gradeKey = (grade) => `${grade.grader}: ${grade.kind}`;

function applyFilters() {
  const { search, trait, group, arm, grade } = Object.fromEntries(new FormData(filters));
  const literal = search.trim().replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  needle = literal ? new RegExp(`(${literal})`, "i") : null;
  const fits = (unit) => (!arm || unit.arm === arm) && (!grade || unit.grades.some((one) => gradeKey(one) === grade));
  matches = items.filter(
    (item) =>
      (!trait || item.traits.includes(trait)) &&
      (!group || item.group === group) &&
      item.units.some(fits) &&
      (!needle || needle.test(searchable(item))),
  );
  filters.elements.arm.disabled = !grade;
  show(0);
}

function show(wanted) {
  page = wanted;
  const from = page * PER_PAGE;
  const shown = matches.slice(from, from + PER_PAGE);
  const count = (number) => number.toLocaleString("en-US");
  const filtered = matches.length < items.length ? ` that match, out of ${count(items.length)}` : "";
  const range = `Items ${count(from + 1)} to ${count(from + shown.length)} of ${count(matches.length)}${filtered}`;
  byId("list").replaceChildren(...shown.map(itemView));
  for (const pager of document.querySelectorAll(".pager")) {
    pager.querySelector("output").value = shown.length ? range : "No item matches.";
    const [previous, next] = pager.querySelectorAll("button");
    previous.disabled = page === 0;
    next.disabled = from + PER_PAGE >= matches.length;
  }
  byId("last-pager").hidden = matches.length <= PER_PAGE;
}

function offer(name, values) {
  const choices = [...new Set(values.filter(Boolean))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  filters.elements[name].append(...choices.map((choice) => new Option(choice, choice)));
  filters.elements[name].hidden = choices.length < 2;
}

function startBrowser() {
  const units = items.flatMap((item) => item.units);
  offer("group", items.map((item) => item.group));
  offer("grade", units.flatMap((unit) => unit.grades.map(gradeKey)));
  offer("arm", units.map((unit) => unit.arm));
  for (const option of [...filters.elements.trait.options].slice(1)) {
    const count = items.filter((item) => item.traits.includes(option.value)).length;
    option.text += ` (${count.toLocaleString("en-US")})`;
    option.disabled = count === 0;
  }
  filters.addEventListener("input", applyFilters);
  filters.addEventListener("submit", (event) => event.preventDefault());
  for (const button of document.querySelectorAll(".pager button")) {
    button.addEventListener("click", () => {
      show(page + Number(button.value));
      if (filters.getBoundingClientRect().top < 0) byId("answers").scrollIntoView();
    });
  }
  applyFilters();
}

byId("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
});

if (items.length) startBrowser();
byId("browser").hidden = !items.length;

// The table of clips. Only one page of rows is ever in the document, and a filter looks at each
// distinct value of a column once.
"use strict";

const PAGE_SIZE = 50;
const FLAGS = ["renamed", "fields"];
const MENUS = ["change", "label", "attack", "split", "speaker", "condition", "causes"];

const byId = (id) => document.getElementById(id);
const formatNumber = (n) => n.toLocaleString("en");
const title = (name) => (name === "label" ? "class" : name);

const columns = JSON.parse(byId("rows").textContent);
const total = columns.change.rows.length;
const names = Object.keys(columns).filter(
  (name) => !FLAGS.includes(name) && columns[name].values.some(Boolean),
);
const textOf = (name, row) => columns[name].values[columns[name].rows[row]];
const menus = new Map();

let order = Array.from({ length: total }, (_, row) => row);
let matches = order;
let first = 0;

function addElement(parent, tag, text = "", className = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  child.className = className;
  return child;
}

/** Return a test of a row, from a test of the column's text. */
function rowTest(name, test) {
  const { values, rows } = columns[name];
  const passes = values.map(test);
  return (row) => passes[rows[row]];
}

function menuTest(name, value) {
  if (name === "change" && FLAGS.includes(value)) return rowTest(value, Boolean);
  if (name === "causes") return rowTest(name, (text) => text.split(", ").includes(value));
  return rowTest(name, (text) => text === value);
}

function searchTest(word) {
  const tests = names.map((name) => rowTest(name, (text) => text.toLowerCase().includes(word)));
  return (row) => tests.some((test) => test(row));
}

function filter() {
  const picked = [...menus].filter(([, menu]) => menu.selectedIndex > 0);
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const menuTests = picked.map(([name, menu]) => menuTest(name, menu.value));
  const tests = [...menuTests, ...words.map(searchTest)];
  matches = order.filter((row) => tests.every((test) => test(row)));
  showPage(0);
}

function showPage(start) {
  first = start;
  const rows = matches.slice(first, first + PAGE_SIZE);
  const body = byId("table").tBodies[0];
  body.replaceChildren();
  for (const row of rows) {
    const line = addElement(body, "tr");
    for (const name of names) {
      const text = textOf(name, row);
      if (name === "change") addElement(addElement(line, "td"), "span", text, `chip ${text}`);
      else if (name === "clip") addElement(addElement(line, "td"), "code", text);
      else addElement(line, "td", text, name === "detail" ? "dim" : "");
    }
  }
  const among = matches.length < total ? ` that match, among ${formatNumber(total)}` : "";
  const range = `${formatNumber(first + 1)} to ${formatNumber(first + rows.length)}`;
  byId("status").textContent = rows.length
    ? `Rows ${range} of ${formatNumber(matches.length)}${among}`
    : "No clip matches.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= matches.length;
}

function sortBy(name, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  // Changes are already listed with the most serious first.
  const { values, rows } = columns[name];
  const keys = name === "change" ? values.map((_, index) => index) : values;
  order.sort((a, b) => sign * ((keys[rows[a]] > keys[rows[b]]) - (keys[rows[a]] < keys[rows[b]])));
  filter();
}

function choices(name) {
  const { values } = columns[name];
  if (name === "change") return [...values, ...FLAGS.filter((f) => columns[f].values.some(Boolean))];
  return (name === "causes" ? values.flatMap((text) => text.split(", ")) : [...values]).sort();
}

for (const name of names) {
  const heading = addElement(byId("table").tHead.rows[0], "th");
  addElement(heading, "button", title(name)).onclick = () => sortBy(name, heading);
  if (!MENUS.includes(name) || columns[name].values.length > 5000) continue;
  const menu = addElement(byId("filters"), "select");
  menu.name = menu.ariaLabel = name;
  menu.add(new Option(`Any ${name === "causes" ? "cause" : title(name)}`));
  for (const value of new Set(choices(name))) menu.add(new Option(value || "(none)", value));
  menus.set(name, menu);
}

for (const link of document.querySelectorAll("a[data-change]")) {
  link.onclick = () => {
    const { change, field, value } = link.dataset;
    byId("filters").reset();
    menus.get("change").value = change;
    const menu = menus.get(field);
    if (menu) menu.selectedIndex = [...menu.options].findLastIndex((o) => o.value === value);
    else byId("search").value = value;
    filter();
  };
}

byId("filters").oninput = filter;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("previous").onclick = () => showPage(first - PAGE_SIZE);
byId("next").onclick = () => showPage(first + PAGE_SIZE);
filter();

// The table of clips, from the data that rows.py writes. Only one page of rows is ever in the
// document. The whole view is one `state`, which the browser's history keeps for Back and Reload.
"use strict";

const PAGE_SIZE = 50;
const MAX_CHOICES = 5000;
const FLAGS = ["renamed", "fields"];
const MENUS = ["change", "label", "attack", "split", "speaker", "condition", "causes"];
const TITLES = { label: "class", moved: "score change", path: "file" };

const byId = (id) => document.getElementById(id);
const formatNumber = (n) => n.toLocaleString("en");
const title = (name) => (Object.hasOwn(TITLES, name) ? TITLES[name] : name);
const fold = (text) => text.normalize("NFKC").toLowerCase();
const shellWord = (text) =>
  /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;

const { shown, hidden, sides, command, total } = JSON.parse(byId("rows").textContent);
const names = Object.keys(shown).filter((name) => shown[name][0].some(Boolean));
const codeOf = ([, rows], row) => (rows ? rows[row] : 0);
const textOf = (column, row) => column[0][codeOf(column, row)];
const idOf = (row) => textOf(hidden.id, row) || textOf(shown.clip, row);
const sideText = (column, row) => textOf(column, row).replaceAll("\t", () => idOf(row));
const table = byId("table");
const menus = new Map();

const START = { search: "", picked: {}, sort: null, descending: false, first: 0, toggled: [] };
let state = START;
let matches = [];
// How many of the first matches are named exactly by the search.
let exact = 0;

function addElement(parent, tag, text = "", className = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  child.className = className;
  return child;
}

// Sorting, filtering and searching

let sorted = {};
function sortedRows() {
  const { sort, descending } = state;
  if (sorted.sort !== sort || sorted.descending !== descending) {
    const [column, sign] = [shown[sort ?? "change"], descending ? -1 : 1];
    const rows = Array.from({ length: total }, (_, row) => row).sort(
      (a, b) =>
        sign * (codeOf(column, a) - codeOf(column, b)) ||
        codeOf(shown.clip, a) - codeOf(shown.clip, b),
    );
    sorted = { sort, descending, rows };
  }
  return sorted.rows;
}

/** Return a test of a row, which looks at each distinct value of the column only once. */
function rowTest(column, test) {
  const passes = column[0].map(test);
  return (row) => passes[codeOf(column, row)];
}

function menuTest([name, value]) {
  if (name === "change" && FLAGS.includes(value)) return rowTest(hidden[value], Boolean);
  if (name === "causes") return rowTest(shown.causes, (text) => text.split(", ").includes(value));
  return rowTest(shown[name], (text) => text === value);
}

let searchable;
function searchableColumns() {
  const folded = ([values, rows]) => [values.map(fold), rows];
  searchable ??= {
    ids: Array.from({ length: total }, (_, row) => fold(idOf(row))),
    renamed: folded(hidden.renamed),
    columns: [
      ...names.filter((name) => name !== "moved").map((name) => shown[name]),
      ...sides.flatMap(([, a, b]) => (b ? [a, b] : [a])),
    ].map(folded),
  };
  return searchable;
}

function wordTest(word) {
  const { ids, columns } = searchableColumns();
  const tests = columns.map((column) =>
    column[0].some((text) => text.includes("\t"))
      ? (row) => textOf(column, row).split("\t").join(ids[row]).includes(word)
      : rowTest(column, (text) => text.includes(word)),
  );
  return (row) => tests.some((test) => test(row));
}

/** Return the rows whose id was typed, those that it names less exactly, and the other matches. */
function search(rows, typed) {
  const { ids, renamed } = searchableColumns();
  const query = fold(typed);
  // A file's name or path names its clip, even if the page holds only the id.
  const file = `/${query.replaceAll("\\", "/").replace(/\.[a-z][a-z\d]{1,3}$/, "")}`;
  const isFile = (id) => file.endsWith(id) && file.at(-id.length - 1) === "/";
  const tests = query.split(/\s+/).map(wordTest);
  const found = [[], [], []];
  for (const row of rows) {
    const [id, oldId] = [ids[row], textOf(renamed, row)];
    if (id === query || oldId === query) {
      const spellings = [idOf(row), textOf(hidden.renamed, row)].map((text) => text.normalize());
      found[spellings.includes(typed.normalize()) ? 0 : 1].push(row);
    } else if (isFile(id) || (oldId && isFile(oldId))) found[1].push(row);
    else if (tests.every((test) => test(row))) found[2].push(row);
  }
  return found;
}

function findMatches() {
  const tests = Object.entries(state.picked).map(menuTest);
  const rows = sortedRows().filter((row) => tests.every((test) => test(row)));
  const typed = state.search.trim();
  const [same, named, others] = typed ? search(rows, typed) : [[], [], rows];
  matches = same.concat(named, others);
  exact = same.length || named.length || Number(matches.length === 1);
}

// Drawing

function addRow(body, row, isOpen) {
  const line = addElement(body, "tr");
  for (const name of names) {
    const text = textOf(shown[name], row);
    const cell = addElement(line, "td", "", `is-${name}`);
    cell.dataset.title = title(name);
    if (name === "change") addElement(cell, "span", text, `chip ${text}`);
    else if (name === "clip") addElement(cell, "code", text);
    else cell.textContent = text;
    cell.classList.toggle("short", text.length < 16);
  }
  const actions = addElement(line, "td", "", "actions");
  const example = textOf(hidden.example, row);
  if (example) addElement(actions, "a", "Example").href = `#example-${example}`;
  const button = addElement(actions, "button", "Inspect");
  button.ariaExpanded = String(isOpen);
  if (isOpen) addInspector(line, row);
  button.onclick = () => {
    const opens = button.ariaExpanded === "false";
    button.ariaExpanded = String(opens);
    if (opens) addInspector(line, row);
    else line.nextSibling.remove();
    const others = state.toggled.filter((other) => other !== row);
    state = { ...state, toggled: others.length < state.toggled.length ? others : [...others, row] };
    remember();
  };
}

/** Add a row below `line`, with all of the clip's fields and the command that draws it. */
function addInspector(line, row) {
  const inspector = byId("inspector").content.firstElementChild.cloneNode(true);
  inspector.cells[0].colSpan = line.cells.length;
  const list = inspector.querySelector("dl");
  const scores = hidden.scoreA ? [["score", hidden.scoreA, hidden.scoreB]] : [];
  for (const [name, ...columns] of [...sides, ...scores]) {
    const [a, b] = columns.map((column) => sideText(column ?? columns[0], row));
    if (!a && !b) continue;
    const item = addElement(list, "div");
    addElement(item, "dt", title(name));
    const value = addElement(item, "dd", a === b ? a : "");
    for (const [side, text] of Object.entries(a === b ? {} : { A: a, B: b })) {
      if (text) addElement(value, "span", text).dataset.side = side;
    }
  }
  if (command && !textOf(hidden.example, row)) {
    const code = inspector.querySelector(".command code");
    code.textContent = `${command} ${shellWord(idOf(row))}`;
    inspector.querySelector(".command button").onclick = ({ target }) => {
      getSelection().selectAllChildren(code);
      // Without the clipboard, the command is still selected.
      const copied = navigator.clipboard?.writeText(code.textContent);
      copied?.then(() => (target.textContent = "Copied")).catch(() => {});
    };
  } else inspector.querySelector(".to-draw").remove();
  line.after(inspector);
}

/** Use the first layout that fits: each id on one line, ids wrapped, or a row's cells stacked. */
function fitTable() {
  if (matchMedia("print").matches) return;
  for (const layout of ["roomy", "", "stacked"]) {
    table.className = layout;
    if (table.offsetWidth <= table.parentNode.clientWidth) break;
  }
}

function draw() {
  const { first, toggled } = state;
  const rows = matches.slice(first, first + PAGE_SIZE);
  table.tBodies[0].replaceChildren();
  rows.forEach((row, n) => {
    addRow(table.tBodies[0], row, first + n < exact !== toggled.includes(row));
  });
  names.forEach((name, n) => {
    const direction = state.descending ? "descending" : "ascending";
    table.tHead.rows[0].cells[n].ariaSort = name === state.sort ? direction : null;
  });
  fitTable();

  if (byId("search").value !== state.search) byId("search").value = state.search;
  for (const [name, menu] of menus) {
    const index = [...menu.options].findLastIndex((option) => option.value === state.picked[name]);
    menu.selectedIndex = Math.max(0, index);
  }
  byId("clear").hidden = !state.search && !Object.keys(state.picked).length;

  const among = matches.length < total ? ` that match, among ${formatNumber(total)}` : "";
  const range = `${formatNumber(first + 1)} to ${formatNumber(first + rows.length)}`;
  for (const pager of document.querySelectorAll(".pager")) {
    pager.querySelector(".status").textContent = rows.length
      ? `Rows ${range} of ${formatNumber(matches.length)}${among}`
      : "No clip matches.";
    pager.classList.toggle("single", matches.length <= PAGE_SIZE);
    // A button that is `disabled` would lose the keyboard's focus.
    pager.querySelector(".previous").ariaDisabled = String(first === 0);
    pager.querySelector(".next").ariaDisabled = String(first + PAGE_SIZE >= matches.length);
    Object.assign(pager.querySelector("input"), { max: pageCount(), value: first / PAGE_SIZE + 1 });
    pager.querySelector(".pages").textContent = formatNumber(pageCount());
  }
}

// The state, and the controls that change it

const pageCount = () => Math.max(1, Math.ceil(matches.length / PAGE_SIZE));
// The history outlives a page that is written again, and then holds the state of another table.
const dataKey = byId("rows").dataset.key;

function remember() {
  try {
    history.replaceState({ dataKey, state }, "");
  } catch {
    // Safari limits how often this may be called. The next change tries again.
  }
}

function show(changes) {
  state = { ...state, first: 0, toggled: [], ...changes };
  findMatches();
  draw();
  remember();
}

function restore() {
  const kept = history.state?.dataKey === dataKey ? history.state.state : state;
  // A link within the page starts an entry of the history that has no state yet.
  if (table.tBodies[0].rows.length && JSON.stringify(kept) === JSON.stringify(state)) remember();
  else show(kept);
}

function turnTo(page, control) {
  const first = (Math.min(Math.max(page, 1), pageCount()) - 1) * PAGE_SIZE;
  const top = control.getBoundingClientRect().top;
  state = { ...state, first };
  draw();
  remember();
  // The pager below the table stays under the pointer, though the rows change in height.
  scrollBy(0, control.getBoundingClientRect().top - top);
}

function choices(name) {
  const [values] = shown[name];
  if (name === "change") return [...values, ...FLAGS.filter((f) => hidden[f][0].some(Boolean))];
  return name === "causes" ? values.flatMap((text) => text.split(", ")).sort() : values;
}

for (const name of names) {
  const heading = addElement(table.tHead.rows[0], "th", "", `is-${name}`);
  heading.scope = "col";
  addElement(heading, "button", title(name)).onclick = () => {
    show({ sort: name, descending: name === state.sort ? !state.descending : name === "moved" });
  };
  if (!MENUS.includes(name) || shown[name][0].length > MAX_CHOICES) continue;
  const menu = document.createElement("select");
  byId("clear").before(menu);
  menu.name = name;
  menu.ariaLabel = title(name);
  menu.add(new Option(`Any ${name === "causes" ? "cause" : title(name)}`));
  for (const value of new Set(choices(name))) menu.add(new Option(value || "(none)", value));
  menu.oninput = () => {
    const { [name]: _, ...picked } = state.picked;
    show({ picked: menu.selectedIndex ? { ...picked, [name]: menu.value } : picked });
  };
  menus.set(name, menu);
}
addElement(table.tHead.rows[0], "td", "", "actions");

for (const link of document.querySelectorAll("a[data-change], a[data-clip]")) {
  link.onclick = (event) => {
    const { change, field, value, clip = "" } = link.dataset;
    event.preventDefault();
    history.pushState(null, "", link.hash);
    if (!change) show({ search: clip, picked: {} });
    else if (menus.has(field)) show({ search: "", picked: { change, [field]: value } });
    else show({ search: value, picked: { change } });
    byId("clips").scrollIntoView();
    byId("clips").focus({ preventScroll: true });
  };
}

for (const pager of document.querySelectorAll(".pager")) {
  const page = () => state.first / PAGE_SIZE + 1;
  const [previous, next] = pager.querySelectorAll("button");
  const input = pager.querySelector("input");
  previous.onclick = () => turnTo(page() - 1, previous);
  next.onclick = () => turnTo(page() + 1, next);
  input.onchange = () => turnTo(Math.round(input.valueAsNumber) || page(), input);
}

byId("search").oninput = ({ target }) => show({ search: target.value });
byId("clear").onclick = () => {
  show({ search: "", picked: {} });
  byId("search").focus();
};
byId("filters").onsubmit = (event) => event.preventDefault();
addEventListener("popstate", restore);
addEventListener("resize", fitTable);
restore();

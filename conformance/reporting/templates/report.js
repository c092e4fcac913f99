// The address holds the whole view. A control only changes the address, and `render` makes the page match it.
// Text from results goes into the page only through textContent and attributes.
const find = (selector) => document.querySelector(selector);
const { statuses, groups, columns, rows, values } = JSON.parse(find("#data").textContent);
const [filters, matrix, dialog] = ["#filters", "#matrix", "dialog"].map(find);
const FILTERS = ["words", "status", "run", "group"];
const ROWS_AT_ONCE = 200;
// A cell is an array. All but its status are indices into `values`.
const [STATUS, GROUPS, LEFT_OUT, FACTS, TEXT, PICTURE] = [0, 1, 2, 3, 4, 5];
// In pixels: the least that keeps a name readable, and a column of marks.
const [NAME_WIDTH, COLUMN_WIDTH] = [380, 46];
let chosen = { by: null, columns: [], rows: [] };

const view = () => new URLSearchParams(location.hash.slice(1));
const testName = (kernel, column) => `test_${kernel}_${columns[column].compiler}`;
const isPass = (cell) => statuses[cell[STATUS]].startsWith("passed");

function element(tag, properties, parent) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function go(changes, { replace = false } = {}) {
  const next = view();
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  if (`${next}` === `${view()}`) return;
  history[replace ? "replaceState" : "pushState"](null, "", `#${next}`);
  render();
}

function render() {
  const wanted = view();
  for (const name of FILTERS) {
    const [control, value] = [filters[name], wanted.get(name) ?? ""];
    if (control.value !== value) control.value = value;
    // The address may be that of another night's report.
    if (control.selectedIndex === -1) control.value = "";
  }
  const by = FILTERS.map((name) => filters[name].value);
  filters.clear.disabled = !by.some(Boolean);
  if (by.join("\n") !== chosen.by) {
    chosen = { by: by.join("\n"), ...choose(...by) };
    startTable();
  }
  showRows(Number(wanted.get("rows")) || ROWS_AT_ONCE);
  showCase(wanted.get("case"), columns.findIndex(({ label }) => label === wanted.get("in")));
}

function choose(search, status, run, groupKey) {
  // A pytest node id has its file before "::".
  const words = search.toLowerCase().split(/[\s,]+/).map((word) => word.replace(/.*::/, "")).filter(Boolean);
  const group = groups.findIndex(({ key }) => key === groupKey);
  const candidates = [...columns.keys()].filter((column) => !run || columns[column].label === run);
  const [found, failing, others] = [new Set(), [], []];
  for (const [kernel, cells] of rows) {
    const named = candidates.filter((column) => {
      if (!cells[column]) return false;
      const text = words.length && `${testName(kernel, column)} ${columns[column].heading[0]}`.toLowerCase();
      return words.every((word) => text.includes(word));
    });
    const matches = named.map((column) => cells[column]).filter((cell) =>
      (!status || statuses[cell[STATUS]] === status) && (group < 0 || values[cell[GROUPS]].includes(group)));
    if (!matches.length) continue;
    // A row keeps its other results beside those that match, for comparison.
    named.forEach((column) => found.add(column));
    (matches.some((cell) => cell[STATUS] === 0) ? failing : others).push([kernel, cells]);
  }
  return { columns: candidates.filter((column) => found.has(column)), rows: [...failing, ...others] };
}

function startTable() {
  filters.count.value = `${chosen.rows.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} kernels`;
  matrix.tBodies[0].replaceChildren();
  matrix.tHead.replaceChildren();
  const [setups, compilers] = [matrix.tHead.insertRow(), matrix.tHead.insertRow()];
  element("th", { textContent: "Kernel", rowSpan: 2 }, setups);
  for (const { label, heading, compiler } of chosen.columns.map((column) => columns[column])) {
    const textContent = heading.join("\n");
    if (setups.lastChild.textContent === textContent) setups.lastChild.colSpan++;
    else element("th", { textContent }, setups);
    element("th", { textContent: compiler, title: label }, compilers);
  }
  fitWindow();
}

// The page never scrolls sideways, where a failure could be out of sight.
function fitWindow() {
  const room = find("main").clientWidth;
  matrix.className = "";
  if (NAME_WIDTH + COLUMN_WIDTH * chosen.columns.length > room || matrix.offsetWidth > room) matrix.className = "stacked";
  // The browser then keeps whatever has the focus clear of the sticky header.
  document.documentElement.style.scrollPaddingTop = `${matrix.tHead.offsetHeight + 8}px`;
}

function showRows(count) {
  const body = matrix.tBodies[0];
  while (body.rows.length > Math.max(count, 0)) body.deleteRow(-1);
  for (const [kernel, cells] of chosen.rows.slice(body.rows.length, count)) {
    const row = element("tr", {}, body);
    const name = element("th", { scope: "row" }, row);
    for (const part of kernel.split(/(?<=_)/)) name.append(part, document.createElement("wbr"));
    for (const column of chosen.columns) addMark(row.insertCell(), kernel, column, cells[column]);
  }
  find("#more").hidden = body.rows.length === chosen.rows.length;
}

function addMark(place, kernel, column, cell) {
  if (!cell) return;
  const { label, heading, compiler } = columns[column];
  const isPartial = isPass(cell) && cell[LEFT_OUT];
  const title = `${statuses[cell[STATUS]]}${isPartial ? ", and left something out" : ""}: ${label}`;
  // A stacked row has no header. It names a failure's run, and gives the others their number under "Runs".
  place.dataset.run = cell[STATUS] === 0 ? [...heading, compiler].join(", ") : column + 1;
  const className = `mark s${cell[STATUS]}${isPartial ? " partial" : ""}`;
  const onclick = () => go({ case: testName(kernel, column), in: label });
  element("button", { className, title, ariaLabel: title, onclick }, place);
}

function showCase(name, column) {
  const cell = column >= 0 && rows.find(([kernel]) => testName(kernel, column) === name)?.[1][column];
  if (!cell) return dialog.close();
  const text = values[cell[TEXT]];
  find("#name").textContent = name;
  find("#facts").textContent = `${statuses[cell[STATUS]]}: ${columns[column].label}; ${values[cell[FACTS]]}`;
  // A failure's lines are aligned, and would be hard to read if they wrapped.
  Object.assign(find("#text"), { textContent: text, className: cell[STATUS] === 0 ? "" : "prose" });
  find("#left-out").hidden = !cell[LEFT_OUT];
  find("#left-out pre").textContent = values[cell[LEFT_OUT]];
  const keys = values[cell[GROUPS]].map((group) => groups[group].key);
  const issues = [...document.querySelectorAll("#issues li")].filter((item) => keys.includes(item.dataset.group));
  find("#reasons").replaceChildren(...issues.map((item) => item.cloneNode(true)));
  find("#commands").replaceChildren();
  for (const label of ["rerun", "reproducer"]) {
    const command = text.match(new RegExp(`^${label} +(?! |none:)(.+)`, "m"));
    if (command) addCommand(label, command[1]);
  }
  find("figure").hidden = !cell[PICTURE];
  if (cell[PICTURE]) drawMismatch(find("figure"), values[cell[PICTURE]]);
  if (!dialog.open) dialog.showModal();
}

function addCommand(label, command) {
  const button = element("button", { textContent: `Copy ${label} command` }, find("#commands"));
  const field = element("input", { value: command, readOnly: true, ariaLabel: `${label} command` }, find("#commands"));
  button.onclick = () => {
    // navigator.clipboard does not exist on a CI server that speaks plain HTTP.
    field.select();
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    if (button.textContent === "Copied") button.focus();
  };
  button.onblur = () => (button.textContent = `Copy ${label} command`);
}

function moveFocus(event) {
  const [down, across] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
  // Alt and an arrow is the browser's Back or Forward.
  if (down === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  let place = event.target.closest("td");
  do place = matrix.rows[place.parentNode.rowIndex + down]?.cells[place.cellIndex + across];
  while (place?.matches("td:empty"));
  place?.querySelector("button")?.focus();
}

statuses.forEach((status) => filters.status.add(new Option(status)));
columns.forEach(({ label }) => filters.run.add(new Option(label, label)));
groups.forEach(({ key, label }) => filters.group.add(new Option(label, key)));
filters.oninput = ({ target }) => {
  // Back undoes a whole search, and not one letter of it.
  const replace = target === filters.words && view().has("words") && target.value !== "";
  go({ [target.name]: target.value, rows: "" }, { replace });
};
filters.onsubmit = (event) => event.preventDefault();
filters.clear.onclick = () => {
  go(Object.fromEntries([...FILTERS, "rows"].map((name) => [name, ""])));
  filters.words.focus();
};
find("#more").onclick = () => {
  const shown = matrix.tBodies[0].rows.length;
  go({ rows: shown + ROWS_AT_ONCE }, { replace: true });
  matrix.tBodies[0].rows[shown].querySelector("button").focus();
};
document.onclick = ({ target }) => {
  if (target.matches("a.view")) setTimeout(() => find("main").scrollIntoView());
};
// The event comes late, and Forward may have opened a case again by then.
dialog.onclose = () => dialog.open || go({ case: "", in: "" });
matrix.onkeydown = moveFocus;
onresize = fitWindow;
onhashchange = render;
render();

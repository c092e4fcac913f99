"use strict";
// Text from results goes into the page only through textContent and attributes.
const { statuses, columns, rows, texts } = JSON.parse(document.getElementById("data").textContent);
const ROWS_AT_ONCE = 200;
const filters = document.getElementById("filters");
const matrix = document.getElementById("matrix");
const more = document.getElementById("more");
const causeButtons = [...document.querySelectorAll("#causes button")];
let cause = null;
let chosenColumns = [];
let chosenRows = [];

function element(tag, properties, parent) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// A cell is [status, cause, facts, text, picture]. The last three number texts.
const worst = (cells) => Math.min(...chosenColumns.map((column) => cells[column]?.[0] ?? Infinity));

function filter() {
  const words = filters.words.value.toLowerCase().split(/\s+/);
  const status = filters.status.value;
  const fits = (cell) => cell && (status === "" || cell[0] === Number(status)) && (cause === null || cell[1] === cause);
  chosenColumns = filters.column.value === "" ? [...columns.keys()] : [Number(filters.column.value)];
  chosenRows = rows
    .filter(([name, cells]) => words.every((word) => name.toLowerCase().includes(word)) && chosenColumns.some((column) => fits(cells[column])))
    .sort((first, second) => (worst(first[1]) > 0) - (worst(second[1]) > 0));
  filters.count.value = `${chosenRows.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} kernels`;
  matrix.tHead.replaceChildren();
  const head = matrix.tHead.insertRow();
  for (const label of ["Kernel", ...chosenColumns.map((column) => columns[column])]) {
    element("th", { textContent: label.replaceAll(", ", "\n") }, head);
  }
  matrix.tBodies[0].replaceChildren();
  showMore();
}

function showMore() {
  const body = matrix.tBodies[0];
  for (const [name, cells] of chosenRows.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
    const row = body.insertRow();
    element("th", { textContent: name }, row);
    for (const column of chosenColumns) {
      const cell = cells[column];
      const place = row.insertCell();
      if (cell) {
        const label = statuses[cell[0]];
        const onclick = () => showCase(name, column, cell);
        element("button", { className: `mark s${cell[0]}`, title: label, ariaLabel: label, onclick }, place);
      }
    }
  }
  more.hidden = body.rows.length === chosenRows.length;
}

function showCase(name, column, [status, , facts, text, picture]) {
  const dialog = document.querySelector("dialog");
  dialog.querySelector("h3").textContent = name;
  dialog.querySelector("p").textContent = `${statuses[status]}: ${columns[column]}; ${texts[facts]}`;
  dialog.querySelector("pre").textContent = texts[text];
  dialog.querySelector("figure").hidden = !picture;
  dialog.showModal();
  if (picture) draw(dialog.querySelector("figure"), texts[picture]);
}

function draw(figure, picture) {
  const parts = picture.split(" ");
  const [[height, width], tile, cell] = parts.slice(0, 3).map((pair) => pair.split("x").map(Number));
  const bits = atob(parts[3]);
  // Elements are square unless the matrix would then be a sliver.
  const scale = Math.min(300 / height, 640 / width, 24);
  const [down, across] = [height, width].map((extent) => Math.max(scale, Math.min(24, 60 / extent)));
  const canvas = Object.assign(figure.querySelector("canvas"), { height: height * down + 1, width: width * across + 1 });
  const pen = canvas.getContext("2d");
  pen.fillStyle = "#dafbe1";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.fillStyle = "#cf222e";
  const perRow = Math.ceil(width / cell[1]);
  for (let index = 0; index < 8 * bits.length; index++) {
    if (bits.charCodeAt(index >> 3) & (128 >> index % 8)) {
      const [x, y] = [(index % perRow) * cell[1] * across, Math.floor(index / perRow) * cell[0] * down];
      pen.fillRect(Math.floor(x), Math.floor(y), Math.ceil(cell[1] * across), Math.ceil(cell[0] * down));
    }
  }
  pen.fillStyle = "#24292f";
  for (let y = 0; y <= height && tile[0] * down > 2; y += tile[0]) pen.fillRect(0, Math.floor(y * down), canvas.width, 1);
  for (let x = 0; x <= width && tile[1] * across > 2; x += tile[1]) pen.fillRect(Math.floor(x * across), 0, 1, canvas.height);
  figure.querySelector("figcaption").textContent =
    `${parts[0]} elements, with lines between tiles of ${parts[1]}. ` +
    (parts[2] === "1x1"
      ? "Each square is one element. Red ones are wrong."
      : `Each square is ${parts[2]} elements. Red ones have a wrong element.`);
}

statuses.forEach((label, value) => element("option", { textContent: label, value }, filters.status));
columns.forEach((label, value) => element("option", { textContent: label, value }, filters.column));
causeButtons.forEach((button, index) => {
  button.onclick = () => {
    cause = cause === index ? null : index;
    causeButtons.forEach((each, other) => (each.ariaPressed = String(other === cause)));
    filter();
  };
});
filters.oninput = filter;
filters.onsubmit = (event) => event.preventDefault();
more.onclick = showMore;
filter();

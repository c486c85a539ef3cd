"use strict";
// The page reads without this script. It computes nothing: every figure, order and line of CSV
// comes from Python. Users' text enters the page only as textContent.

const ROWS_AT_FIRST = 100;
const LEAST_TO_SEARCH = 10;
const printing = [];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

function plain(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

function save(name, lines) {
  // Excel needs the byte-order mark to read the file as UTF-8.
  const file = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
  const link = element("a", { href: URL.createObjectURL(file), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function explanationRow([paragraph, steps], width) {
  const lines = steps.map(([step, value]) =>
    element("tr", {}, element("th", { scope: "row" }, step), element("td", { className: "n" }, value)));
  const cell = element("td", { colSpan: width }, element("p", {}, paragraph),
    element("table", { className: "steps" }, ...lines));
  return element("tr", { className: "why" }, cell);
}

function enliven(box, number, { order, csv }, explanations) {
  const table = box.querySelector("table");
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const headings = [...table.tHead.rows[0].cells];
  const labels = rows.map((row) => plain(row.cells[0].textContent));
  const texts = rows.map((row) => plain([...row.cells].map((cell) => cell.textContent).join("\n")));
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search this table" });
  const download = element("button", { type: "button" }, "Save as CSV");
  const count = element("span", { className: "quiet", ariaLive: "polite" });
  const more = element("button", { type: "button" });
  let sorted = rows.map((_, at) => at);
  let shown = sorted;
  let limit = ROWS_AT_FIRST;

  function show(most = limit, wanted = plain(search.value.trim())) {
    shown = sorted.filter((at) => texts[at].includes(wanted));
    // A label such as 2 is part of many rows, so its own row comes first.
    if (wanted) shown.sort((a, b) => (labels[b] === wanted) - (labels[a] === wanted));
    const visible = new DocumentFragment();
    for (const at of shown.slice(0, most)) visible.append(rows[at]);
    body.replaceChildren(visible);
    const said = (n) => n.toLocaleString("en");
    count.textContent = `${said(Math.min(most, shown.length))} of ${said(rows.length)} rows`;
    more.textContent = `Show all ${said(shown.length)}`;
    more.hidden = shown.length <= most;
  }

  headings.forEach((heading, column) => {
    heading.replaceChildren(element("button", { type: "button" }, heading.textContent));
    heading.addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const place = order[column];
      sorted = rows.map((_, at) => at).sort((a, b) =>
        (place[a] === null) - (place[b] === null) || sign * (place[a] - place[b]));
      limit = ROWS_AT_FIRST;
      show();
    });
  });
  explanations.forEach((explanation, at) => {
    const cell = rows[at].cells[0];
    const button = element("button", { type: "button", className: "link" }, cell.textContent);
    button.addEventListener("click", () => {
      const next = rows[at].nextElementSibling;
      if (next?.className === "why") next.remove();
      else rows[at].after(explanationRow(explanation, headings.length));
    });
    cell.replaceChildren(button);
  });
  search.addEventListener("input", () => { limit = ROWS_AT_FIRST; show(); });
  more.addEventListener("click", () => { limit = Infinity; show(); });
  download.addEventListener("click", () => {
    const name = box.closest("section").querySelector("h3").textContent.replace(/\?$/, "");
    save(`${name}${number ? ` (${number + 1})` : ""}.csv`, [csv[0], ...shown.map((at) => csv[at + 1])]);
  });
  printing.push((whole) => (whole ? show(Infinity, "") : show()));

  const above = rows.length > LEAST_TO_SEARCH ? [search, count] : [];
  const scroll = box.querySelector(".scroll");
  if (above.length) scroll.before(element("div", { className: "controls" }, ...above, download));
  if (explanations.length) {
    scroll.before(element("p", { className: "controls quiet" }, "Choose a label for the full explanation."));
  }
  scroll.after(element("div", { className: "controls quiet" }, more, ...(above.length ? [] : [download])));
  show();
}

function explore(figure, ranges, number) {
  const slider = figure.querySelector("input[type=range]");
  let keep = Object.keys(ranges)[0];

  function show() {
    const subset = ranges[keep][slider.valueAsNumber];
    for (const place of figure.querySelectorAll("[data-show]")) {
      place.textContent = subset[place.dataset.show];
      place.parentElement.hidden = place.tagName === "DD" && !subset[place.dataset.show];
    }
    slider.ariaValueText = subset.text;
    const kept = 100 * subset.part;
    const span = (left, width) => ({ left: `${left}%`, width: `${width}%` });
    const top = keep === "top";
    Object.assign(figure.querySelector(".kept").style, span(top ? 0 : 100 - kept, kept));
    Object.assign(figure.querySelector(".dropped").style, span(top ? kept : 0, 100 - kept));
  }

  for (const end of Object.keys(ranges)) {
    const choice = element("input", { type: "radio", name: `keep-${number}`, value: end, checked: end === keep });
    choice.addEventListener("change", () => { keep = end; show(); });
    figure.querySelector("[role=radiogroup]").append(element("label", {}, choice, ` Keep the ${end} `));
  }
  slider.max = ranges[keep].length - 1;
  slider.value = Math.max(0, ranges[keep].findIndex((subset) => subset.share >= 0.2 && subset.fitted));
  slider.addEventListener("input", show);
  for (const part of figure.querySelectorAll("[hidden]")) part.hidden = false;
  show();
}

function unfold() {
  const folded = document.getElementById(location.hash.slice(1))?.querySelector(":scope > details:not(.quiet)");
  if (folded) folded.open = true;
}

unpack(document.getElementById("data").textContent).then((data) => {
  for (const section of document.querySelectorAll("section")) {
    const { tables, explanations, ranges } = data[section.dataset.number];
    section.querySelectorAll(".table").forEach((box, at) => enliven(box, at, tables[at], at ? [] : explanations));
    const figure = section.querySelector(".explorer");
    if (figure) explore(figure, ranges, section.dataset.number);
  }
  document.body.classList.add("live");
  unfold();
});
addEventListener("hashchange", unfold);
addEventListener("beforeprint", () => {
  printing.forEach((show) => show(true));
  for (const folded of document.querySelectorAll("details")) folded.open = true;
});
addEventListener("afterprint", () => printing.forEach((show) => show(false)));

// Searches and filters a run's discrepancies. Only a hundred are drawn at a time, and always as text.
const FIELDS = ["key", "state", "class", "cause", "segment", "day", "amount", "note", "cells"];
const STEP = 100;
const rows = JSON.parse(document.getElementById("data").textContent).map((values) => {
  const row = {};
  FIELDS.forEach((name, at) => (row[name] = values[at]));
  row.column = row.cells.filter((cell) => cell.length === 3).map((cell) => cell[0]);
  return row;
});
const search = document.getElementById("search"), more = document.getElementById("more");
const filters = [...document.querySelectorAll("#filters select")], body = document.querySelector("#rows tbody");
let found = [];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Marks the part of a value that lies between what it shares with the other at its start and at its end.
function marked(text, other) {
  const own = [...text], others = [...other];
  let start = 0, end = 0;
  while (start < own.length && own[start] === others[start]) start++;
  while (end < Math.min(own.length, others.length) - start && own.at(-1 - end) === others.at(-1 - end)) end++;
  const part = (from, to) => own.slice(from, to).join("");
  const middle = part(start, own.length - end);
  return element("span", "value", part(0, start), middle && element("mark", "", middle), part(own.length - end));
}

function cell([name, source, target]) {
  const label = element("span", "soft", `${name}: `);
  if (target === undefined) return element("span", "", label, element("span", "value", source), "  ");
  if (target === null) return element("div", "", label, "differs; the values are not in this page");
  return element("div", "", label, marked(source, target), " → ", marked(target, source));
}

function drawn(row) {
  const toFix = row.state === "To fix", details = [row.cause !== "Unknown" && row.cause, row.note].filter(Boolean);
  return element("tr", toFix ? "" : "aside",
    element("td", "key value", row.key ?? element("i", "", "no key")),
    element("td", "", element("span", toFix ? "state fail" : "", row.state)),
    element("td", "", row.class, element("div", "soft", details.join("; "))),
    element("td", "", row.day ?? "", element("div", "soft", row.segment ?? "")),
    element("td", "n", row.amount),
    element("td", "cells", ...row.cells.map(cell)));
}

function drawMore() {
  body.append(...found.slice(body.rows.length, body.rows.length + STEP).map(drawn));
  more.hidden = body.rows.length === found.length;
  const [shown, all] = [body.rows.length, found.length].map((count) => count.toLocaleString("en"));
  document.getElementById("found").textContent =
    !found.length ? "No row in this page fits." : shown === all ? `Showing ${all}.` : `Showing ${shown} of ${all}.`;
}

function show() {
  const wanted = search.value.trim().toLowerCase(), chosen = filters.filter((each) => each.selectedIndex > 0);
  const words = (row) => (row.words ??= FIELDS.map((name) => row[name]).flat(2).join("\n").toLowerCase());
  const fits = (row) => chosen.every((each) => [row[each.name]].flat().includes(each.value));
  found = rows.filter((row) => fits(row) && (!wanted || words(row).includes(wanted)));
  const isTheKey = (row) => row.key?.toLowerCase() === wanted;
  if (wanted) found = [...found.filter(isTheKey), ...found.filter((row) => !isTheKey(row))];
  body.replaceChildren();
  drawMore();
}

// The choices are kept in the address, so that Back and a copied link restore them.
function remember() {
  const choices = [search, ...filters].filter((each) => (each === search ? each.value : each.selectedIndex > 0));
  const query = new URLSearchParams(choices.map((each) => [each.name, each.value]));
  if (location.protocol !== "about:") history.replaceState(null, "", `#${query}`);
}

function restore() {
  const query = new URLSearchParams(location.hash.slice(1));
  search.value = query.get(search.name) ?? "";
  for (const each of filters) {
    each.selectedIndex = Math.max(0, [...each.options].findLastIndex((option) => option.value === query.get(each.name)));
  }
  show();
}

for (const each of filters) {
  const counts = new Map();
  for (const row of rows) {
    for (const value of [row[each.name] ?? []].flat()) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  for (const [value, count] of [...counts].sort((a, b) => b[1] - a[1])) {
    each.add(new Option(`${value} (${count.toLocaleString("en")})`, value));
  }
  each.hidden = !counts.size;
}
document.getElementById("filters").addEventListener("input", () => { remember(); show(); });
more.addEventListener("click", drawMore);
addEventListener("pageshow", restore);

// Filters the overview's tables by the words in the search box.
const search = document.getElementById("search"), more = document.getElementById("more");
const attention = document.getElementById("attention"), rows = [...document.querySelectorAll("tr[data-words]")];
let unfolded = false;

function show() {
  const wanted = search.value.toLowerCase().split(/\s+/).filter(Boolean), folded = !unfolded && !wanted.length;
  for (const row of rows) row.hidden = !wanted.every((word) => row.dataset.words.includes(word));
  if (more) { more.hidden = !folded; attention.classList.toggle("short", folded); }
  const found = document.querySelectorAll("#days tbody tr:not([hidden])").length;
  document.getElementById("found").textContent = wanted.length ? `${found} found` : "";
}

// The words are kept in the address, so that Back and a copied link restore them.
search.addEventListener("input", () => {
  if (location.protocol !== "about:") history.replaceState(null, "", `#${new URLSearchParams({ search: search.value })}`);
  show();
});
more?.addEventListener("click", () => { unfolded = true; show(); });
addEventListener("pageshow", () => {
  search.value = new URLSearchParams(location.hash.slice(1)).get("search") ?? "";
  show();
  for (const days of document.querySelectorAll(".scroll:has(#days)")) days.scrollLeft = days.scrollWidth;
});

"use strict";
(() => {
  const form = document.getElementById("filters");
  const table = document.getElementById("runs");
  const rows = [...table.tBodies[0].rows];
  const headers = [...table.tHead.rows[0].cells];
  const compare = new Intl.Collator(undefined, { numeric: true }).compare;

  function filter() {
    const wanted = Object.fromEntries(new FormData(form));
    const fits = (name, value) => !wanted[name] || wanted[name] === value;
    for (const row of rows) {
      const { severity, vehicle, day } = row.dataset;
      const blamed = !wanted.culprit || [...row.querySelectorAll("li")].some((li) => li.textContent === wanted.culprit);
      const inTime = day ? day >= wanted.from && (!wanted.to || day <= wanted.to) : !wanted.from && !wanted.to;
      row.hidden = !(fits("severity", severity) && fits("vehicle", vehicle) && blamed && inTime);
    }
    for (const history of document.querySelectorAll(".history")) history.hidden = !fits("vehicle", history.dataset.vehicle);
    form.elements.shown.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} shown`;
  }

  // Ties keep the order that the page came in, and what is unknown goes last either way.
  function sort(header) {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    headers.forEach((each) => each.removeAttribute("aria-sort"));
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const keyed = rows.map((row) => [row.cells[header.cellIndex].dataset.order, row]);
    keyed.sort(([a], [b]) => !a - !b || sign * compare(a, b));
    table.tBodies[0].replaceChildren();
    keyed.forEach(([, row]) => table.tBodies[0].append(row));
  }

  headers.forEach((header) => header.addEventListener("click", () => sort(header)));
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  filter();
})();

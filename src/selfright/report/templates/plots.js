"use strict";
(() => {
  const root = document.documentElement;
  const plots = [...document.querySelectorAll(".plot")];
  const drawn = new Set();

  const axis = {
    gridcolor: "--rule", linecolor: "--faint", showline: true, zeroline: false, automargin: true,
    exponentformat: "none", title: { standoff: 6 },
  };
  const look = JSON.stringify({
    paper_bgcolor: "--card", plot_bgcolor: "--card",
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "--muted" },
    margin: { l: 48, r: 8, t: 24, b: 40 },
    showlegend: true,
    legend: { orientation: "h", x: 0, yref: "container", y: 0, yanchor: "bottom" },
    modebar: { bgcolor: "--card", color: "--faint", activecolor: "--ink" },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger must still scroll the page
    xaxis: axis, yaxis: axis,
  });
  // Buttons are named one by one: among Plotly's own is one that uploads the data.
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]] };

  function draw(plot) {
    const style = getComputedStyle(root);
    const colour = (key, value) => (key.endsWith("color") ? style.getPropertyValue(value).trim() : value);
    const { data, layout } = JSON.parse(plot.nextElementSibling.textContent, colour);
    Plotly.newPlot(plot, data, { ...layout, template: { layout: JSON.parse(look, colour) } }, config);
    drawn.add(plot);
  }

  // A page of many runs opens at once: beyond the first few, a plot is drawn when it comes near.
  const DRAWN_AT_ONCE = 12;
  const near = new IntersectionObserver(
    (entries) => entries.filter((e) => e.isIntersecting && !drawn.has(e.target)).forEach((e) => draw(e.target)),
    { rootMargin: "800px" },
  );
  plots.forEach((plot, index) => (index < DRAWN_AT_ONCE ? draw(plot) : near.observe(plot)));

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawn.forEach(draw));
  for (const event of ["beforeprint", "afterprint"]) {
    addEventListener(event, () => {
      root.classList.toggle("printing", event === "beforeprint");
      plots.forEach(draw);
    });
  }
})();

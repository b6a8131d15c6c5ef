"use strict";
(() => {
  const REFRESH_MS = 1000;
  const PATIENCE_S = 5; // a guard or a server that is silent for longer no longer vouches for what is shown
  const FULL_SCALE = 2; // of evidence, where 1 is the threshold
  const LEAST_VIEW_M = 20;
  const byId = (id) => document.getElementById(id);
  const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  const number = (value) => (value === null ? "" : String(Number(value.toPrecision(6))));
  // An expected value gets one decimal more than its reading, and at least two.
  const beside = (value, expected) =>
    number(expected && Number(expected.toFixed(Math.max(2, (number(value).split(".")[1] ?? "").length + 1))));
  const share = (evidence) => Math.min(evidence ?? FULL_SCALE, FULL_SCALE) / FULL_SCALE;

  // Whatever comes from the machine goes in as text, never as markup.
  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children.filter(Boolean));
    return made;
  }

  // Only rows that changed are replaced, so that a rule can be selected and copied meanwhile.
  function fill(list, rows) {
    rows.forEach((row, place) => {
      const old = list.children[place];
      if (!old) list.append(row);
      else if (!old.isEqualNode(row)) old.replaceWith(row);
    });
    while (list.children.length > rows.length) list.lastChild.remove();
  }

  function announce(tone, badge, headline, caveat = "") {
    byId("caveat").textContent = caveat;
    byId("caveat").hidden = !caveat;
    byId("verdict").className = `card verdict ${tone}`;
    byId("badge").textContent = badge;
    if (byId("headline").textContent !== headline) byId("headline").textContent = headline;
    document.title = `${badge} · selfright`;
  }

  const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

  // Why the readings are old, if they are.
  function outage(view) {
    if (view.silent_s > PATIENCE_S) return `The guard has been busy for ${Math.round(view.silent_s)} s.`;
    return view.connected && !view.stale ? "" : sentence(view.state || "the source does not answer");
  }

  function showVerdict(view) {
    const others = view.standing_alarms > 1 ? `; ${counted(view.standing_alarms - 1, "more alarm")}` : "";
    const alarm = view.standing_alarms ? `${view.findings[0].message}${others}.` : "";
    const [state, loss] = [view.state && sentence(view.state), view.loss && `Only partly checked: ${view.loss}.`];
    const both = (...sentences) => sentences.filter(Boolean).join(" ");
    if (outage(view)) {
      const old = (view.parts.length || view.track.length) && "The readings below are old.";
      announce(alarm ? "alarm" : "unchecked", "Not watching", outage(view), both(old, alarm && `An alarm stands: ${alarm}`));
    } else if (alarm) announce("alarm", "Alarm", alarm, both(loss, state));
    else if (loss) announce("partial", "Partly checked", loss, state);
    else if (view.calibrating) announce("unchecked", "Calibrating", state, "Silence does not yet mean that all is well.");
    else if (state) announce("unchecked", "No alarm", state);
    else announce("clear", "No alarm", "Watching, and no alarm stands.");
    for (const id of ["trend", "map", "health"]) byId(id).classList.toggle("stale", Boolean(outage(view)));
    const counts = Object.entries(view.counters).filter(([, n]) => n).map(([name, n]) => `${name.replaceAll("_", " ")} ${n.toLocaleString("en")}`);
    const since = `${counted(view.totals.alarm ?? 0, "alarm")} in ${counted(Math.ceil(view.running_s / 60), "minute")}`;
    byId("counters").textContent = [view.subject, since, ...counts].filter(Boolean).join(" · ");
  }

  function showHistory({ history, history_s }) {
    byId("trend").hidden = !history.length;
    const steps = history.map(([second, evidence], place) => {
      const joined = place && second - history[place - 1][0] <= PATIENCE_S;
      return `${joined ? "L" : "M"}${600 + (600 * second) / history_s} ${100 - 100 * share(evidence)}h0`;
    });
    byId("history").setAttribute("d", steps.join(""));
  }

  // Each place is north and east by the GPS, then by the guard.
  function showTrack({ track }) {
    const points = (first) => track.map((place) => (place[first] === null ? null : [place[first + 1], -place[first]]));
    const [reported, estimated] = [points(0), points(2)];
    const known = [...reported, ...estimated].filter(Boolean);
    byId("map").hidden = !known.length;
    if (!known.length) return;
    const [[left, width], [top, height]] = [0, 1].map((axis) => {
      const along = known.map((point) => point[axis]);
      const [low, high] = [Math.min(...along), Math.max(...along)];
      const size = Math.max(1.2 * (high - low), LEAST_VIEW_M);
      return [(low + high - size) / 2, size];
    });
    const line = (all) => all.map((point, place) => (point ? `${all[place - 1] ? "L" : "M"}${point}h0` : "")).join("");
    byId("track").setAttribute("viewBox", `${left} ${top} ${width} ${height}`);
    byId("reported").setAttribute("d", line(reported));
    byId("estimated").setAttribute("d", line(estimated));
    byId("here").setAttribute("d", line([estimated.at(-1) ?? reported.at(-1)]));
    const box = byId("track").getBoundingClientRect();
    byId("scale").textContent = `${Math.round(Math.max(width, (height * box.width) / box.height))} m across`;
  }

  function findingRow(finding) {
    const badge = element("span", `badge ${finding.standing ? finding.grade : "muted"}`, finding.standing ? finding.grade : `${finding.grade}, ended`);
    return element("li", "", badge, element("div", "",
      element("p", "message", `${finding.message}.`),
      element("p", "aside", `${finding.part}, ${finding.times}. `, finding.muted && `Muted: ${finding.muted}`),
      finding.standing && finding.advice && element("p", "aside message", finding.advice),
      finding.rule && element("pre", "", element("code", "", finding.rule)),
    ));
  }

  function actionRow(action) {
    const badge = element("span", `badge ${action.sent ? "note" : "muted"}`, action.sent ? "Sent" : "Not sent");
    const when = element("p", "aside", action.time);
    return element("li", "", badge, element("div", "", element("p", "message", action.text), when));
  }

  function partRow(part) {
    const level = element("i", "");
    level.style.width = `${(100 * share(part.evidence)).toFixed(0)}%`;
    const gauge = part.evidence !== null && element("div", "gauge", element("span", "", level), part.evidence.toFixed(2));
    const cells = [part.name, gauge, number(part.value), beside(part.value, part.expected)];
    return element("tr", part.grade ?? (part.evidence >= 1 ? "note" : "clear"), ...cells.map((cell) => element("td", "", cell)));
  }

  function show(view) {
    showVerdict(view);
    showHistory(view);
    showTrack(view);
    fill(byId("findings"), view.findings.length ? view.findings.map(findingRow) : [element("li", "aside", "None so far.")]);
    byId("acting").hidden = !view.actions.length;
    fill(byId("actions"), view.actions.map(actionRow));
    byId("health").hidden = !view.parts.length;
    for (const heading of document.querySelectorAll(".read")) heading.style.visibility = view.parts.some((part) => part.value !== null) ? "" : "hidden";
    const wanted = byId("filter").value.toLowerCase();
    const parts = view.parts.filter((part) => part.name.toLowerCase().includes(wanted));
    fill(byId("parts"), parts.sort((a, b) => Boolean(b.grade) - Boolean(a.grade)).map(partRow));
  }

  let latest;
  async function refresh() {
    try {
      latest = await (await fetch("status.json", { signal: AbortSignal.timeout(1000 * PATIENCE_S) })).json();
      show(latest);
      byId("panels").className = "";
    } catch {
      latest = undefined;
      announce("unchecked", "No contact", "selfright does not answer. What is shown below is out of date.");
      byId("panels").className = "stale";
    }
    setTimeout(refresh, REFRESH_MS);
  }
  byId("filter").addEventListener("input", () => latest && show(latest));
  refresh();
})();

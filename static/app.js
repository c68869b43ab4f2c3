// Pages work without this file. It adds charts, clickable rows, upload progress and the review queue's keys.
"use strict";

// Charts

let echartsLoaded;
const timeLabels = { year: "{d} {MMM}", month: "{d} {MMM}", day: "{d} {MMM}", millisecond: "{HH}:{mm}:{ss}" };

// loadECharts fetches the library when the first chart comes into view, after the page has painted.
function loadECharts() {
  return (echartsLoaded ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: document.body.dataset.echarts, onload: resolve, onerror: reject });
    document.head.append(script);
  }));
}

function chartOption(element) {
  const style = getComputedStyle(element);
  const themed = (value) => (typeof value === "string" && value.startsWith("--") ? style.getPropertyValue(value).trim() : value);
  const option = JSON.parse(element.dataset.chart, (key, value) => {
    if (key !== "color") return value;
    return Array.isArray(value) ? value.map(themed) : themed(value);
  });
  const unit = element.dataset.unit;
  const format = (v) => ({ "%": `${+(v * 100).toFixed(1)}%`, $: `$${+v.toPrecision(3)}`, ms: v >= 1000 ? `${+(v / 1000).toFixed(1)} s` : `${+v.toFixed(0)} ms` })[unit] ?? `${+v.toFixed(3)}`;
  option.useUTC = true;
  option.series.forEach((series, i) => {
    series.z = 3 + i; // later series lie on top
    if (series.markLine) series.markLine.silent = true; // a click belongs to the point underneath
  });
  option.yAxis[0].axisLabel.formatter = format;
  Object.assign(option.xAxis[0].axisLabel, { hideOverlap: true });
  if (option.xAxis[0].type === "time") option.xAxis[0].axisLabel.formatter = timeLabels;
  option.tooltip = {
    trigger: "item",
    confine: true,
    backgroundColor: themed("--surface"),
    borderColor: themed("--line"),
    textStyle: { color: themed("--text"), fontSize: 12 },
    // An element's textContent keeps names as text.
    formatter(p) {
      const when = Array.isArray(p.value) ? `${new Date(p.value[0]).toISOString().slice(0, p.value[2] ? 16 : 10).replace("T", " ")} UTC` : p.name;
      const text = `${p.seriesName}: ${format(Array.isArray(p.value) ? p.value[1] : p.value)}\n${when}`;
      return Object.assign(document.createElement("div"), { className: "tip", textContent: text });
    },
  };
  return option;
}

// openPoint goes to a point's run or, for a point that is a day, to that day's runs.
function openPoint({ value, seriesId }) {
  if (!Array.isArray(value)) return;
  const [at, , run] = value;
  const day = new Date(at).toISOString().slice(0, 10);
  location.assign(run || `${seriesId.split("#")[0]}&from=${day}&to=${day}`);
}

async function draw(element) {
  await loadECharts();
  if (!element.isConnected) return;
  echarts.getInstanceByDom(element)?.dispose();
  const chart = echarts.init(element);
  chart.setOption(chartOption(element));
  chart.on("click", openPoint);
  resizes.observe(element);
}

const resizes = new ResizeObserver((entries) => entries.forEach((e) => echarts.getInstanceByDom(e.target)?.resize()));
const sightings = new IntersectionObserver(
  (entries) => entries.filter((e) => e.isIntersecting).forEach((e) => (sightings.unobserve(e.target), draw(e.target))),
  { rootMargin: "400px" },
);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => document.querySelectorAll("[data-chart]").forEach(draw));

document.addEventListener("htmx:beforeCleanupElement", ({ target }) => {
  if (!target.dataset?.chart) return;
  sightings.unobserve(target);
  resizes.unobserve(target);
  window.echarts?.getInstanceByDom(target)?.dispose();
});

htmx.onLoad((root) => {
  [root, ...root.querySelectorAll("[data-chart]")].filter((e) => e.dataset.chart).forEach((e) => sightings.observe(e));
  root.querySelectorAll("form[data-review]").forEach(startReview);
});

// Requests

document.addEventListener("htmx:xhr:progress", ({ target, detail }) => {
  const bar = target.querySelector?.("progress");
  if (!bar) return;
  // Once the files are up, the bar runs without a value until the server has answered.
  if (detail.lengthComputable && detail.loaded < detail.total) bar.value = detail.loaded / detail.total;
  else bar.removeAttribute("value");
});

const offline = "The server did not answer. Nothing you typed is lost; try again.";
function flash(text) {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", textContent: text });
  document.getElementById("flash").replaceChildren(notice);
}
document.addEventListener("htmx:sendError", () => flash(offline));
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const box = document.getElementById("flash");
  if (detail.xhr.status > 0 && box?.textContent === offline) box.replaceChildren();
});
document.addEventListener("click", ({ target }) => target.closest("[data-dismiss]") && document.getElementById("flash").replaceChildren());

// A click anywhere on a run's row opens the run, unless it selects text or is on something of its own.
document.addEventListener("click", ({ target }) => {
  if (target.closest("a, button") || !getSelection().isCollapsed) return;
  target.closest("table.runs tbody tr")?.querySelector("a").click();
});

// A filter's empty fields stay out of the address.
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb !== "get") return;
  const filled = [...detail.formData].filter(([, value]) => value !== "");
  [...new Set(detail.formData.keys())].forEach((name) => detail.formData.delete(name));
  filled.forEach(([name, value]) => detail.formData.append(name, value));
});

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches(".filters") && !target.matches("[type=date]")) target.form.requestSubmit();
});

// Review queue

// startReview restores the item's draft, which survives an error, a reload or an expired sign-in.
function startReview(form) {
  const key = `draft ${form.elements.queueId.value}`;
  const fields = ["score", "pass", "reasoning"];
  const draft = JSON.parse(sessionStorage.getItem(key) ?? "{}");
  fields.forEach((name) => name in draft && (form.elements[name].value = draft[name]));
  form.addEventListener("input", () => sessionStorage.setItem(key, JSON.stringify(Object.fromEntries(fields.map((name) => [name, form.elements[name].value])))));
  form.addEventListener("htmx:beforeSwap", ({ detail }) => detail.xhr.status < 300 && sessionStorage.removeItem(key));
  form.focus({ preventScroll: true });
}

document.addEventListener("keydown", (event) => {
  const form = document.querySelector("form[data-review]");
  if (!form || event.altKey || event.repeat) return;
  const { score, pass, reasoning } = form.elements;
  const typing = event.target.matches("textarea, select, input:not([type=radio])");
  const grade = (value, verdict) => {
    score.value = value;
    pass.value = verdict;
    form.dispatchEvent(new Event("input"));
  };
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing && !event.target.matches("a, button, summary")) form.requestSubmit();
  else if (event.key === "Escape") form.focus();
  else if (typing || event.ctrlKey || event.metaKey) return;
  else if (/^\d$/.test(event.key)) grade(event.key / 10, `${event.key >= 5}`);
  else if (event.key === "p") grade(score.value === "" || score.value === "0" ? 1 : score.value, "true");
  else if (event.key === "f") grade(score.value === "" || score.value === "1" ? 0 : score.value, "false");
  else if (event.key === "r") reasoning.focus();
  else if (event.key === "s") document.getElementById("skip").click();
  else return;
  event.preventDefault();
});

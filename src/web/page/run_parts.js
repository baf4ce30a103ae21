// The parts of a run's page that are plain functions of its figures.
/* global Table, card, el, format, known, notice, sensorsWith, shareBar, tile */
/* exported runName, runFacts, runTiles, findingsCard, worstFramesCard, trustCard, runTables,
   tableRows, framesTable */

const runName = (run) => run.device.name || run.label || run.device.board || run.id || "Run";

function runFacts(run) {
  const { board, gpu, l4t, power_mode } = run.device;
  const facts = [
    board, gpu, l4t && `L4T ${l4t}`, power_mode && `Power mode ${power_mode}`,
    known(run.start_ms) && format.date(run.start_ms),
    run.to_ns > run.from_ns && format.duration(run.to_ns - run.from_ns),
    !["run", "daemon"].includes(run.source) && run.source && `From ${run.source}`,
    known(run.exit_status) && run.exit_status !== 0 && `Exit status ${run.exit_status}`,
    ...Object.entries(run.tags).map(([key, value]) => `${key}=${value}`),
  ];
  return [
    el("ul.facts", {}, facts.map((fact) => fact && el("li", {}, fact))),
    run.command && el("p.command", { title: run.command }, run.command),
  ];
}

// A frame's times, and how many were late, as text.
function frameTimes(frame) {
  const timing = frame.by_latency ? frame.latency : frame;
  const late = known(frame.late_frames) ? frame.late_frames : frame.deadline_misses;
  const percentile = (ns) => `${timing.partial && known(ns) ? "~" : ""}${format.duration(ns)}`;
  return {
    timing, p50: percentile(timing.p50_ns), p99: percentile(timing.p99_ns), late,
    lateText: format.atLeast(frame.partial || frame.late_partial, format.count(late)),
    what: frame.measure === "period" ? "Frame period"
      : frame.by_latency ? "Latency" : frame.is_range ? "Frame" : "Kernel",
  };
}

function frameTiles(frame) {
  const { timing, p50, p99, late, lateText, what } = frameTimes(frame);
  return [
    tile("Frame rate", `${format.number(frame.rate_hz)} fps`, format.plural(frame.count, "frame")),
    known(timing.p99_ns) && tile(`${what} p99`, p99,
      `p50 ${p50}, ${late > 0 ? `${lateText} late` : `max ${format.duration(timing.max_ns)}`}`,
      timing.p99_ns > frame.deadline_ns && "bad"),
    known(frame.energy_mj) && tile(`${frame.energy_of_card ? "Card energy" : "Energy"} per frame`,
      format.reading(frame.energy_mj, "mJ"),
      frame.energy_shared ? "shared with other work"
        : known(frame.above_idle_mj) ? `${format.reading(frame.above_idle_mj, "mJ")} above idle`
          : frame.energy_of_card ? "the graphics card alone" : "the whole module"),
  ];
}

function runTiles(figures, limits) {
  const { frame, sensors, gpu } = figures;
  const sum = (key) => gpu.reduce((all, row) => all + (row[key] || 0), 0);
  const [zone] = sensorsWith(sensors, "temperature");
  const withRole = (role) => sensors[sensorsWith(sensors, role)[0]];
  const power = withRole("module_power");
  const sensorTile = (label, sensor, key, other) => sensor &&
    tile(label, format.reading(sensor[key], sensor.unit),
      `${other} ${format.reading(sensor[other], sensor.unit)}`);
  const busy = [frame, figures].find((each) => each && known(each.gpu_busy_share));
  const basis = {
    periods: "frames' work, of periods",
    durations: "frames' work, of durations",
  }[(frame || {}).busy_basis] || "while frames ran";
  return [
    ...(frame ? frameTiles(frame) : []),
    busy ? tile("GPU busy",
      format.marked(busy.busy_partial, busy.busy_estimated, format.percent(busy.gpu_busy_share)),
      busy === frame ? basis : format.plural(sum("calls"), "operation"))
      : sensorTile("GPU load", withRole("gpu_load"), "mean", "max"),
    power && tile("Power", format.reading(power.mean, "mW"),
      `max ${format.reading(power.max, "mW")}` +
      (power.integral ? `, ${format.reading(power.integral, "mJ")}` : "")),
    zone && tile("Hottest", format.reading(sensors[zone].max, "°C"),
      `${sensors[zone].part}, mean ${format.reading(sensors[zone].mean, "°C")}`,
      sensors[zone].max >= limits[zone] && "bad"),
    sensorTile("RAM, at most", withRole("ram_used"), "max", "min"),
    gpu.length > 0 && tile("GPU time",
      format.marked(figures.gpu_partial, figures.gpu_estimated,
        format.duration(sum("total_ns") || undefined)),
      `${format.error(figures.gpu_error_percent)} under ${format.plural(gpu.length, "name")}`
        .trim()),
    gpu.length > 0 && tile("Largest share",
      format.marked(false, gpu[0].estimated, format.percent(gpu[0].total_ns / sum("total_ns"))),
      gpu[0].label),
  ].filter((each) => each).slice(0, 6);
}

// One entry for each kind. `select` gets a finding's span.
function findingsCard(findings, select) {
  const kinds = [...new Set(findings.map((finding) => finding.title))];
  return kinds.length > 0 && el("section.findings", { id: "findings", "aria-label": "Findings" },
    kinds.map((kind) => findings.filter((finding) => finding.title === kind)).map((alike) =>
      el("article.finding", {},
        el("h2", {}, alike[0].title),
        el("div", {},
          alike.map((finding) => el("p", {}, el("button.link", {
            onclick: () => select(finding), "data-key": `${finding.kind} ${finding.from_ns}`,
          }, format.span(finding)), " ", finding.evidence)),
          el("p.quiet", {}, alike[0].advice)))));
}

function framesTable() {
  const time = (title, key) => ({
    title, value: (row) => frameTimes(row).timing[`${key}_ns`],
    show: (ns, row) => frameTimes(row)[key] || format.duration(ns),
  });
  return new Table([
    { title: "Frame", text: true, wide: true, value: (row) => row.name },
    { title: "Process", text: true, optional: true, value: (row) => row.process },
    { title: "Count", value: (row) => row.count, show: format.count },
    { title: "A second", value: (row) => row.rate_hz, show: format.number },
    time("p50", "p50"), time("p99", "p99"), time("Max", "max"),
    {
      title: "Late", optional: true, value: (row) => frameTimes(row).late,
      show: (_, row) => frameTimes(row).lateText,
    },
  ]);
}

const FRAME_PARTS = {
  gpu_ns: "GPU work", running_ns: "Running on a CPU", preempted_ns: "Waiting for a CPU",
  blocked_ns: "Blocked",
};

// Each stands beside a usual frame. A frame has `open` if its single events were kept.
function worstFramesCard(frames) {
  const longest_ns = Math.max(...frames.map((frame) => frame.latency_ns));
  const parts = Object.entries(FRAME_PARTS);
  const bar = (label, times) => [
    el("span.quiet", {}, label),
    el("div", {}, el("div.split", { style: { width: `${100 * times.latency_ns / longest_ns}%` } },
      parts.map(([key, title]) => times[key] > 0 && el(`span.${key}`, {
        style: { width: `${100 * times[key] / times.latency_ns}%` },
        title: `${title}: ${format.duration(times[key])}`,
      })))),
  ];
  const legend = el("div.tools.quiet", {},
    parts.map(([key, title]) => el("span", {}, el(`span.swatch.${key}`), title)));
  return frames.length > 0 && card("worst", "Worst frames", legend,
    frames.map((frame) => el("div.worst", {},
      el("p", {}, frame.frame && el("code", {}, `${frame.frame}: `), frame.explanation, " ",
        frame.open
          ? el("button.link", { onclick: frame.open, "data-key": `late ${frame.start_ns}` },
            "Show its timeline")
          : el("span.quiet", {}, "This page has no snapshot of it.")),
      el("div.pair", {}, bar("This frame", frame), bar("A usual one", frame.usual)))));
}

function trustCard(view) {
  const { loss, cost } = view;
  const losses = [
    [loss.dropped, "events dropped, which are in no figure"],
    [loss.missing_windows, "windows missing"],
    [loss.shed, "events shed, which are in the totals but in no percentile, range or busy time"],
    [loss.late, "events too late for the busy time"],
    [loss.unattributed, "GPU operations with no known launch"],
  ].filter(([count]) => count > 0).map(([count, text]) => `${format.count(count)} ${text}`);
  const fact = (label, text) => text && [el("dt", {}, label), el("dd", {}, text)];
  return card("trust", "Can I trust this?", null, el("dl.pairs", {},
    fact("Recording", view.recording_off &&
      `Off ${view.recording_off.when}; that time counts as neither busy nor idle`),
    fact("Loss", losses.join("; ") || "None counted"),
    fact("jetprof's own cost", cost &&
      `${format.percent(cost.core_share)} of a core, ${format.bytes(cost.peak_rss_bytes)} ` +
      `of memory, ${format.bytes(cost.output_bytes)} written`),
    fact("Estimates", view.gpu_estimated && "Counts are exact, and times marked ≈ come from a " +
      "sample. Busy time and overlap are unknown"),
    fact("The light level's own cost", cost && known(cost.light_share) &&
      `${format.percent(cost.light_share)} of the time in frames, launches and waits`),
    fact("CUPTI's overhead", view.cupti_overhead_ns > 0 && format.duration(view.cupti_overhead_ns)),
    fact("Energy per frame", view.frame && (view.frame.energy_refusal || view.frame.energy_shared)),
    fact("No GPU data", view.no_gpu_data),
    fact("Not checked", view.not_checked.map((f) => `${f.title} (${f.reason})`).join("; ")),
    fact("Not listed", view.rows_left_out > 0 &&
      `${format.count(view.rows_left_out)} small rows; the JSON report has all`)),
  view.missing.length > 0 && el("div.notices", {}, view.missing.map(notice)));
}

// `open` gets a row whose name was pressed.
function runTables(open, metricKinds) {
  const time = (ns, row) => format.marked(false, row.estimated, format.duration(ns));
  const figure = (title, key, show = time) =>
    ({ title, value: (row) => row[key], show, optional: true });
  const percentile = (name) => figure(name, `${name}_ns`, (ns, row) =>
    (row.partial && !row.estimated
      ? el("abbr", { title: "Partial: some calls were shed" }, `~${format.duration(ns)}`)
      : time(ns, row)));
  const gpuTime = (title) => figure(title, "gpu_ns", (ns, row) => (row.gpu_partial
    ? el("abbr", { title: "A lower bound: some GPU work was shed, dropped or has not arrived" },
      format.atLeast(true, format.duration(ns)))
    : format.marked(false, row.gpu_estimated, format.duration(ns))));
  const metrics = metricKinds.map(({ key, title, unit }) => ({
    title, value: (row) => (row.metrics || {})[key], optional: true,
    show: (value) => format.reading(value, unit),
  }));
  const timings = (title, first, total = "Total", more = []) => new Table([
    {
      title, text: true, wide: true, value: (row) => `${row.label} ${row.name}`,
      show: (_, row) => el("button.link", {
        title: row.name, onclick: () => open(row), "data-key": `${row.domain}:${row.name}`,
      }, row.label),
    },
    first,
    figure(total, "total_ns"),
    {
      title: "Error", value: (row) => row.error_percent || row.gpu_error_percent, optional: true,
      show: format.error,
    },
    figure("Calls", "calls", format.count),
    figure("Timed", "timed_calls", format.count),
    { title: "Mean", value: (row) => row.total_ns / row.calls, show: time },
    percentile("p50"), percentile("p99"), figure("Max", "max_ns"), ...more, ...metrics,
  ], "Nothing of this kind ended in the span.");
  const share = figure("Share", "share", (value, row) =>
    shareBar(value, format.marked(false, row.estimated, format.percent(value))));
  const reading = (title, key) => figure(title, key, (value, s) => format.reading(value, s.unit));
  const name = (title) => ({ title, text: true, wide: true, value: (row) => row.name });
  return {
    "GPU work": timings("Kernel, copy or graph", share),
    Graphs: new Table([
      name("Graph, by the range that launches it"),
      figure("Total", "total_ns", (ns, row) =>
        format.marked(row.partial, row.estimated, format.duration(ns))),
      figure("Error", "error_percent", format.error), figure("Calls", "calls", format.count),
      { title: "Mean", value: (row) => row.total_ns / row.calls, show: time },
    ], "No graph was launched in the span."),
    Ranges: timings("NVTX range", gpuTime("GPU inside"), "Time open", [
      figure("GPU memory allocated", "allocated_bytes", format.bytes),
      figure("Still live", "live_bytes", format.bytes),
    ]),
    "API calls": timings("Function", share),
    Processes: new Table([
      name("Process"), figure("PID", "pid", String), gpuTime("GPU time"),
      figure("Kernels", "kernels", format.count), figure("API calls", "api_calls", format.count),
      figure("Ranges", "ranges", format.count), ...metrics,
    ], "No process ran in the span."),
    Sensors: new Table([
      name("Sensor"), reading("Min", "min"), reading("Mean", "mean"), reading("Max", "max"),
      figure("Samples", "samples", format.count),
    ], "No sensor was read in the span."),
  };
}

// The rows of `figures`, for each table that the whole run has. Slices hold no graphs.
function tableRows(whole, figures) {
  const withShares = (rows) => {
    const total = rows.reduce((sum, row) => sum + (row.total_ns || 0), 0);
    return rows.map((row) => ({ ...row, share: row.total_ns / total }));
  };
  const byGpuTime = (rows) => [...rows].sort((a, b) => (b.gpu_ns || 0) - (a.gpu_ns || 0));
  const all = (of) => [
    ["GPU work", withShares(of.gpu)], ["Graphs", of.graphs], ["Ranges", byGpuTime(of.ranges)],
    ["API calls", withShares(of.api)], ["Processes", of.processes],
    ["Sensors", Object.entries(of.sensors).map(([name, sensor]) => ({ name, ...sensor }))
      .sort((a, b) => a.rank - b.rank)],
  ];
  const present = all(whole).map(([, rows = []]) => rows.length > 0);
  return Object.fromEntries(all(figures).filter(([, rows], i) => rows && present[i]));
}

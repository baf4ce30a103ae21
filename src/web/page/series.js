// Which charts a view has, and their numbers.
/* global known */
/* exported chartsOf, sensorsWith */

// A chart is {key, title, unit, series, stacked, floating, limit}. A series is {label, values,
// summary}: a value or null for each of the timeline's slots, and what the legend shows at rest.

// The names of the sensors that have a role in the catalogue, the highest reading first.
const sensorsWith = (sensors, role) =>
  Object.keys(sensors).filter((name) => sensors[name].role === role)
    .sort((a, b) => sensors[b].max - sensors[a].max);

// The timeline is `view`'s. The legends sum up `figures`, which may be a part of it. Each
// sensor in `chosen` gets a chart of its own.
function chartsOf(view, figures = view, chosen = []) {
  const { timeline } = view;
  const withRole = (role) => sensorsWith(view.sensors, role);
  const mean = (values) => {
    const read = values.filter(known);
    return read.length > 0 ? read.reduce((a, b) => a + b) / read.length : null;
  };
  // One series for all of `names`.
  const sensor = (label, names) => names.length > 0 && {
    label,
    values: timeline.from_ns.map((_, i) => mean(names.map((name) => timeline.sensors[name][i]))),
    summary: mean(names.map((name) => (figures.sensors[name] || {}).mean)),
  };
  const byPart = (name) => sensor(view.sensors[name].part, [name]);
  const timeShare = (label, totals, title) => {
    const counts = (i) => known(totals[i]) && timeline.covered_ns[i] > 0 && !timeline.pending[i];
    let [used, covered] = [0, 0];
    timeline.from_ns.forEach((from, i) => {
      if (!counts(i) || from < figures.from_ns || from >= figures.to_ns) return;
      used += totals[i];
      covered += timeline.covered_ns[i];
    });
    const values = totals.map((ns, i) => (counts(i) ? (100 * ns) / timeline.covered_ns[i] : null));
    return { label, title, values, summary: (100 * used) / covered };
  };

  function frames() {
    if (!timeline.frame) return { series: [] };
    const frame = figures.frame || {};
    const timing = frame.by_latency ? frame.latency : frame;
    const summaries = { ...timing, mean_ns: timing.total_ns / timing.calls };
    return {
      title: view.frame.measure === "period" ? "Frame period" : view.frame.by_latency
        ? "Frame latency" : view.frame.is_range ? "Frame duration" : "Frame kernel",
      limit: view.frame.deadline_ns && { label: "deadline", value: view.frame.deadline_ns },
      series: Object.entries(timeline.frame).map(([key, values]) =>
        ({ label: key.replace("_ns", ""), values, summary: summaries[key] })),
    };
  }

  function kernels() {
    if (!timeline.gpu_ns) return [];
    const rest = timeline.gpu_ns.map((total, i) =>
      timeline.gpu.reduce((left, row) => left - row.total_ns[i], total));
    return [
      ...timeline.gpu.map((row) => timeShare(row.label, row.total_ns, row.name)),
      rest.some((ns) => ns > 0) && { ...timeShare("all others", rest), color: "rest" },
    ];
  }

  const total = view.sensors[withRole("module_power")[0]];
  const rails = withRole("rail_power")
    .filter((name) => !total || view.sensors[name].mean !== total.mean)
    .sort((a, b) => view.sensors[b].mean - view.sensors[a].mean).slice(0, 3);
  const zones = withRole("temperature").slice(0, 3);
  const limits = zones.map((zone) => view.run.limits[zone]).filter(known);
  const units = (quantity) => [
    sensor("GPU", withRole(`gpu_${quantity}`)),
    sensor("CPU, mean", withRole(`core_${quantity}`)),
    sensor("Memory (EMC)", withRole(`emc_${quantity}`)),
  ];

  return [
    { key: "frame", unit: "ns", ...frames() },
    {
      key: "gpu", title: `GPU time by kernel${view.gpu_estimated ? ", estimated" : ""}`,
      unit: "%", stacked: true, series: kernels(),
    },
    {
      key: "power", title: "Power", unit: "mW",
      series: [sensor("Module", withRole("module_power")),
        sensor("Graphics card", withRole("card_power")), ...rails.map(byPart)],
    },
    { key: "clocks", title: "Clocks", unit: "MHz", series: units("clock") },
    {
      key: "temperature", title: "Temperature", unit: "°C", floating: true,
      limit: limits.length > 0 && { label: "throttles at", value: Math.min(...limits) },
      series: zones.map(byPart),
    },
    { key: "load", title: "Load", unit: "%", series: units("load") },
    {
      key: "memory", title: "Memory", unit: "MB", floating: true,
      series: [sensor("RAM used", withRole("ram_used"))],
    },
    ...chosen.filter((name) => timeline.sensors[name]).map((name) => ({
      key: `sensor-${name}`, title: name, unit: view.sensors[name].unit, floating: true,
      series: [sensor("Mean", [name])],
    })),
  ].map((chart) => ({ ...chart, series: chart.series.filter((series) => series) }))
    .filter((chart) => chart.series.length > 0);
}

// A saved page has no server to ask for a span, so it holds the run in slices and adds them up.
// It applies no rule of its own: a quotient comes as the two parts that each slice adds to it.
/* global known */
/* exported sumOfSlices */

// A histogram is a flat list of a bucket's middle and its count, in rising order.
function addTimings(timings) {
  const sum = { calls: 0, total_ns: 0 };
  const buckets = new Map();
  for (const { calls, total_ns, min_ns, max_ns, histogram = [] } of timings) {
    sum.calls += calls;
    if (calls === 0 || !known(total_ns)) continue;
    sum.min_ns = known(sum.min_ns) ? Math.min(sum.min_ns, min_ns) : min_ns;
    sum.max_ns = known(sum.max_ns) ? Math.max(sum.max_ns, max_ns) : max_ns;
    sum.total_ns += total_ns;
    for (let i = 0; i < histogram.length; i += 2) {
      buckets.set(histogram[i], (buckets.get(histogram[i]) || 0) + histogram[i + 1]);
    }
  }
  if (timings.some((timing) => timing.estimated)) sum.estimated = true;
  if (sum.estimated && sum.total_ns === 0) delete sum.total_ns;
  const sorted = [...buckets].sort((a, b) => a[0] - b[0]);
  const count = sorted.reduce((all, bucket) => all + bucket[1], 0);
  const percentile = (fraction) => {
    let rank = Math.max(1, Math.ceil(fraction * count));
    const [middle] = sorted.find((bucket) => (rank -= bucket[1]) <= 0);
    return Math.max(sum.min_ns, Math.min(middle, sum.max_ns));
  };
  if (count === 0) return sum;
  const [p50_ns, p99_ns] = [0.5, 0.99].map(percentile);
  const partial = count < sum.calls || timings.some((timing) => timing.partial);
  return { ...sum, p50_ns, p99_ns, histogram: sorted.flat(), partial };
}

// The figures of the slices that `span` touches, in the shape of a view.
function sumOfSlices(view, span) {
  const slices = view.slices.filter((s) => s.to_ns > span.from_ns && s.from_ns < span.to_ns);
  if (slices.length === 0) return view;
  const total = (list, key) => list.reduce((sum, item) => sum + (item[key] || 0), 0);
  const ifKnown = (list, key) => (list.some((x) => known(x[key])) ? total(list, key) : undefined);
  const groups = (items, keyOf) => {
    const found = new Map();
    for (const item of items) found.set(keyOf(item), [...(found.get(keyOf(item)) || []), item]);
    return [...found];
  };
  const quotient = (key) => {
    const parts = slices.map((slice) => slice.parts[key]);
    if (!parts.every(known) || !(total(parts, 1) > 0)) return undefined;
    return total(parts, 0) / total(parts, 1);
  };
  const metrics = (parts) => Object.fromEntries(view.metric_kinds.map(({ key, statistic }) => {
    const values = parts.map((part) => (part.metrics || {})[key]).filter(known);
    const add = { sum: (a, b) => a + b, max: (a, b) => Math.max(a, b) }[statistic];
    return [key, add && values.length > 0 ? values.reduce(add) : undefined];
  }));
  const rows = (table) => groups(slices.flatMap((s) => s[table]), (row) => row.index)
    .map(([index, parts]) => {
      const { name, label, kind, domain, gpu_ns, gpu_estimated } = view[table][index];
      return {
        name, label, kind, domain, gpu_estimated, ...addTimings(parts), metrics: metrics(parts),
        gpu_ns: known(gpu_ns) ? total(parts, "gpu_ns") : undefined,
      };
    }).sort((a, b) => b.total_ns - a.total_ns);
  // Work that one slice lacks may belong to a range that ends in another.
  const gpu_partial =
    slices.some((s) => s.gpu_partial || s.ranges.some((row) => row.gpu_partial));
  const sensor = (name, parts) => ({
    ...view.sensors[name],
    samples: total(parts, "samples"),
    min: Math.min(...parts.map((part) => part.min)),
    max: Math.max(...parts.map((part) => part.max)),
    mean: parts.reduce((sum, part) => sum + part.mean * part.samples, 0) / total(parts, "samples"),
    integral: ifKnown(parts, "integral"),
  });
  const busy_partial = slices.some((s) => s.busy_partial);
  const frames = slices.map((s) => s.frame).filter(known);
  const figures = {
    from_ns: slices[0].from_ns,
    to_ns: slices[slices.length - 1].to_ns,
    gpu: rows("gpu"),
    ranges: rows("ranges").map((row) => ({ ...row, gpu_partial })),
    api: rows("api"),
    gpu_partial: slices.some((s) => s.gpu_partial),
    gpu_estimated: view.gpu_estimated,
    gpu_busy_share: quotient("gpu_busy_share"),
    busy_partial,
    warnings: view.warnings.filter((_, i) => slices.some((s) => s.warnings.includes(i))),
    sensors: Object.fromEntries(
      groups(slices.flatMap((s) => Object.entries(s.sensors)), (entry) => entry[0])
        .map(([name, entries]) => [name, sensor(name, entries.map((entry) => entry[1]))])),
    processes: groups(slices.flatMap((s) => s.processes), (p) => p.id).map(([id, parts]) => ({
      ...view.processes.find((process) => process.id === id),
      ...Object.fromEntries(["gpu_ns", "kernels", "api_calls", "ranges"]
        .map((key) => [key, ifKnown(parts, key)])),
      metrics: metrics(parts),
      gpu_partial: parts.some((part) => part.gpu_partial),
    })),
  };
  if (frames.length > 0) {
    const { name, is_range, measure, deadline_ns } = view.frame;
    const count = total(frames, "count");
    const latencies = frames.filter((frame) => frame.by_latency).map((frame) => frame.latency);
    figures.frame = {
      by_latency: latencies.length > 0, latency: addTimings(latencies),
      name, is_range, measure, deadline_ns, count, ...addTimings(frames),
      rate_hz: quotient("rate_hz"), gpu_busy_share: quotient("frame_busy_share"), busy_partial,
      deadline_misses: ifKnown(frames, "deadline_misses"),
      late_frames: ifKnown(frames, "late_frames"),
      late_partial: frames.some((frame) => frame.late_partial),
    };
  }
  return figures;
}

// The single events of a snapshot or a trace: a track for each thread and stream, with zoom.
/* global card, el, fill, format, notice, roundStep, themeColor */
/* exported EventsView */

const EVENT_ROW = 18;
const EVENT_TOP = 24;
const EVENT_LEFT = 190;

// A row comes as the gap before each event, its duration and its name. Its events do not overlap.
function eventRow(flat) {
  const count = flat.length / 3;
  const row = {
    starts: new Float64Array(count), ends: new Float64Array(count), names: new Uint32Array(count),
  };
  for (let i = 0, ns = 0; i < count; ++i) {
    row.starts[i] = ns += flat[3 * i];
    row.ends[i] = ns += flat[3 * i + 1];
    row.names[i] = flat[3 * i + 2];
  }
  return row;
}

// The first event from `low` on that ends at `ns` or later.
function eventAfter({ ends }, ns, low = 0) {
  for (let high = ends.length; low < high;) {
    const middle = (low + high) >> 1;
    if (ends[middle] < ns) low = middle + 1;
    else high = middle;
  }
  return low;
}

class EventsView {
  constructor(close) {
    const button = (id, label, onclick) => el("button.button", { id, onclick }, label);
    this.canvas = el("canvas.events", {
      tabindex: 0, role: "application",
      "aria-label": "Events. Plus and minus zoom, the arrow keys move, and Escape shows all.",
      onpointerdown: (event) => this.canvas.setPointerCapture(event.pointerId),
      onpointermove: (event) => (this.canvas.hasPointerCapture(event.pointerId)
        ? this.move(-event.movementX / this.plotWidth()) : this.point(event)),
      ondblclick: (event) => this.zoomTo(this.eventAt(event)),
      onkeydown: (event) => this.press(event),
    });
    this.canvas.addEventListener("wheel", (event) => {
      if (event.offsetX < EVENT_LEFT) return;
      event.preventDefault();
      this.zoom(2 ** (event.deltaY / 300), (event.offsetX - EVENT_LEFT) / this.plotWidth());
    }, { passive: false });
    this.about = el("div.notices");
    this.reading = el("div.hint", { id: "event" });
    this.node = card("events", "Events", el("div.tools", {},
      el("span.quiet.advice", {}, "Scroll to zoom, drag to move, double-click to fit an event"),
      button("zoom-in", "+", () => this.zoom(0.5)), button("zoom-out", "−", () => this.zoom(2)),
      button("zoom-all", "All", () => this.zoomTo()), button("close-events", "Close", close)),
    this.about, this.canvas, this.reading);
    this.resizing = new ResizeObserver(() => requestAnimationFrame(() => this.draw()));
    this.resizing.observe(this.node);
  }

  // `snapshot` is absent for a trace. With one of the worst frames, the view starts at that.
  show(data, snapshot, frame, isLight) {
    this.node.hidden = !data;
    const late = frame && { from_ns: frame.start_ns, to_ns: frame.start_ns + frame.latency_ns };
    if (data && (data !== this.data || (this.late || {}).from_ns !== (late || {}).from_ns)) {
      this.rows = data.tracks.flatMap((track) =>
        track.rows.map((flat, depth) => ({ ...eventRow(flat), track: depth === 0 && track })));
      // A track's title takes two lines.
      let y = EVENT_TOP;
      this.rows.forEach((row, i) => {
        row.y = y + (row.track ? 4 : 0);
        const alone = row.track && (i + 1 === this.rows.length || this.rows[i + 1].track);
        y = row.y + EVENT_ROW * (alone ? 2 : 1);
      });
      this.height = y + 4;
      const from_ns = Math.min(...this.rows.map((row) => row.starts[0]));
      const to_ns = Math.max(...this.rows.map((row) => row.ends[row.ends.length - 1]));
      this.span = this.all = { from_ns, to_ns: Math.max(to_ns, from_ns + 1) };
      this.node.querySelector("h2").textContent = snapshot
        ? `Events of snapshot ${snapshot.snapshot}: ${snapshot.trigger}` : "Events of the trace";
      const holds = late && late.from_ns < to_ns && late.to_ns > from_ns;
      Object.assign(this, { data, late });
      if (holds) this.zoomTo(late, 0.4);
      fill(this.about, late && el("p", {}, frame.explanation),
        isLight && notice("With --collect light it is not known when GPU work ran, so there are " +
          "no streams here."),
        late && !holds && notice("These events do not reach that frame."),
        this.rows.length === 0 && notice("There are no single events."),
        data.left_out > 0 && notice(`${format.plural(data.left_out, "event")} are left out; ` +
          "`jetprof export --format perfetto` has all."));
      this.reading.textContent = "Point at an event for its name and time.";
      this.node.scrollIntoView({ block: "nearest" });
    }
    this.data = data;
    this.draw();
  }

  plotWidth() {
    return Math.max(1, this.node.clientWidth - EVENT_LEFT - 8);
  }

  setSpan(from_ns, length) {
    const { all } = this;
    length = Math.min(Math.max(length, 100), all.to_ns - all.from_ns);
    from_ns = Math.max(all.from_ns, Math.min(from_ns, all.to_ns - length));
    this.span = { from_ns, to_ns: from_ns + length };
    this.draw();
  }

  zoom(factor, about = 0.5) {
    const length = this.span.to_ns - this.span.from_ns;
    this.setSpan(this.span.from_ns + about * length * (1 - factor), length * factor);
  }

  move(share) {
    const length = this.span.to_ns - this.span.from_ns;
    this.setSpan(this.span.from_ns + share * length, length);
  }

  zoomTo({ from_ns, to_ns } = this.all, margin = 0.1) {
    this.setSpan(from_ns - (to_ns - from_ns) * margin, (to_ns - from_ns) * (1 + 2 * margin));
  }

  press(event) {
    const act = {
      "+": () => this.zoom(0.5), "-": () => this.zoom(2), Escape: () => this.zoomTo(),
      ArrowLeft: () => this.move(-0.2), ArrowRight: () => this.move(0.2),
    }[event.key];
    if (!act || event.altKey || event.ctrlKey) return;
    event.preventDefault();
    act();
  }

  eventAt({ offsetX, offsetY }) {
    const row = this.rows.find(({ y }) => y <= offsetY && offsetY < y + EVENT_ROW);
    const pixel_ns = (this.span.to_ns - this.span.from_ns) / this.plotWidth();
    const ns = this.span.from_ns + (offsetX - EVENT_LEFT) * pixel_ns;
    const i = row && eventAfter(row, ns - pixel_ns);
    if (!row || offsetX < EVENT_LEFT || !(row.starts[i] <= ns + pixel_ns)) return undefined;
    return { from_ns: row.starts[i], to_ns: row.ends[i], ...this.data.names[row.names[i]] };
  }

  point(pointer) {
    const event = this.eventAt(pointer);
    if (!event) return;
    fill(this.reading, el("code", {}, event.label), ` ${event.kind}, ` +
      `${format.duration(event.to_ns - event.from_ns)} from ${(event.from_ns / 1e9).toFixed(6)}s`);
  }

  draw() {
    if (!this.data || this.node.clientWidth === 0) return;
    const { canvas, span, height } = this;
    const width = this.node.clientWidth;
    canvas.hidden = this.rows.length === 0;
    if (canvas.hidden) return;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const [text, quiet, line, onColor] = ["text", "quiet", "line", "card"].map(themeColor);
    const colors = [1, 2, 3, 4, 5, 6].map((i) => themeColor(`series-${i}`));
    const pixel_ns = (span.to_ns - span.from_ns) / this.plotWidth();
    const xOf = (ns) => EVENT_LEFT + (ns - span.from_ns) / pixel_ns;
    const write = (words, color, x, y, room) => {
      pen.fillStyle = color;
      const fits = Math.floor(room / 6.2);
      pen.fillText(words.length > fits ? `${words.slice(0, fits - 1)}…` : words, x, y, room);
    };

    if (this.late) {
      const left = Math.max(EVENT_LEFT, xOf(this.late.from_ns));
      Object.assign(pen, { fillStyle: themeColor("bad"), globalAlpha: 0.1 });
      pen.fillRect(left, 0, Math.max(0, Math.min(width, xOf(this.late.to_ns)) - left), height);
      pen.globalAlpha = 1;
    }
    const step = roundStep(120 * pixel_ns);
    const digits = Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(step))));
    // Counted, since adding a small step to a late time may not change it.
    for (let n = 0; n <= this.plotWidth() / 120; ++n) {
      const ns = (Math.ceil(span.from_ns / step) + n) * step;
      pen.fillStyle = line;
      pen.fillRect(Math.round(xOf(ns)), 4, 1, height);
      write(`${(ns / 1e9).toFixed(digits)}s`, quiet, xOf(ns) + 4, EVENT_TOP / 2, 115);
    }
    for (const row of this.rows) {
      const middle = row.y + EVENT_ROW / 2;
      if (row.track) {
        pen.fillStyle = line;
        pen.fillRect(0, row.y - 3, width, 1);
        write(row.track.title, text, 16, middle, EVENT_LEFT - 24);
        write(row.track.process, quiet, 16, middle + 14, EVENT_LEFT - 24);
      }
      // One event stands for all that end in its pixel, so the work does not grow with their count.
      for (let i = eventAfter(row, span.from_ns); row.starts[i] <= span.to_ns;) {
        const left = Math.max(EVENT_LEFT, xOf(row.starts[i]));
        const right = Math.max(left + 1, xOf(Math.min(row.ends[i], span.to_ns)));
        const { label, kind } = this.data.names[row.names[i]];
        pen.fillStyle = kind === "api" ? quiet : colors[row.names[i] % colors.length];
        pen.fillRect(left, row.y, right - left - (right - left > 3 ? 1 : 0), EVENT_ROW - 2);
        if (right - left > 30) write(label, onColor, left + 3, middle - 1, right - left - 6);
        i = eventAfter(row, span.from_ns + (right - EVENT_LEFT) * pixel_ns, i + 1);
      }
    }
  }

  destroy() {
    this.resizing.disconnect();
  }
}

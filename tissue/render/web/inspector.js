// The panel on the chosen cell: its fate and levels over time, and its neighbours.

const GUTTER = 46; // pixels left of a chart, for its scale; page.css has the same
const MAX_TRACES = 6;
const MAX_TRACED_NEIGHBORS = 12;
const MAX_LISTED_NEIGHBORS = 100;

class Inspector {
  #levels = [];
  #charts = [];
  #listed = null;

  /** `choose` is called with the id of a neighbour that is clicked. */
  constructor(run, looks, choose) {
    Object.assign(this, { run, looks, choose });
    byId("first").textContent = clock(run.times[0], looks);
    byId("last").textContent = clock(run.times.at(-1), looks);
  }

  /** Shows the cell with an id, or the help for null. Gives the rows to outline. */
  show(id, frame, colored) {
    byId("help").hidden = id !== null;
    byId("cell").hidden = id === null;
    if (id === null) return [-1, []];
    const { run, looks } = this;
    const path = run.path(id),
      row = path[frame];
    const neighbors = row < 0 ? [] : run.neighbors(row, frame);
    // Setting the same text again would make a screen reader repeat it.
    if (byId("name").textContent !== `Cell ${id}`) byId("name").textContent = `Cell ${id}`;
    byId("about").textContent = this.#about(id, path, frame);
    byId("fate").textContent = row < 0 ? "" : looks.fates[run.fate[row]];
    this.#history(path, frame);
    this.#traces(id, path, frame, neighbors, colored);
    this.#neighbors(neighbors, colored);
    return [row, neighbors];
  }

  #about(id, path, frame) {
    const { run } = this;
    const row = path[frame];
    if (row < 0)
      return path.subarray(0, frame).some((x) => x >= 0)
        ? "It has divided or died."
        : "Not there yet.";
    if (run.id[row] !== id) return `Not born yet. This is its ancestor, cell ${run.id[row]}.`;
    const mother = run.mother?.[row] ? `Daughter of cell ${run.mother[row] - 1}` : "";
    return [run.labels ? `Node ${run.labels[run.node[row]]}` : "", mother]
      .filter(Boolean)
      .join(" · ");
  }

  /** A cleared canvas to draw on in CSS pixels, and where each frame lies across it. */
  #sheet(canvas) {
    const [width, height, { times }] = [canvas.clientWidth, canvas.clientHeight, this.run];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const across = (frame) =>
      GUTTER + ((width - GUTTER - 4) * (times[frame] - times[0])) / (times.at(-1) - times[0] || 1);
    return { pen, width, height, across };
  }

  #history(path, frame) {
    const { pen, width, height, across } = this.#sheet(byId("history"));
    const between = (k) =>
      k === 0 ? GUTTER : k === path.length ? width : Math.round((across(k - 1) + across(k)) / 2);
    path.forEach((row, k) => {
      if (row < 0) return;
      pen.fillStyle = css(this.looks.fateColors[this.run.fate[row]]);
      pen.fillRect(between(k), 0, between(k + 1) - between(k), height);
    });
    pen.fillStyle = "#1d2733";
    pen.fillRect(across(frame) - 0.5, 0, 1, height);
  }

  #traces(id, path, frame, neighbors, colored) {
    const { run, looks } = this;
    const names = new Set(colored ? [colored.name] : []);
    const own = path.findLast((row) => row >= 0);
    for (const name of looks.menu) {
      if (names.size < MAX_TRACES && run.names.has(name) && !Number.isNaN(run.level(name).at(own)))
        names.add(name);
    }
    const levels = [...names].map((name) => run.level(name));
    if (
      levels.length !== this.#levels.length ||
      levels.some((level, k) => level !== this.#levels[k])
    ) {
      this.#levels = levels;
      this.#charts = levels.map((level) => {
        const [value, canvas] = [element("b"), element("canvas")];
        const line = Object.assign(element("div", element("span", level.name), value), {
          className: "line",
        });
        Object.assign(canvas, { role: "img", ariaLabel: `${level.name} over time` });
        return { level, value, canvas, line };
      });
      byId("traces").replaceChildren(...this.#charts.flatMap(({ line, canvas }) => [line, canvas]));
    }
    const traced = neighbors.slice(0, MAX_TRACED_NEIGHBORS);
    for (const { level, value, canvas } of this.#charts) {
      value.textContent = path[frame] < 0 ? "" : reading(level, path[frame]);
      this.#chart(canvas, level, path, frame, traced);
    }
    const which = traced.length < neighbors.length ? `its first ${traced.length}` : "its";
    byId("caption").textContent = [
      path.some((row) => row >= 0 && run.id[row] !== id) &&
        "Before its birth, these follow its ancestors.",
      levels.length && traced.length && `Thin lines are ${which} neighbours, coloured by fate.`,
      levels.length && "Levels are rounded for this page; ± bounds the rounding.",
      run.stored.size > MAX_TRACES && "Colour by any other name to see its trace.",
    ]
      .filter(Boolean)
      .join(" ");
  }

  #chart(canvas, level, path, frame, neighbors) {
    const { run, looks } = this;
    const { pen, width, height, across } = this.#sheet(canvas);
    pen.fillStyle = "white";
    pen.fillRect(GUTTER, 0, width, height);
    const [low, high] = span(level);
    const up = (row) =>
      row < 0 ? NaN : height - 4 - ((height - 8) * (level.at(row) - low)) / (high - low);
    const line = (rows, style, width) => {
      pen.beginPath();
      let joined = false;
      rows.forEach((row, k) => {
        const y = up(row);
        if (!Number.isNaN(y)) pen[joined ? "lineTo" : "moveTo"](across(k), y);
        joined = !Number.isNaN(y);
      });
      Object.assign(pen, { strokeStyle: style, lineWidth: width, lineJoin: "bevel" }).stroke();
    };
    for (const row of neighbors)
      line(run.path(run.id[row]), css(looks.fateColors[run.fate[row]]), 0.7);
    line(path, "#1d2733", 1.8);
    pen.fillStyle = "#1d2733";
    pen.fillRect(across(frame) - 0.5, 0, 1, height);
    pen.beginPath();
    pen.arc(across(frame), up(path[frame]), 3, 0, 2 * Math.PI);
    pen.fill();
    Object.assign(pen, {
      font: "10px system-ui, sans-serif",
      fillStyle: "#5d6877",
      textAlign: "right",
    });
    const [bottom, top] = endLabels(low, high);
    pen.fillText(top, GUTTER - 5, 9, GUTTER - 5);
    pen.fillText(bottom, GUTTER - 5, height - 1, GUTTER - 5);
  }

  #neighbors(neighbors, colored) {
    const { run, looks } = this;
    const rows = neighbors.slice(0, MAX_LISTED_NEIGHBORS);
    const ids = rows.map((row) => run.id[row]);
    const cut = rows.length < neighbors.length ? `; the first ${rows.length} are listed` : "";
    byId("heard").textContent =
      `${run.contacts.directed ? "Cells it hears" : "Neighbours"}: ${count(neighbors.length)}${cut}`;
    // Buttons stay while the neighbours do, so that they can be clicked as it plays.
    if (String(ids) !== this.#listed) {
      this.#listed = String(ids);
      const button = (id) => {
        const made = element("button", swatch([0, 0, 0]), element("span"), element("span"));
        made.addEventListener("click", () => this.choose(id));
        return made;
      };
      byId("neighbors").replaceChildren(...ids.map(button));
    }
    rows.forEach((row, k) => {
      const [color, name, value] = byId("neighbors").children[k].children;
      color.style.background = css(looks.fateColors[run.fate[row]]);
      name.textContent = `Cell ${ids[k]}`;
      value.textContent = colored ? reading(colored, row) : looks.fates[run.fate[row]];
    });
  }
}

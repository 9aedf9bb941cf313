// The tissue on the screen: panning, zooming, and what lies under the pointer.

const MAX_PIXELS = 2.5e6; // a dense screen gets fewer than it has, to keep frames quick
const MIN_BORDERED = 4; // pixels across a cell, below which borders would hide it
const [BACKGROUND, VACANT] = [pixelOf([255, 255, 255]), pixelOf([244, 245, 247])];

function extent(numbers) {
  let [low, high] = numbers.length ? [Infinity, -Infinity] : [0, 0];
  for (const number of numbers) [low, high] = [Math.min(low, number), Math.max(high, number)];
  return [low, high];
}

class Picture {
  #edges = new Float64Array(0);
  #drawn = null; // the settings of the raster as it stands
  turn = 0;
  peel = 0;

  constructor(run, stage) {
    Object.assign(this, { run, stage, shapes: run.geometry });
    const { axes, corners, radius } = this.shapes;
    this.ranges = axes.map((axis, k) => (k < 2 ? this.#covered(k) : extent(axis)));
    this.reach = [0, 1].map((k) =>
      corners ? Math.max(...extent(corners[k]).map(Math.abs)) : radius,
    );
    this.middle = this.ranges.map(([low, high]) => (low + high) / 2);
    this.resize();
    this.fit();
  }

  /** From where to where the cells reach along an axis. */
  #covered(k) {
    const { axes, corners, firstRing, firstCorner, radius } = this.shapes;
    if (!corners) return extent(axes[k]).map((end, side) => end + (side ? radius : -radius));
    const own = (node) =>
      corners[k].subarray(firstCorner[firstRing[node]], firstCorner[firstRing[node + 1]]);
    return extent(
      Array.from(axes[k]).flatMap((center, node) => extent(own(node)).map((x) => x + center)),
    );
  }

  resize() {
    const [width, height] = [this.stage.clientWidth || 1, this.stage.clientHeight || 1];
    this.density = Math.min(devicePixelRatio, Math.sqrt(MAX_PIXELS / (width * height)));
    this.raster = new Raster(Math.ceil(width * this.density), Math.ceil(height * this.density));
    for (const canvas of this.stage.children)
      [canvas.width, canvas.height] = [this.raster.width, this.raster.height];
    const [wide, tall] = this.ranges.map(([low, high]) => high - low);
    const fitting = 0.96 * Math.min(this.raster.width / wide, this.raster.height / tall);
    this.fitting = Math.min(fitting, (240 * this.density) / this.shapes.spacing);
    this.#drawn = null;
  }

  fit() {
    this.zoom = 1;
    this.center = [0, 0];
  }

  get scale() {
    return this.fitting * this.zoom;
  }

  /** Lengths and places that come from outside are in CSS pixels. */
  pan(right, down) {
    this.center[0] -= (right * this.density) / this.scale;
    this.center[1] += (down * this.density) / this.scale;
  }

  zoomBy(factor, x = this.stage.clientWidth / 2, y = this.stage.clientHeight / 2) {
    const [right, down] = [x - this.stage.clientWidth / 2, y - this.stage.clientHeight / 2];
    const closest = Math.max(2, (400 * this.density) / (this.fitting * this.shapes.spacing));
    this.pan(-right, -down);
    this.zoom = Math.min(Math.max(this.zoom * factor, 0.5), closest);
    this.pan(right, down);
  }

  /** The row shown at a place, or -1. */
  rowAt(x, y, frame) {
    const { width, slots } = this.raster;
    const slot = slots[Math.floor(y * this.density) * width + Math.floor(x * this.density)];
    return slot ? this.run.find(this.run.node, slot - 1, frame) : -1;
  }

  /** The row in sight that is nearest to the middle, or -1. */
  middleRow(frame) {
    const { width, height, slots } = this.raster;
    const rows = this.run.rowsByNode(frame);
    let [nearest, least] = [-1, Infinity];
    slots.forEach((slot, pixel) => {
      const distance = ((pixel % width) - width / 2) ** 2 + (pixel / width - height / 2) ** 2;
      if (slot && rows[slot - 1] >= 0 && distance < least)
        [nearest, least] = [rows[slot - 1], distance];
    });
    return nearest;
  }

  /** Pixels to the right, down and toward the eye, for a node or, if cells move, a row. */
  #spot(place) {
    const { axes } = this.shapes;
    let x = axes[0][place] - this.middle[0],
      z = 0;
    if (axes[2]) {
      const depth = axes[2][place] - this.middle[2];
      const cos = Math.cos(this.turn),
        sin = Math.sin(this.turn);
      [x, z] = [x * cos + depth * sin, depth * cos - x * sin];
    }
    const y = axes[1][place] - this.middle[1],
      scale = this.scale;
    return {
      x: this.raster.width / 2 + (x - this.center[0]) * scale,
      y: this.raster.height / 2 - (y - this.center[1]) * scale,
      z: z * scale,
    };
  }

  /** Writes the edges of a node's polygon to `#edges`, in pixels, and gives their number. */
  #outline(node, x, y) {
    const { firstRing, firstCorner, corners } = this.shapes;
    const xs = corners[0],
      ys = corners[1],
      scale = this.scale;
    const count = firstCorner[firstRing[node + 1]] - firstCorner[firstRing[node]];
    if (this.#edges.length < 4 * count) this.#edges = new Float64Array(8 * count);
    const edges = this.#edges;
    for (let ring = firstRing[node], e = 0; ring < firstRing[node + 1]; ring++) {
      for (
        let to = firstCorner[ring], from = firstCorner[ring + 1] - 1;
        to < firstCorner[ring + 1];
        from = to++
      ) {
        edges[e++] = x + xs[from] * scale;
        edges[e++] = y - ys[from] * scale;
        edges[e++] = x + xs[to] * scale;
        edges[e++] = y - ys[to] * scale;
      }
    }
    return count;
  }

  #polygons(thickness) {
    const { raster } = this;
    const [wide, tall] = this.reach.map((reach) => reach * this.scale);
    for (let node = 0; node < this.run.nNodes; node++) {
      const { x, y } = this.#spot(node);
      if (x < -wide || y < -tall || x > raster.width + wide || y > raster.height + tall) continue;
      const count = this.#outline(node, x, y),
        edges = this.#edges;
      let top = Infinity,
        bottom = -Infinity;
      for (let e = 0; e < 4 * count; e += 4) {
        top = Math.min(top, edges[e + 1]);
        bottom = Math.max(bottom, edges[e + 1]);
        if (thickness) raster.border(edges[e], edges[e + 1], edges[e + 2], edges[e + 3], thickness);
      }
      raster.polygon(node, edges, count, top, bottom);
    }
  }

  #discs(frame, thickness) {
    const { node, starts } = this.run;
    for (let row = starts[frame]; row < starts[frame + 1]; row++) {
      const { x, y } = this.#spot(row);
      this.raster.disc(node[row], x, y, this.shapes.radius * this.scale);
    }
    if (thickness) this.raster.bordersOfDiscs(this.shapes.spacing * this.scale, thickness);
  }

  #balls(frame) {
    const radius = Math.max(1, this.shapes.radius * this.scale);
    const spots = Array.from({ length: this.run.nNodes }, (_, node) => ({
      node,
      ...this.#spot(node),
    }));
    const [back, front] = extent(spots.map(({ z }) => z));
    const nearest = front - this.peel * (front - back);
    const rows = this.run.rowsByNode(frame);
    const shown = spots.filter(
      ({ node, z }) => rows[node] >= 0 && !this.shapes.cut[node] && z <= nearest,
    );
    // Front to back, so that most pixels of hidden balls are passed over at once.
    for (const { node, x, y, z } of shown.sort((a, b) => b.z - a.z)) {
      this.raster.ball(node, x, y, z, radius, (nearest - z) / Math.max(front - back, 8 * radius));
    }
  }

  /** `colorOf` gives a row's `pixelOf` colour. */
  draw(frame, colorOf) {
    const { run, raster, shapes } = this;
    const changes = run.turnover && shapes.kind !== "polygons";
    const settings = String([this.zoom, this.center, this.turn, this.peel, changes && frame]);
    if (settings !== this.#drawn) {
      const across = shapes.spacing * this.scale;
      const thickness =
        across < MIN_BORDERED ? 0 : Math.min(Math.max(0.05 * across, 0.3), 2.4 * this.density);
      raster.clear();
      if (shapes.kind === "polygons") this.#polygons(thickness);
      else if (shapes.kind === "discs") this.#discs(frame, thickness);
      else this.#balls(frame);
      this.#drawn = settings;
    }
    const colors = new Int32Array(run.nNodes + 1).fill(VACANT).fill(BACKGROUND, 0, 1);
    for (let row = run.starts[frame]; row < run.starts[frame + 1]; row++)
      colors[run.node[row] + 1] = colorOf(row);
    byId("cells").getContext("2d").putImageData(raster.paint(colors), 0, 0);
  }

  /** Outlines the chosen row, if it is not -1, and more thinly its neighbours. */
  mark(chosen, neighbors) {
    const pen = byId("marks").getContext("2d");
    pen.clearRect(0, 0, this.raster.width, this.raster.height);
    if (chosen < 0) return;
    pen.lineCap = "round";
    const weight =
      this.density * Math.min(1, Math.max(0.5, (this.shapes.spacing * this.scale) / 20));
    for (const [rows, width, ink] of [
      [neighbors, 1.5, "#111"],
      [[chosen], 4, "#f0134d"],
    ]) {
      pen.beginPath();
      for (const row of rows) this.#trace(pen, row);
      // Dark on light shows on any colour.
      for (const [style, more] of [
        ["white", 2.5],
        [ink, 0],
      ]) {
        [pen.strokeStyle, pen.lineWidth] = [style, (width + more) * weight];
        pen.stroke();
      }
    }
  }

  #trace(pen, row) {
    const { kind, spacing } = this.shapes;
    const node = this.run.node[row];
    const { x, y } = this.#spot(kind === "discs" ? row : node);
    if (kind !== "polygons" || spacing * this.scale < MIN_BORDERED) {
      const radius = Math.max(0.36 * spacing * this.scale, 3 * this.density);
      pen.moveTo(x + radius, y);
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      return;
    }
    const count = this.#outline(node, x, y),
      edges = this.#edges;
    for (let e = 0; e < 4 * count; e += 4) {
      pen.moveTo(edges[e], edges[e + 1]);
      pen.lineTo(edges[e + 2], edges[e + 3]);
    }
    // Without a dot, a cell that lies between outlined ones would look outlined too.
    if (spacing * this.scale < 5 * MIN_BORDERED) return;
    pen.moveTo(x + this.density, y);
    pen.arc(x, y, this.density, 0, 2 * Math.PI);
  }
}

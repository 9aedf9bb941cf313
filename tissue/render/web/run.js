// The recording: a row for each living cell in each frame.

/** A variable or gene. `at(row)` is within `error` of the recorded value, or NaN if none. */
class Level {
  constructor(name, error, at, nRows) {
    Object.assign(this, { name, error, at, lacking: false });
    this.low = Infinity;
    this.high = -Infinity;
    for (let row = 0; row < nRows; row++) {
      const value = at(row);
      if (value < this.low) this.low = value;
      if (value > this.high) this.high = value;
      if (Number.isNaN(value)) this.lacking = true;
    }
    if (this.low > this.high) [this.low, this.high] = [0, 1];
  }
}

class Run {
  #levels = new Map();
  #paths = new Map();

  constructor(content) {
    Object.assign(this, content);
    this.stored = new Map(this.levels.map((level) => [level.name, level]));
    this.names = new Set([...this.stored.keys(), ...this.bases.flatMap((basis) => basis.genes)]);
  }

  level(name) {
    if (!this.#levels.has(name)) {
      const { error, at } = this.stored.has(name) ? this.#decoded(name) : this.#expressed(name);
      this.#levels.set(name, new Level(name, error, at, this.node.length));
    }
    return this.#levels.get(name);
  }

  #decoded(name) {
    const { low, step, error, codes } = this.stored.get(name);
    return { error, at: (row) => (codes[row] ? low + (codes[row] - 1) * step : NaN) };
  }

  /** A landscape's gene: the cell's coordinates times the gene's profile. Both are rounded. */
  #expressed(name) {
    let error = 0;
    const sums = this.bases.map(({ genes, types, unit, profiles }) => {
      const gene = genes.indexOf(name);
      if (gene < 0) return null;
      let bound = 0;
      const terms = types.map((type, k) => {
        const weight = profiles[gene * types.length + k] * unit;
        const { low, high, error } = this.level(type);
        bound += Math.abs(weight) * error + (unit / 2) * (Math.max(-low, high) + error);
        const stored = this.stored.get(type);
        return {
          codes: stored.codes,
          zero: weight * (stored.low - stored.step),
          step: weight * stored.step,
        };
      });
      error = Math.max(error, bound);
      return terms;
    });
    const [basis, byBasis] = [this.basis, [null, ...sums]];
    const at = (row) => {
      const terms = byBasis[basis[row]];
      if (!terms) return NaN;
      let sum = 0;
      for (const { codes, zero, step } of terms) sum += codes[row] ? zero + codes[row] * step : NaN;
      return sum;
    };
    return { error, at };
  }

  /** The row in a frame at which a column has a value, or -1. */
  find(column, value, frame) {
    const place = column.subarray(this.starts[frame], this.starts[frame + 1]).indexOf(value);
    return place < 0 ? -1 : this.starts[frame] + place;
  }

  /** For each frame, the row of a cell or, before its birth, of its ancestor. Else -1. */
  path(id) {
    if (!this.#paths.has(id)) {
      const rows = new Int32Array(this.times.length);
      let [own, mother] = [id, -1];
      for (let frame = rows.length - 1; frame >= 0; frame--) {
        let row = this.find(this.id, own, frame);
        if (row < 0 && mother >= 0) row = this.find(this.id, mother, frame);
        if (row >= 0 && this.mother) [own, mother] = [this.id[row], this.mother[row] - 1];
        rows[frame] = row;
      }
      this.#paths.set(id, rows);
    }
    return this.#paths.get(id);
  }

  /** For each node, its row in a frame or -1. */
  rowsByNode(frame) {
    const rows = new Int32Array(this.nNodes).fill(-1);
    for (let row = this.starts[frame]; row < this.starts[frame + 1]; row++)
      rows[this.node[row]] = row;
    return rows;
  }

  /** The rows of the living cells that a row hears. */
  neighbors(row, frame) {
    const { directed, ends, listener, offset } = this.contacts;
    const [node, heard] = [this.node[row], new Set()];
    const toggle = (other) => heard.delete(other) || heard.add(other);
    const end = ends[Math.min(frame, ends.length - 1)];
    for (let i = 0; i < end; i++) {
      if (listener[i] === node) toggle(node + offset[i]);
      else if (!directed && listener[i] + offset[i] === node) toggle(listener[i]);
    }
    const rows = this.rowsByNode(frame);
    return [...heard]
      .map((other) => rows[other])
      .filter((x) => x >= 0)
      .sort((a, b) => a - b);
  }
}

// The controls, and the state that they change.

const FRAMES_PER_SECOND = 20;
const MAX_MATCHES = 50;

class Viewer {
  frame = 0;
  chosen = null; // a cell's id
  #playing = null; // when playing began, and at which frame
  #pending = false;

  constructor(run, looks) {
    Object.assign(this, { run, looks, last: run.times.length - 1, byFate: new ByFate(run, looks) });
    this.picture = new Picture(run, byId("stage"));
    this.inspector = new Inspector(run, looks, (id) => {
      this.chosen = id;
      byId("name").focus({ preventScroll: true }); // the button that had the focus is about to go
    });
  }

  /** However many events come before the screen's next refresh, it is drawn once. */
  redraw() {
    if (this.#pending) return;
    this.#pending = true;
    requestAnimationFrame(() => {
      this.#pending = false;
      if (this.#playing) this.#advance();
      this.#draw();
    });
  }

  #advance() {
    const { since, from } = this.#playing;
    this.frame = Math.min(
      this.last,
      from + Math.floor(((performance.now() - since) / 1000) * FRAMES_PER_SECOND),
    );
    if (this.frame === this.last) this.seek(this.last);
    else this.redraw();
  }

  #draw() {
    const { run, looks, frame, picture, coloring } = this;
    picture.draw(frame, coloring.colorOf);
    coloring.show(frame);
    picture.mark(...this.inspector.show(this.chosen, frame, coloring.level));
    const time = clock(run.times[frame], looks),
      living = run.starts[frame + 1] - run.starts[frame];
    Object.assign(byId("time"), { value: frame, ariaValueText: time });
    byId("clock").textContent = `${time} · ${count(living)} cell${living === 1 ? "" : "s"}`;
    byId("play").textContent = this.#playing ? "Pause" : "Play";
  }

  seek(frame) {
    this.#playing = null;
    this.frame = Math.min(Math.max(frame, 0), this.last);
  }

  togglePlay() {
    const from = this.frame === this.last ? 0 : this.frame;
    this.#playing = this.#playing ? null : { since: performance.now(), from };
  }

  chooseRow(row) {
    this.chosen = row < 0 ? null : this.run.id[row];
  }

  /** By the level with a name or, for null, by fate. */
  color(name) {
    this.coloring = name === null ? this.byFate : new ByLevel(this.run.level(name), this.looks);
    byId("key").replaceChildren(...this.coloring.key);
  }

  on(target, event, action) {
    const act = (details) => {
      action(details);
      this.redraw();
    };
    (typeof target === "string" ? byId(target) : target).addEventListener(event, act, {
      passive: false,
    });
  }
}

function wireColors(viewer) {
  const { run, looks } = viewer;
  const [menu, search, offered] = [byId("color"), byId("search"), []];
  function offer(name) {
    if (offered.includes(name)) return;
    offered.push(name);
    menu.add(new Option(name ?? "fate"));
  }
  function pick(name) {
    offer(name);
    menu.selectedIndex = offered.indexOf(name);
    viewer.color(name);
  }
  [null, ...looks.menu.filter((name) => run.names.has(name))].forEach(offer);
  pick(looks.color);
  viewer.on(menu, "change", () => pick(offered[menu.selectedIndex]));

  const names = [...run.names];
  function matches() {
    const typed = search.value.trim().toLowerCase();
    const found = names.filter((name) => name.toLowerCase().includes(typed));
    const rank = (name) => (name === search.value ? -1 : name.toLowerCase().indexOf(typed));
    return found.sort((a, b) => rank(a) - rank(b) || a.length - b.length).slice(0, MAX_MATCHES);
  }
  search.hidden = names.length < offered.length && names.length <= 12;
  search.placeholder = `Find among ${count(names.length)} names`;
  viewer.on(search, "input", () => {
    const found = matches();
    byId("matches").replaceChildren(...found.map((name) => new Option(name, name)));
    search.ariaInvalid = String(!found.length);
  });
  viewer.on(search, "change", () => {
    const [best] = matches();
    if (!search.value || best === undefined) return;
    pick(best);
    search.value = "";
  });
}

function wirePointer(viewer) {
  const { picture } = viewer,
    stage = byId("stage");
  let press = null;
  viewer.on(stage, "pointerdown", (event) => {
    if (event.button || !event.isPrimary) return;
    press = { x: event.clientX, y: event.clientY, dragged: false };
    stage.setPointerCapture(event.pointerId);
  });
  stage.addEventListener("pointermove", ({ clientX: x, clientY: y, isPrimary }) => {
    if (!press || !isPrimary || (!press.dragged && Math.hypot(x - press.x, y - press.y) < 4))
      return;
    picture.pan(x - press.x, y - press.y);
    press = { x, y, dragged: true };
    viewer.redraw();
  });
  viewer.on(stage, "pointerup", (event) => {
    if (press && !press.dragged)
      viewer.chooseRow(picture.rowAt(event.offsetX, event.offsetY, viewer.frame));
    press = null;
  });
  viewer.on(stage, "pointercancel", () => (press = null));
  viewer.on(stage, "wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    picture.zoomBy(Math.exp(-pixels / 400), event.offsetX, event.offsetY);
  });
}

function wireKeysAndButtons(viewer) {
  const { picture } = viewer;
  const keys = {
    " ": () => viewer.togglePlay(),
    ",": () => viewer.seek(viewer.frame - 1),
    ".": () => viewer.seek(viewer.frame + 1),
    "+": () => picture.zoomBy(1.5),
    "=": () => picture.zoomBy(1.5),
    "-": () => picture.zoomBy(1 / 1.5),
    0: () => picture.fit(),
    ArrowLeft: () => picture.pan(40, 0),
    ArrowRight: () => picture.pan(-40, 0),
    ArrowUp: () => picture.pan(0, 40),
    ArrowDown: () => picture.pan(0, -40),
    Enter: () => viewer.chooseRow(picture.middleRow(viewer.frame)),
    Escape: () => viewer.chooseRow(-1),
  };
  viewer.on(document, "keydown", (event) => {
    const { key, target } = event;
    // A control keeps the keys that it has its own use for.
    const taken =
      target.matches("select, [type=search]") ||
      (target.matches("button") && (key === " " || key === "Enter")) ||
      (target.matches("input") && key.startsWith("Arrow"));
    if (taken || !keys[key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[key]();
  });
  const buttons = { play: " ", in: "+", out: "-", fit: "0", close: "Escape" };
  for (const [id, key] of Object.entries(buttons)) viewer.on(id, "click", keys[key]);
  viewer.on("time", "input", ({ target }) => viewer.seek(target.valueAsNumber));
  viewer.on(
    "turn",
    "input",
    ({ target }) => (picture.turn = (target.valueAsNumber * Math.PI) / 180),
  );
  viewer.on("peel", "input", ({ target }) => (picture.peel = target.valueAsNumber / 100));
}

async function start() {
  const looks = JSON.parse(byId("looks").textContent);
  const run = new Run(await unpackAll(JSON.parse(byId("content").textContent)));
  byId("content").remove();
  byId("notes").textContent = `This page holds only part of the recording. ${run.notes.join(" ")}`;
  byId("notes").hidden = !run.notes.length;
  byId("solid").hidden = run.geometry.kind !== "balls";
  byId("time").max = run.times.length - 1;
  // With room for the longest text, the slider does not change length under the pointer.
  byId("clock").style.minWidth =
    `${clock(run.times.at(-1), looks).length + count(run.nNodes).length + 8}ch`;

  const viewer = new Viewer(run, looks);
  wireColors(viewer);
  wirePointer(viewer);
  wireKeysAndButtons(viewer);
  viewer.seek(viewer.last);
  if (run.nNodes === 1 && run.id.length) viewer.chooseRow(0);
  new ResizeObserver(() => {
    viewer.picture.resize();
    viewer.redraw();
  }).observe(byId("stage"));
}

start().catch((error) => {
  byId("notes").textContent =
    `The page cannot be shown. It is damaged, or the browser is too old (${error}).`;
  byId("notes").hidden = false;
  throw error;
});

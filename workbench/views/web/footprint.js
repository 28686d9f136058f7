// One array of a trace, with what each step has touched: the whole of it, and a close-up.

import { clamp, h, svg } from "./dom.js";
import { indexText } from "./words.js";

const CLOSE_UP = { rows: 12, columns: 80 };
const OVERVIEW_PIXELS = 96;
const HUES = 4;

function* boxesIn(numbers) {
  for (let n = 0; n < numbers.length; n += 4) yield numbers.slice(n, n + 4);
}

export class Footprint {
  /** @param {Trace} trace
   * @param {Trace["arrays"][0]} array */
  constructor(trace, array) {
    this.trace = trace;
    this.array = array;
    this.tiles = trace.tiles
      .map((tile, number) => ({ ...tile, number }))
      .filter((tile) => tile.array === array.number);
    const ordinals = new Map(this.tiles.map((tile, n) => [tile.number, n]));
    this.touches = trace.steps.flatMap(({ accesses, thread }, step) =>
      accesses
        .filter((access) => access.array === array.number)
        .map((access) => {
          const turn = ordinals.get(access.tile) ?? step;
          return { ...access, step, thread, hue: thread ?? 0, isOdd: turn % 2 === 1 };
        }),
    );
    this.margin = Math.max(0, ...this.touches.map((touch) => touch.overhang ?? 0));
    this.bands = this.#bands();
  }

  /** The first row and the row count of each part of the overview.
   *
   * A trace that was cut short has touched only the first few rows of each thread's share. */
  #bands() {
    const [rows] = this.array.sheet;
    const bands = [...Map.groupBy(this.touches, (touch) => touch.thread).values()].map((own) => {
      const boxes = own.flatMap((touch) => [...boxesIn(touch.boxes)]);
      const top = boxes.reduce((least, [row]) => Math.min(least, row), rows);
      return [top, boxes.reduce((most, [row, , height]) => Math.max(most, row + height - top), 0)];
    });
    const drawn = bands.reduce((sum, [, count]) => sum + count, 0);
    const isSliver = !this.trace.complete && bands.length <= HUES && drawn < rows / 2;
    return isSliver && bands.every(([, count]) => count > 0) ? bands : [[0, rows]];
  }

  draw(step, width) {
    const [rows, columns] = this.array.sheet;
    const now = this.touches.filter((touch) => touch.step === step);
    const focus = (now[0] ?? this.touches.findLast((touch) => touch.step < step) ?? this.touches[0])
      .boxes;
    const across = Math.min(columns + this.margin, CLOSE_UP.columns, Math.floor(width / 6));
    const isSmall = rows <= 2 * CLOSE_UP.rows && across === columns + this.margin;
    const down = isSmall ? rows : Math.min(rows, CLOSE_UP.rows);
    const wide = Math.min(width / across, 30);
    const tall = clamp(wide, 13, rows > CLOSE_UP.rows ? 13 : 22);
    // The window moves a page at a time, so that the picture holds still while the steps move.
    const start = (first, length, size, limit) => {
      const page = Math.floor(first / size) * size;
      return clamp(first + length > page + size ? first : page, 0, limit - size);
    };
    const [row = 0, column = 0, height = 1, length = 1] = focus;
    const near = [
      start(row, height, down, rows),
      start(column, length, across, columns + this.margin),
      down,
      across,
    ];
    const doing = [...new Set(now.map((touch) => (touch.writes ? "written" : "read")))].join(
      " and ",
    );
    const title = h(
      "h4",
      h("code", `${this.array.name} : ${this.array.type}`),
      h("span.faint", doing && ` ${doing} in this step`),
    );
    const closeUp = this.#picture(step, near, [tall, wide], true);
    if (isSmall) return h("figure", title, closeUp);
    const narrow = Math.min(width, columns * wide) / columns;
    const whole = this.bands.map(([top, count]) => {
      const flat = clamp(count * 12, 14, OVERVIEW_PIXELS / this.bands.length) / count;
      const words = `Rows ${top} to ${top + count - 1} of ${rows}`;
      return [
        count < rows && h("figcaption.faint", words),
        this.#picture(step, [top, 0, count, columns], [flat, narrow], false, near),
      ];
    });
    const caption = `Close-up, from ${indexText(this.array.shape, near[0], near[1])}`;
    return h("figure", title, whole, h("figcaption.faint", caption), closeUp);
  }

  /** The part of the sheet in a window, with elements of the given size in pixels. */
  #picture(step, window, [tall, wide], isClose, lens) {
    const [top, left, rows, columns] = window;
    const place = ([row, column, height, width]) => {
      const [y0, y1] = [row, row + height].map((n) => clamp(n - top, 0, rows) * tall);
      const [x0, x1] = [column, column + width].map((n) => clamp(n - left, 0, columns) * wide);
      return (
        y1 > y0 &&
        x1 > x0 && { x: x0, y: y0, width: Math.max(1, x1 - x0), height: Math.max(1, y1 - y0) }
      );
    };
    const placed = (numbers) => [...boxesIn(numbers)].map(place).filter(Boolean);
    const outline = (boxes) =>
      boxes.map(({ x, y, width, height }) => `M${x},${y}h${width}v${height}h${-width}z`).join("");
    const shape = (classes, boxes) => svg("path", { class: classes, d: outline(boxes) });

    const state = (touch) => (touch.step === step ? "now" : touch.step < step ? "done" : "ahead");
    const layers = Map.groupBy(
      this.touches,
      (t) => `touch ${state(t)} hue-${t.hue % HUES} ${t.isOdd ? "odd" : ""}`,
    );
    const order = (classes) => ["ahead", "done", "now"].findIndex((word) => classes.includes(word));
    const fills = [...layers]
      .sort(([a], [b]) => order(a) - order(b))
      .map(([classes, touches]) =>
        shape(
          classes,
          touches.flatMap((t) => placed(t.boxes)),
        ),
      );
    const now = this.touches.filter((touch) => touch.step === step);
    const tiles = this.tiles.filter((tile) => now.some((touch) => touch.tile === tile.number));
    const paper = placed([0, 0, ...this.array.sheet]);
    const size = { width: columns * wide, height: rows * tall };
    return svg(
      "svg",
      {
        class: "footprint",
        ...size,
        role: "img",
        "aria-label": `${isClose ? "Close-up" : "All"} of ${this.array.name}`,
      },
      shape("paper", paper),
      fills,
      isClose && svg("path", { class: "grid", d: grid(paper[0], tall, wide) }),
      isClose &&
        shape(
          "border",
          this.tiles.flatMap((tile) => placed(tile.boxes)),
        ),
      shape(
        "tile",
        tiles.flatMap((tile) => placed(tile.boxes)),
      ),
      shape(
        "current",
        now.flatMap((touch) => placed(touch.boxes)),
      ),
      lens && shape("lens", placed(lens)),
      isClose
        ? [this.#stepLabels(step, placed), this.#maskedLanes(now, place)]
        : this.#threadLabels(placed, size),
    );
  }

  /** Each box has the number of the latest step that touched it, or else of the first that will. */
  #stepLabels(step, placed) {
    const labels = new Map();
    for (const touch of this.touches) {
      for (const box of placed(touch.boxes)) {
        const key = `${box.x},${box.y}`;
        if (touch.step <= step || !labels.has(key)) labels.set(key, [box, touch]);
      }
    }
    return [...labels.values()].map(([{ x, y, width, height }, touch]) => {
      const fits = (text) => text.length * 6 <= width;
      const text = [
        touch.thread !== null && `${touch.step + 1} · thread ${touch.thread}`,
        String(touch.step + 1),
      ]
        .filter(Boolean)
        .find(fits);
      return (
        text &&
        svg(
          "text",
          { class: touch.step > step ? "ahead" : "", x: x + width / 2, y: y + height / 2 },
          text,
        )
      );
    });
  }

  #threadLabels(placed, size) {
    const byThread = Map.groupBy(
      this.touches.filter((touch) => touch.thread !== null),
      (touch) => touch.thread,
    );
    const starts = new Map(
      [...byThread].map(([thread, touches]) => [thread, placed(touches[0].boxes)[0]]),
    );
    const isOwn =
      new Set([...starts.values()].map((box) => `${box?.x},${box?.y}`)).size === starts.size;
    return [...starts].map(
      ([thread, box]) =>
        isOwn &&
        box &&
        svg(
          "text",
          {
            class: "thread",
            x: Math.min(box.x + 30, size.width - 30),
            y: Math.min(box.y + 9, size.height - 7),
          },
          `thread ${thread}`,
        ),
    );
  }

  #maskedLanes(now, place) {
    return now.flatMap((touch) =>
      [...boxesIn(touch.boxes)].flatMap(([row, column, height, width]) => {
        const off = touch.overhang ?? 0;
        const cells = Array.from({ length: height * off }, (_, n) =>
          place([row + Math.floor(n / off), column + width + (n % off), 1, 1]),
        );
        return cells
          .filter(Boolean)
          .map(({ x, y, width, height }) =>
            svg("text", { class: "masked", x: x + width / 2, y: y + height / 2 }, "×"),
          );
      }),
    );
  }
}

function grid({ width = -1, height = -1 } = {}, tall, wide) {
  let path = "";
  for (let x = 0; x <= width; x += wide) path += `M${x},0v${height}`;
  for (let y = 0; y <= height; y += tall) path += `M0,${y}h${width}`;
  return path;
}

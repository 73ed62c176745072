// Which part of the map is in view: zooming and panning by button, pointer and key.

import { h } from "../lib/dom.js";
import { iconButton } from "../parts/icons.js";

/** @import { Box, Size } from "./layout.js" */
/** @import { Point } from "./stress.js" */

const [maxZoom, zoomStep, margin, keyStep] = [8, 1.4, 36, 60];

/** @type {Record<string, [number, number]>} */
const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Camera {
  #zoom = 1;
  #offset = { x: 0, y: 0 };

  /** @param {() => void} changed */
  constructor(changed) {
    this.changed = changed;
  }

  get zoom() {
    return this.#zoom;
  }

  /** Returns the props of an svg that shows bounds, never enlarged beyond frame unless the user zooms. @param {Box} bounds @param {Size} frame */
  props(bounds, frame) {
    const whole = { x: Math.max(bounds.width + 2 * margin, frame.width), y: Math.max(bounds.height + 2 * margin, frame.height) };
    for (const axis of /** @type {const} */ (["x", "y"])) {
      const limit = (whole[axis] - whole[axis] / this.#zoom) / 2;
      this.#offset[axis] = Math.min(Math.max(this.#offset[axis], -limit), limit);
    }
    const [width, height] = [whole.x / this.#zoom, whole.y / this.#zoom];
    return {
      viewBox: `${bounds.x + this.#offset.x - width / 2} ${bounds.y + this.#offset.y - height / 2} ${width} ${height}`,
      class: this.#zoom > 1 && "zoomed",
      onpointermove: (/** @type {PointerEvent} */ event) => {
        const scale = /** @type {SVGSVGElement} */ (event.currentTarget).getScreenCTM()?.a ?? 1;
        if (event.buttons === 1) this.#pan(-event.movementX / scale, -event.movementY / scale);
      },
      onwheel: (/** @type {WheelEvent} */ event) => {
        if (!event.ctrlKey && !event.metaKey) return; // The wheel alone scrolls the page.
        event.preventDefault();
        this.#scale(zoomStep ** (-event.deltaY / 100));
      },
    };
  }

  /** @param {KeyboardEvent} event */
  onkeydown = (event) => {
    const arrow = arrows[event.key];
    if (!arrow || this.#zoom === 1) return;
    event.preventDefault();
    this.#pan(arrow[0] * keyStep, arrow[1] * keyStep);
  };

  /** Brings a point to the middle, as far as the zoom allows. @param {Point} point @param {Box} bounds */
  centreOn(point, bounds) {
    this.#offset = { x: point.x - bounds.x, y: point.y - bounds.y };
  }

  buttons() {
    return h("div.zoom",
      iconButton("plus", "Zoom in", () => this.#scale(zoomStep)),
      iconButton("minus", "Zoom out", () => this.#scale(1 / zoomStep)),
      iconButton("fit", "Show everything", () => this.#scale(0)));
  }

  /** @param {number} factor */
  #scale(factor) {
    this.#zoom = Math.min(Math.max(this.#zoom * factor, 1), maxZoom);
    this.changed();
  }

  /** @param {number} x @param {number} y */
  #pan(x, y) {
    if (this.#zoom === 1) return;
    this.#offset = { x: this.#offset.x + x, y: this.#offset.y + y };
    this.changed();
  }
}

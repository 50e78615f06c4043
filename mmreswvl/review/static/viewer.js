import { ask, byId, pause, tell } from "./common.js";

export const SPEEDS = [1, 2, 4, 8, 16, 32];
const PICTURES_A_SECOND = 8;
const ABSENT = {
  excluded: "Your table excludes this moment, so it is not shown.",
  missing: "The recording has no picture here.",
};

/** The picture at the playhead. It asks for one at a time, and passes over what is out of date. */
export class Viewer {
  constructor(id, onMove) {
    Object.assign(this, { id, onMove, time: 0, speed: 4, playing: null, closed: false });
    Object.assign(this, { rate: 1, last: 0, finestRate: 1, wanted: null, loading: null });
    byId("picture").hidden = true;
    delete byId("screen").dataset.time;
    tell("absent", "Opening the recording…");
    this.seek(0);
  }

  /** Until this is called, only the first picture can be shown. */
  measured({ rate, duration_s, is_frame_folder }) {
    this.rate = rate;
    this.last = Math.ceil(duration_s * rate - 1e-6) - 1;
    this.finestRate = is_frame_folder ? 1 : PICTURES_A_SECOND;
  }

  close() {
    Object.assign(this, { closed: true, playing: null, wanted: null });
  }

  /** Go to the first step that is not before a time. */
  seek(time) {
    const step = clamp(Math.ceil(time * this.rate - 1e-3), 0, this.last);
    this.time = Number((step / this.rate).toFixed(6));
    if (this.playing) return this.play();
    this.show(step, this.rate);
    this.onMove();
  }

  stop() {
    this.playing = null;
    this.seek(this.time);
  }

  /** Each picture is shown in turn, so a slow machine plays slower and leaves nothing out. */
  async play() {
    const playing = (this.playing = {});
    const rate = Math.min(PICTURES_A_SECOND / this.speed, this.finestRate);
    const intervalMs = 1000 / (rate * this.speed);
    this.onMove();
    for (let step = Math.ceil(this.time * rate); step / rate <= this.last / this.rate; step++) {
      const turn = pause(intervalMs);
      const shown = await this.show(step, rate);
      if (this.playing !== playing) return;
      this.time = Number((Math.floor((step / rate) * this.rate + 1e-6) / this.rate).toFixed(6));
      if (!shown) return this.stop();
      this.onMove();
      await turn;
      if (this.playing !== playing) return;
    }
    this.time = this.last / this.rate;
    this.stop();
  }

  /** Resolves to whether the server answered. */
  show(step, rate) {
    this.wanted = [step, rate];
    byId("picture").classList.toggle("stale", !this.playing);
    return (this.loading ??= this.load());
  }

  async load() {
    let answered = true;
    while (this.wanted) {
      const [step, rate] = this.wanted;
      this.wanted = null;
      let found;
      try {
        const response = await ask(`cases/${this.id}/pictures/${step}?rate=${rate}`);
        const isPicture = response.headers.get("Content-Type") === "image/jpeg";
        found = isPicture ? await response.blob() : ABSENT[(await response.json()).absent];
      } catch (error) {
        [found, answered] = [error.message, false];
      }
      if (!this.closed) await this.paint(found, step / rate);
    }
    this.loading = null;
    return answered;
  }

  /** A picture, or the reason why there is none. */
  async paint(found, time) {
    const picture = byId("picture");
    const isPicture = found instanceof Blob;
    if (isPicture) {
      const earlier = picture.src;
      picture.src = URL.createObjectURL(found);
      await picture.decode().catch(() => null); // another case has taken the screen
      URL.revokeObjectURL(earlier);
    }
    if (this.closed) return;
    picture.hidden = !isPicture;
    tell("absent", isPicture ? null : found);
    if (this.wanted) return;
    picture.classList.remove("stale");
    byId("screen").dataset.time = time;
  }
}

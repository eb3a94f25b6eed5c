// Two photos and their verdict, which goes the moment that either photo does.

import { newestOnly } from "./api.js";
import { find } from "./controls.js";

const photos = [null, null];

function showVerdict({ text, error, match }) {
  find("#verdict").textContent = error ?? text;
  find("#verdict").className = error ? "error" : match ? "match" : "";
}

const compare = newestOnly("verdict", showVerdict);

function setPhoto(index, photo) {
  photos[index] = photo;
  const isReady = photos.every(Boolean);
  showVerdict({ text: isReady ? "Comparing…" : "" });
  compare(isReady ? [...photos] : null);
}

async function encoded(blob) {
  const reader = new FileReader();
  reader.readAsDataURL(blob);
  await new Promise((resolve) => (reader.onloadend = resolve));
  return reader.result?.split(",")[1] ?? "";
}

function bindSlot(title, index) {
  const slot = find("#slot").content.firstElementChild.cloneNode(true);
  const [heading, input, webcam, snap, video, picture, note] =
    ["h2", "input", ".webcam", ".snap", "video", "img", "p"].map((selector) => slot.querySelector(selector));
  const tell = (text, isError) => Object.assign(note, { textContent: text, className: isError ? "error" : "" });
  let turn, photo;

  const inspect = newestOnly("forehead", ({ crop, was_face, error }) => {
    if (error) return tell(error, true);
    Object.assign(picture, { src: crop, hidden: false });
    tell(was_face ? `The forehead, cropped from ${photo.name}` : photo.name);
    setPhoto(index, photo);
  });

  // Returns a token that stays `turn` until the slot is cleared again.
  function clear(text) {
    for (const track of video.srcObject?.getTracks() ?? []) track.stop();
    video.hidden = snap.hidden = picture.hidden = true;
    inspect(null);
    setPhoto(index, null);
    tell(text);
    return (turn = {});
  }

  async function take(blob, name) {
    const own = clear(`Reading ${name}…`), content = await encoded(blob);
    if (own === turn) inspect((photo = { name, content }));
  }

  heading.textContent = input.ariaLabel = slot.ariaLabel = title;
  input.addEventListener("change", () => (input.files[0] ? take(input.files[0], input.files[0].name) : clear("")));
  slot.addEventListener("dragover", (event) => event.preventDefault());
  slot.addEventListener("drop", (event) => {
    event.preventDefault();
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change"));
  });
  webcam.addEventListener("click", async () => {
    const own = clear("Starting the webcam…");
    input.value = "";
    try {
      const stream = await navigator.mediaDevices.getUserMedia({ video: { width: { ideal: 1920 }, facingMode: "user" } });
      if (own !== turn) return stream.getTracks().forEach((track) => track.stop());
      Object.assign(video, { srcObject: stream, hidden: false });
      await video.play();
      snap.hidden = false;
      tell("");
    } catch (error) {
      if (own === turn) tell(`The webcam could not be started: ${error.message}`, true);
    }
  });
  snap.addEventListener("click", () => {
    const frame = Object.assign(document.createElement("canvas"), { width: video.videoWidth, height: video.videoHeight });
    frame.getContext("2d").drawImage(video, 0, 0);
    frame.toBlob((blob) => take(blob, "the webcam's photo"));
  });
  addEventListener("tabchange", () => video.hidden || clear(""));
  return slot;
}

export const bindComparing = () => find("#slots").append(...["Photo A", "Photo B"].map(bindSlot));

// The service's page renews itself, and keeps what its reader had chosen.

const RENEWAL_SECONDS = 60;
const EMPTY_RENEWAL_SECONDS = 5; // so that the first event shows at once
const IDLE_SECONDS = 15; // it is not renewed under a reader's hands
const KEPT = "driftwise-view";

function keptView() {
  try {
    const view = JSON.parse(sessionStorage.getItem(KEPT));
    sessionStorage.removeItem(KEPT);
    return view;
  } catch {
    return null; // storage is switched off
  }
}

function renew(overTime) {
  const { axis, period } = overTime;
  const open = [...document.querySelectorAll("details[open][id]:not(.alarm)")].map((one) => one.id);
  const view = { range: axis.isZoomed && axis.range, atEnd: axis.range[1] >= axis.whole[1], period, open, theme: root.dataset.theme, key: overTime.key };
  try {
    sessionStorage.setItem(KEPT, JSON.stringify(view));
  } finally {
    location.reload();
  }
}

function restore(view, overTime, showKey) {
  setTheme(view.theme === "dark");
  overTime.setPeriod(view.period);
  const shift = view.atEnd && view.range ? overTime.axis.whole[1] - view.range[1] : 0;
  if (view.range) overTime.axis.show(...view.range.map((end) => end + shift));
  for (const id of view.open) document.getElementById(id)?.setAttribute("open", "");
  showKey?.(view.key);
}

// A copy that was saved to a file has nothing to be renewed from.
function keepLive(overTime, showKey) {
  const control = document.getElementById("renews");
  if (!control || !location.protocol.startsWith("http")) return;
  for (const address of document.querySelectorAll(".address")) address.textContent = new URL("events", location.href);
  const view = keptView();
  if (view) restore(view, overTime, showKey);
  const seconds = document.getElementById("first-event") ? EMPTY_RENEWAL_SECONDS : RENEWAL_SECONDS;
  control.hidden = false;
  control.querySelector("span").textContent = `Renew every ${seconds} seconds`;
  let due = Date.now() + 1000 * seconds;
  for (const name of ["pointerdown", "keydown", "wheel"]) {
    addEventListener(name, () => (due = Math.max(due, Date.now() + 1000 * IDLE_SECONDS)), { passive: true });
  }
  const timer = setInterval(() => {
    if (Date.now() < due || document.hidden || !control.querySelector("input").checked) return;
    clearInterval(timer);
    renew(overTime);
  }, 1000);
}

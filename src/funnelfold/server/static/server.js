// Sends the forms to the API, follows a job, and keeps the ids of this browser's jobs.

const UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG";
const MOST_LISTED = 100, BETWEEN_LISTS = 3000, BETWEEN_TRIES = 2000; // ms
const ENDED = ["done", "failed", "cancelled"];
const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const remembered = () => JSON.parse(localStorage.jobs ?? "[]");
const others = (id) => remembered().filter((each) => each !== id);

async function call(path, options) {
  const answer = await fetch(path, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const content = await answer.json().catch(() => ({}));
  if (!answer.ok) throw Object.assign(new Error(content.detail ?? answer.statusText), { status: answer.status });
  return content;
}

const complain = (error) => Object.assign(byId("error"), { textContent: error?.message, hidden: !error });

async function submit(event) {
  event.preventDefault();
  const form = event.target, body = new FormData();
  let bytes = 0;
  for (const [name, value] of new FormData(form)) {
    if (value.name ?? value) body.append(name, value);
    bytes += value.size ?? 0;
  }
  byId("submit").disabled = true;
  try {
    const { megabytes } = form.dataset;
    if (bytes > megabytes * 2 ** 20) throw new Error(`The files are over the limit of ${megabytes} MB.`);
    const { id } = await call(form.action, { method: "POST", body });
    localStorage.jobs = JSON.stringify([id, ...others(id)]);
    location.assign(`/jobs/${id}`);
  } catch (error) {
    complain(error);
  }
  byId("submit").disabled = false;
}

async function listJobs() {
  const query = new URLSearchParams(remembered().slice(0, MOST_LISTED).map((id) => ["id", id]));
  const jobs = query.size ? await call(`/api/jobs?${query}`) : [];
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  byId("jobs").replaceChildren(...jobs.map(({ id, kind, title, state, created }) => {
    const item = make("li", { title: `${kind}, ${new Date(created).toLocaleString()}` });
    item.append(make("a", { href: `/jobs/${id}`, textContent: title }), make("span", { className: `state ${state}`, textContent: state }));
    return item;
  }));
  if (jobs.some(({ state }) => !ENDED.includes(state))) setTimeout(listJobs, BETWEEN_LISTS);
}

function showProgress({ state, ahead, step, notes }) {
  Object.assign(byId("state"), { className: `state ${state}`, textContent: state });
  const waiting = ahead ? `Waiting for ${ahead} ${ahead === 1 ? "job" : "jobs"}` : "Starting";
  byId("step").textContent = step ? `${step.task}: ${step.done} of ${step.total}` : waiting;
  if (step?.total) byId("progress").value = step.done / step.total;
  else byId("progress").removeAttribute("value");
  byId("notes").textContent = notes.join("\n");
}

// It outlasts a restart of the server, as the job does.
async function follow(api) {
  for (let wait = 0; ; ) {
    try {
      const job = await call(`${api}?wait=${wait}`);
      if (ENDED.includes(job.state)) return location.reload();
      complain(null);
      showProgress(job);
      wait = job.ahead ? 2 : 0.4;
    } catch (error) {
      if ([401, 404].includes(error.status)) return location.reload();
      complain(error);
      await pause(BETWEEN_TRIES);
    }
  }
}

// The report is as tall as its content, so that the page has one scroll bar.
function fit(frame) {
  const follow = () => {
    const page = frame.contentDocument.documentElement;
    new ResizeObserver(() => (frame.style.height = `${page.offsetHeight + 1}px`)).observe(page);
  };
  frame.addEventListener("load", follow);
  if (frame.contentDocument.URL !== "about:blank" && frame.contentDocument.readyState === "complete") follow();
}

function showJob({ id, ended }) {
  const api = `/api/jobs/${id}`;
  byId("cancel")?.addEventListener("click", () => call(`${api}/cancel`, { method: "POST" }).catch(complain));
  byId("delete")?.addEventListener("click", () => {
    if (confirm("Delete this job and its results?")) call(api, { method: "DELETE" }).then(() => location.assign("/"), complain);
  });
  document.querySelectorAll("iframe").forEach(fit);
  if (ended === "false") follow(api);
}

if (byId("job")) showJob(byId("job").dataset);
if (byId("submission")) {
  byId("submission").addEventListener("submit", submit);
  byId("example")?.addEventListener("click", () => (byId("submission").sequence.value = `>ubiquitin\n${UBIQUITIN}\n`));
  addEventListener("pageshow", listJobs);
}

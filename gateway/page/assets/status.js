const pollMs = 2000;
const patienceMs = 5000;

function light(state, ...text) {
  return element(`li.light.${state}`, element("span", text));
}

function health({ switch: killSwitch, redis, upstreams }) {
  return element("ul.health",
    killSwitch.off ? light("bad", "Switched off") : light("good", "Switched on"),
    redis && light(redis.up ? "good" : "bad", `Redis ${redis.up ? "up" : "down"}`),
    upstreams.map(({ address, up, busy }) => (
      light(up ? "good" : "bad", element("code", address), up ? ` up, ${whole(busy)} open` : " down")
    )));
}

function switchAlarm({ off, in_config: inConfig, retry_after: wait }) {
  return off && element("p.card.alarm", `Every call gets 503 and is told to wait ${wait}. To lift the switch, `,
    inConfig
      ? ["remove ", element("code", "switched_off"), " from the configuration and reload."]
      : ["run ", element("code", "mcpgate mcp on"), "."]);
}

function figure(name, value, note) {
  return element("div.card.figure", element("h3", name), element("strong", value), element("p.quiet", note));
}

function figures({ calls, refused, latency, streams, upstreams, recent }) {
  const lastMinute = recent.slice(-7, -1).reduce((sum, point) => sum + point.calls, 0); // the last step is not over
  const inFlight = upstreams.reduce((sum, upstream) => sum + upstream.busy, 0);
  const timed = latency.p50_ms > 0;
  return element("div.figures",
    figure("Calls", whole(calls), `${whole(lastMinute)} in the last minute`),
    figure("Refused", whole(refused), `${rounded(calls && (100 * refused) / calls)}% of calls`),
    figure("Median latency", timed ? duration(latency.p50_ms) : "–", timed ? `99% within ${duration(latency.p99_ms)}` : "No calls admitted"),
    figure("Open streams", whole(streams), `Requests in flight: ${whole(inFlight)}`));
}

function gateway(status) {
  const points = timeline(status.recent);
  const since = new Date(status.since).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const overLimits = status.over_limits
    .map(({ name, action, count }) => ({ name: `${name} (${action})`, count }))
    .sort((a, b) => b.count - a.count);
  return element("article",
    element("header",
      element("div", element("h2", status.name), element("p.quiet", `mcpgate ${status.version}, up since ${since}`)),
      health(status)),
    switchAlarm(status.switch),
    figures(status),
    element("div.charts", callsChart(points), latencyChart(points)),
    element("div.rankings",
      ranking("Busiest tools", "admitted", status.tools),
      ranking("Busiest callers", "admitted", status.callers),
      ranking("Refusals by reason", "refused", status.refusals),
      ranking("Over a limit", "refused", overLimits)));
}

async function fetchStatuses() {
  // Not location.href, which may hold a password that fetch would refuse.
  const reply = await fetch(location.origin + location.pathname + location.search, {
    headers: { Accept: "application/json" },
    redirect: "manual",
    signal: AbortSignal.timeout(patienceMs),
  }).catch(() => {
    throw new Error("The gateway does not answer.");
  });
  if (reply.type === "opaqueredirect" || reply.status === 401) throw new Error("Reload the page to sign in again.");
  if (!reply.ok) throw new Error(`The server answers ${reply.status}.`);
  return reply.json().catch(() => {
    throw new Error("The answer is not a status.");
  });
}

// showContact takes what went wrong, or "" while the figures are live.
function showContact(trouble) {
  const contact = document.querySelector("#contact");
  contact.className = `light ${trouble ? "bad" : "good"}`;
  contact.textContent = trouble ? "No contact" : "Live";
  const lost = document.querySelector("#lost");
  lost.hidden = !trouble;
  if (lost.textContent !== trouble) lost.textContent = trouble; // each change is read aloud
  document.querySelector("main").classList.toggle("stale", Boolean(trouble));
  document.title = `${trouble ? "No contact · " : ""}MCP gateway status`;
}

let lastHeard;

async function refresh() {
  try {
    document.querySelector("main").replaceChildren(...(await fetchStatuses()).map(gateway));
    lastHeard = Date.now();
    showContact("");
  } catch (error) {
    showContact(`Contact is lost. ${error.message}${lastHeard ? ` These figures are from ${clock(lastHeard)}.` : ""}`);
  }
  setTimeout(refresh, pollMs);
}

refresh();

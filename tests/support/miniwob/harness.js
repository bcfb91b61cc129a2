// Added to each MiniWoB++ page. It starts one seeded episode with no time limit to speak of, and
// reports the page's layout and its own reward. It does not touch the task or the scoring.

function report(what, body) {
  const request = new XMLHttpRequest();
  request.open("POST", `/${what}/${core.QueryString.run}`, false);
  request.send(JSON.stringify(body));
}

function describe(element) {
  const box = element.getBoundingClientRect();
  return {
    tag: element.localName,
    id: element.id,
    classes: [...element.classList],
    text: element.textContent.trim(),
    x: Math.round(box.left + box.width / 2),
    y: Math.round(box.top + box.height / 2),
  };
}

// The page's own load handler was registered first, so it has run by now.
addEventListener("load", () => {
  const endEpisode = core.endEpisode;
  core.endEpisode = (...outcome) => {
    endEpisode(...outcome);
    report("reward", { reward: WOB_RAW_REWARD_GLOBAL });
  };
  core.EPISODE_MAX_TIME = 3600 * 1000;
  core.countdownTimer = () => {};
  Math.seedrandom(core.QueryString.seed ?? "deskfleet");
  core.startEpisodeReal();

  if (core.QueryString.then) {
    report("layout", {
      query: document.getElementById("query").textContent,
      elements: [...document.querySelectorAll("#area *")].map(describe),
    });
    location.replace(core.QueryString.then);
  }
});

"""A simulation of the learning loop: `python -m benchmarks.learning [--plot FILE]`.

Scripted agents do four kinds of task through the real ledger, briefs and search. Memory holds six
procedures for each: one that works, one that works until a run drawn between 40 and 120, and four that
never do. They are worded alike, so that relevance cannot tell them apart. An agent follows the first
procedure for its task in its brief. One outcome in ten is flipped, so the best possible rate is 90%.

With the loop off, the agent gets the same briefs but cites nothing, so no outcome reaches memory.
"""

import argparse
import random
import statistics
import tempfile

from hawkins import Hawkins
from hawkins_core.settings import Settings

RUNS, LAST, NOISE, WINDOW = 200, 50, 0.1, 20
TASKS = ["renew the certificates", "restore the database", "publish the package", "resize the cluster"]
WAYS = [
    "the old script",
    "the admin console",
    "the pipeline",
    "the vendor tool",
    "the runbook",
    "the operator",
]


def simulate(seed: int, *, loop: bool, embedder: str) -> list[bool]:
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as home:
        settings = Settings.load(hawkins_home=home, vecna_embedder=embedder, linear_api_key=None)
        with Hawkins.open(f"sqlite:///{home}/hawkins.db", settings=settings) as hawkins:
            procedures = {task: stock(hawkins, task, chance) for task in TASKS}
            hawkins.hive.catch_up()
            ledger, results = hawkins.ledger.as_agent("worker"), []
            for number in range(RUNS):
                task = chance.choice(TASKS)
                plan = {"objective": task, "topic": "operations", "steps": [{"id": "do", "message": task}]}
                run_id = ledger.plan(plan).run.id
                brief = ledger.next_step(run_id).step.brief
                followed = min(
                    (id_ for id_ in procedures[task] if id_ in brief), key=brief.index, default=None
                )
                works = number < procedures[task].get(followed, 0)
                results.append(works != (chance.random() < NOISE))
                reply = f"I followed {followed}." if loop else "I tried."
                ledger.finish_step(run_id, "do", **{"output" if results[-1] else "error": reply})
            return results


def stock(hawkins: Hawkins, task: str, chance: random.Random) -> dict[str, int]:
    """The task's procedures, each with the run from which it no longer works."""
    lifetimes = chance.sample([RUNS, chance.randint(40, 120), 0, 0, 0, 0], len(WAYS))
    common = {"topic": "operations", "source_agent": "ops", "kind": "procedure"}
    return {
        hawkins.hive.connect(content=f"To {task}, use {way}.", **common).fragment.fragment_id: lifetime
        for way, lifetime in zip(WAYS, lifetimes, strict=True)
    }


def plot(results: dict[str, list[list[bool]]], path: str) -> None:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(7, 3.4), layout="constrained").subplots()
    for label, trials in results.items():
        rates = [100 * statistics.mean(outcomes) for outcomes in zip(*trials, strict=True)]
        smooth = [statistics.mean(rates[max(0, end - WINDOW) : end]) for end in range(1, RUNS + 1)]
        axes.plot(range(1, RUNS + 1), smooth, label=label)
    axes.axhline(100 * (1 - NOISE), color="grey", linestyle="--", label="best possible")
    axes.set(xlabel="run", ylabel=f"success over {WINDOW} runs (%)", ylim=(0, 100), xlim=(1, RUNS))
    axes.set_title("Simulated agents, with and without the learning loop")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    axes.figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--plot")
    options = parser.parse_args()
    embedder = Settings.load().vecna_embedder
    results = {
        label: [simulate(seed, loop=loop, embedder=embedder) for seed in range(options.seeds)]
        for label, loop in (("loop on", True), ("loop off", False))
    }
    for label, trials in results.items():
        rates = [statistics.mean(outcomes[-LAST:]) for outcomes in trials]
        mean = statistics.mean(rates)
        print(
            f"{label}: {mean:.1%} of the last {LAST} runs succeed"
            f" ({min(rates):.0%} to {max(rates):.0%} by seed), {mean / (1 - NOISE):.1%} of the best possible"
        )
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()

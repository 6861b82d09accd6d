"""The part of `benchmarks.commit` that runs in each checkout.

It uses only what every release offers, and imports nothing else from the benchmarks. Each line of
its input is a JSON list: the name of a method of `Worker`, and that method's arguments. It prints
each result as a line of JSON.
"""

import json
import sys
import time

import gymnasium as gym
import numpy as np

import hydroenv  # noqa: F401  This registers the ids.


class Worker:
    def ids(self) -> list[str]:
        """Return the built-in ids, without their namespace."""
        specs = [spec for spec in gym.registry.values() if spec.namespace == "hydroenv"]
        specs = [spec for spec in specs if "flow" in spec.kwargs]  # A removed id has no flow.
        return [spec.id.removeprefix("hydroenv/") for spec in specs]

    def prepare(
        self,
        id: str,
        keywords: dict[str, object],
        num_envs: int,
        is_random: bool,
        action_count: int,
    ) -> None:
        """Make a batch on its default mesh, rehearse the actions, and go back to the start.

        The timed run repeats the rehearsal exactly. So each substep count that it needs has been
        factorised, and every rollback and change of the time step happens again.
        """
        self._envs = gym.make_vec(
            f"hydroenv/{id}", num_envs, precision="single", max_episode_steps=-1, **keywords
        )
        shape = (action_count, *self._envs.action_space.shape)
        if is_random:
            self._actions = np.random.default_rng(0).uniform(-1, 1, shape)
        else:
            self._actions = np.zeros(shape)
        self._envs.reset(seed=0)
        self.run(0, action_count)
        self._envs.reset(seed=0)

    def run(self, first: int, last: int) -> dict[str, float]:
        """Take a range of the actions. Return the processor time and all the simulated time."""
        start = time.process_time()
        steps = [self._envs.step(action) for action in self._actions[first:last]]
        seconds = time.process_time() - start
        if any(info["solver_failed"].any() for *_, info in steps):
            raise SystemExit("A step failed, so its time means nothing.")
        time_units = len(steps) * self._envs.action_interval * self._envs.num_envs
        return {"seconds": seconds, "time_units": time_units}

    def first_reset(self, keywords: dict[str, object]) -> dict[str, float]:
        """Return the time to make and reset a cylinder with some keywords, and its baseline."""
        id = "hydroenv/CylinderRotary-v0"
        gym.make(id, precision="single").reset(seed=0)  # This builds the kernels.
        start = time.perf_counter()
        env = gym.make(id, precision="single", **keywords)
        env.reset(seed=0)
        seconds = time.perf_counter() - start
        return {"seconds": seconds, "baseline": float(env.unwrapped.baseline["cost"])}


def main() -> None:
    worker = Worker()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), flush=True)


if __name__ == "__main__":
    main()

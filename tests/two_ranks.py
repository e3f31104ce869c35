"""What each of the two processes of test_ranks.py runs."""

import json
import os
import signal
import sys
from pathlib import Path

import torch
from ignite.engine import Events
from monai.bundle import run

from sonoswitch import api
from sonoswitch.scripts.errors import StopRequestedError

RANK = int(os.environ.get("RANK", 0))


class Witness:
    """Keeps each process's own weights and batches, and may send one of them a signal."""

    def attach(self, engine):
        self.images = []
        engine.add_event_handler(Events.ITERATION_COMPLETED, self)

    def __call__(self, engine):
        name = Path(os.environ["JOB"])
        self.images.append(engine.state.batch["image"])
        seen = {"weights": engine.method.state_dict(), "images": self.images, "curves": engine.curves.series}
        torch.save(seen, f"{name}-{RANK}.pt")
        if name.name == "stopped" and (RANK, engine.state.iteration) == (1, 2):
            signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    outcomes = {}
    for name, (workflow, options) in json.loads(Path(sys.argv[1]).read_bytes()).items():
        os.environ["JOB"] = name
        try:
            if name == "switch":
                overlay = Path(f"overlay-{RANK}.json")  # MONAI would drop a value of None.
                overlay.write_text(json.dumps(options))
                run(workflow, config_file=overlay, workflow_name=api.Workflow, output_dir=name)
            else:
                api.run(workflow, output_dir=name, **options)
        except (api.UserError, StopRequestedError) as error:
            outcomes[name] = str(error)
    Path(f"outcomes-{RANK}.json").write_text(json.dumps(outcomes))

"""Steps that are recorded or compiled must train as eager ones do."""

import pytest
import torch

from sonoswitch import api
from sonoswitch.scripts.training.replay import Replayed
from tests.helpers import make_trainer, offline, same_tensors
from tests.tape import record_tape, taping


def test_a_replay_follows_its_inputs_but_runs_no_python():
    factors = iter(range(1, 9))
    replayed = Replayed(lambda given: {"y": next(factors) * given["x"]}, record_tape)
    results = [replayed({"x": torch.tensor(x)})["y"] for x in (1, 1, 1, 1, 10, 100, [1, 2])]
    assert [result.tolist() for result in results] == [1, 2, 3, 4, 40, 400, [5, 10]]


@pytest.mark.parametrize("recipe", ["switch", "switch-unet"])
def test_replayed_steps_give_the_weights_of_eager_ones(scans, recipe):
    options = offline(recipe) | {"dataset_dir": scans, "train#handlers": [], "amp": False}
    options |= {"labeled_batch": 2, "unlabeled_batch": 2}
    options |= {"method_handlers#pseudo_labels#zooms": [1, 1.5], "method_handlers#mss#probability": 0.5}
    eager = make_trainer(20, **options)
    eager.run()
    with taping() as tapes:
        replayed = make_trainer(20, cuda_graph=True, **options)
        replayed.run()
    assert len(tapes) == 5  # The updates of two stages, the teacher at two zooms, and its averaging.
    assert replayed.curves.series["loss"] == eager.curves.series["loss"]
    assert same_tensors(replayed.method.state_dict(), eager.method.state_dict())


def test_cuda_graphs_are_refused_where_they_cannot_work(train):
    with pytest.raises(api.UserError, match="--cuda_graph needs a GPU"):
        train(cuda_graph=True)
    with taping(), pytest.raises(api.UserError, match="--cuda_graph cannot replay"):
        train(cuda_graph=True, recipe="ict")


def test_a_compiled_run_stores_a_plain_model(train):
    graphs = []
    with torch.compiler.set_stance(force_backend=lambda graph, _: graphs.append(graph) or graph):
        run = train(compile=True, amp=False, **offline("supervised"))
    plain = train(output_dir="plain", amp=False, **offline("supervised"))
    assert graphs
    torch.testing.assert_close(*(api.load_model(folder).network.state_dict() for folder in (run, plain)))

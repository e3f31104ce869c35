"""Steps that are recorded or compiled must train as eager ones do."""

import copy
import multiprocessing

import pytest
import torch
from ignite.engine import Events

from sonoswitch import api
from sonoswitch.scripts.networks.passes import run_apart
from sonoswitch.scripts.training import trainer
from sonoswitch.scripts.training.replay import Replayed
from tests.helpers import make_trainer, offline, same_tensors
from tests.tape import joining_passes, record_tape, taping


def test_a_replay_follows_its_inputs_but_runs_no_python():
    factors = iter(range(1, 9))
    replayed = Replayed(lambda given: {"y": next(factors) * given["x"]}, record_tape)
    results = [replayed({"x": torch.tensor(x)})["y"] for x in (1, 1, 1, 1, 10, 100, [1, 2])]
    assert [result.tolist() for result in results] == [1, 2, 3, 4, 40, 400, [5, 10]]


@pytest.mark.parametrize(
    ("recipe", "graphs"), [("switch", 4), ("switch-unet", 4), ("supervised-unet", 1), ("3d-vit", 1)]
)
def test_replayed_steps_give_the_weights_of_eager_ones(scans, recipe, graphs):
    """Switch has a graph for each stage's update, and one for each of the teacher's zooms."""
    options = offline(recipe) | {"dataset_dir": scans, "train#handlers": [], "amp": False}
    options |= {"labeled_batch": 2, "unlabeled_batch": 2}
    if "switch" in recipe:
        options |= {"method_handlers#pseudo_labels#zooms": [1, 1.5], "method_handlers#mss#probability": 0.5}
    steps = 20 if "switch" in recipe else 6
    with joining_passes():
        eager = make_trainer(steps, **options)
        eager.run()
        with taping() as tapes:
            replayed = make_trainer(steps, cuda_graph=True, **options)
            replayed.run()
    assert len(tapes) == graphs
    assert replayed.curves.series["loss"] == eager.curves.series["loss"]
    assert same_tensors(replayed.method.state_dict(), eager.method.state_dict())


def test_joined_batches_keep_their_own_statistics():
    torch.manual_seed(0)
    joined = api.UNet(widths=[4, 8], dropout=[0, 0]).double()
    apart, batches = copy.deepcopy(joined), [n * torch.rand(2, 1, 16, 24).double() for n in (1, 2, 3)]
    with joining_passes():
        outputs = run_apart(joined, batches)
    torch.testing.assert_close(list(outputs), [apart(batch) for batch in batches])
    torch.testing.assert_close(
        *([b for b in net.buffers() if b.is_floating_point()] for net in (joined, apart))
    )


def test_batches_made_ahead_by_workers_train_the_same_weights(scans, monkeypatch):
    options = {"dataset_dir": scans, "train#handlers": [], "network_def#dropout": [0] * 5}
    inline, ahead = make_trainer(8, **options), make_trainer(8, **options)
    inline.run()
    monkeypatch.setattr(trainer, "spare_cores", lambda device: 2)
    signalled = []

    @ahead.on(Events.ITERATION_COMPLETED(once=2))
    def signal_the_workers():
        for worker in multiprocessing.active_children():
            worker.terminate()
            signalled.append(worker)

    ahead.run()
    assert len(signalled) == 2
    assert not any(worker.is_alive() for worker in signalled)
    assert same_tensors(ahead.method.state_dict(), inline.method.state_dict())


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

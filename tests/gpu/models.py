"""PyTorch and JAX programs with known counts. usage: models.py NAME [NUMBER]"""

import os
import signal
import sys
import time
from contextlib import contextmanager
from typing import Any, Callable, Dict, Iterator

import torch
import torchvision


@contextmanager
def nvtx(name: str) -> Iterator[None]:
    torch.cuda.nvtx.range_push(name)
    yield
    torch.cuda.nvtx.range_pop()


def resnet50(batch: int) -> Callable[[], Any]:
    torch.set_grad_enabled(False)
    model = torchvision.models.resnet50().cuda().half().eval()
    images = torch.randn(batch, 3, 224, 224, device="cuda").half()
    for _ in range(3):
        model(images)
    torch.cuda.synchronize()
    return lambda: model(images)


def as_graph(infer: Callable[[], Any]) -> Callable[[], Any]:
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        infer()

    def replay(kept: Any = infer) -> None:
        """It holds the model, whose weights the graph reads."""
        captured.replay()

    return replay


def run_frames(infer: Callable[[], Any], frames: int) -> None:
    for _ in range(frames):
        with nvtx("frame"):
            infer()
            torch.cuda.synchronize()


def eager(frames: int) -> None:
    run_frames(resnet50(1), frames)


def emit(frames: int) -> None:
    """The manual's recipe."""
    infer = resnet50(1)
    torch.cuda.profiler.start()
    with torch.autograd.profiler.emit_nvtx():
        run_frames(infer, frames)
    torch.cuda.profiler.stop()


def graph(frames: int) -> None:
    run_frames(as_graph(resnet50(1)), frames)


def wait_for(file: str) -> None:
    print("ready for", file, flush=True)
    while not os.path.exists(file):
        time.sleep(0.01)


def three_models(player: int) -> None:
    """Plays each in a range of its own, when told to: once alone, and once beside a rival."""
    models = {"eager": resnet50(1), "graph": as_graph(resnet50(1)), "batch": resnet50(128)}
    for company, share in (("alone", 1), ("rival", 10)):
        wait_for(f"{company}{player}")
        for name, frames in (("eager", 400), ("graph", 1000), ("batch", 500)):
            with nvtx(f"{name} {company}"):
                run_frames(models[name], frames // share)


def stages(frames: int) -> None:
    """ResNet-50 with a range around each stage, eagerly and then as a graph."""
    torch.set_grad_enabled(False)
    model = torchvision.models.resnet50().cuda().half().eval()
    images = torch.randn(8, 3, 224, 224, device="cuda").half()
    stem = torch.nn.Sequential(model.conv1, model.bn1, model.relu, model.maxpool)
    parts = {
        "stem": stem,
        "a": model.layer1,
        "b": model.layer2,
        "c": model.layer3,
        "d": model.layer4,
    }

    def infer(prefix: str) -> None:
        values = images
        for name, part in parts.items():
            with nvtx(f"{prefix} {name}"):
                values = part(values)

    infer("first")
    run_frames(lambda: infer("eager"), frames)
    run_frames(as_graph(lambda: infer("graph")), 5 * frames)


def arrays(frames: int) -> None:
    import cupy

    values = cupy.arange(1 << 16, dtype="float32").reshape(256, 256)
    for _ in range(frames):
        with nvtx("frame"):
            float((values @ values + 1).sum())


def graph_then_wait(frames: int) -> None:
    """The graph is made before the file `go` exists, and launched after."""
    replay = as_graph(resnet50(1))
    wait_for("go")
    run_frames(replay, frames)


def profiled(frames: int) -> None:
    """Prints how many GPU operations PyTorch's own profiler sees in the first half."""
    infer = resnet50(1)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        run_frames(infer, frames)
    print(sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profiler.events()))
    run_frames(infer, frames)


def train(frames: int) -> None:
    model = torchvision.models.resnet18().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images = torch.randn(16, 3, 224, 224, device="cuda")
    for _ in range(3):
        model(images).mean().backward()

    def step() -> None:
        with nvtx("forward"):
            loss = model(images).mean()
        with nvtx("backward"):
            loss.backward()
        with nvtx("update"):
            optimizer.step()
            optimizer.zero_grad()

    run_frames(step, frames)


def interrupted(launches: int) -> None:
    values = torch.empty(1024, device="cuda")
    with nvtx("work"):
        for _ in range(launches):
            values.add_(1)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(60)


def jitted(frames: int) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    double = jax.jit(lambda values: values * 2)
    values = double(jax.numpy.ones(1024))
    for _ in range(frames):
        with nvtx("frame"):
            double(values).block_until_ready()


def layers(frames: int) -> None:
    """XLA makes a graph of it, and launches that with the driver's own call."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["XLA_FLAGS"] = "--xla_gpu_graph_min_graph_size=1"
    import jax

    infer = jax.jit(lambda values: jax.nn.softmax(jax.numpy.cumsum(values, 0)).sum(0))
    values = jax.numpy.ones((256, 256))
    infer(values).block_until_ready()
    for _ in range(frames):
        with nvtx("frame"):
            infer(values).block_until_ready()


def turns(batch: int) -> None:
    """For the benchmark: see turns.py."""
    makers: Dict[str, Callable[[], Callable[[], Any]]] = {
        "eager": lambda: resnet50(1),
        "graph": lambda: as_graph(resnet50(1)),
        "batch": lambda: resnet50(batch),
    }
    workloads: Dict[str, Callable[[], Any]] = {}
    torch.cuda.init()
    with open(os.environ["TURNS_IN"]) as orders, open(os.environ["TURNS_OUT"], "w") as answers:
        print(os.getpid(), file=answers, flush=True)
        for order in orders:
            name, count = order.split()
            if name not in workloads:
                workloads[name] = makers[name]()
            start_s = time.perf_counter()
            run_frames(workloads[name], int(count))
            print(round((time.perf_counter() - start_s) * 1e9), file=answers, flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]))

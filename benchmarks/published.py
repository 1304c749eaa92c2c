"""The published protocol, as a peer: an LDLᵀ factorisation on stock CrypTen, one element at a time.

Usage: published.py D. It gets every advantage: no TLS, CrypTen's insecure dealer, each party on its own core
under batch scheduling, and a matrix scaled so that its pivots stay within CrypTen's ranges.
"""

import json
import multiprocessing
import os
import sys
import tempfile
import time
from types import SimpleNamespace

import numpy as np

ROWS = 400


def matrix(seed, size):
    rng = np.random.default_rng(seed)
    x = np.c_[np.ones(ROWS), rng.normal(size=(ROWS, size // 2 - 1))]
    design = np.c_[x, x * (rng.random((ROWS, 1)) < 0.4)]
    return (design.T @ design + np.eye(size) / 2) / 100


def logdet(shared, size):
    lower, pivots = {}, []
    for j in range(size):
        for i in range(j, size):
            entry = shared[i, j]
            for k in range(j):
                entry = entry - lower[i, k] * lower[j, k] * pivots[k]
            if i == j:
                pivots.append(entry)
                inverse = entry.reciprocal()
            else:
                lower[i, j] = entry * inverse
    return sum(pivot.log() for pivot in pivots)


def party(rank, size, folder, answers):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[rank % len(cores)]])
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    place = {"RANK": str(rank), "WORLD_SIZE": "2", "RENDEZVOUS": f"file://{folder}/meet"}
    os.environ.update(place, DISTRIBUTED_BACKEND="gloo", GLOO_SOCKET_IFNAME="lo")
    missing = dict.fromkeys(("from_onnx", "from_pytorch", "from_tensorflow", "TF_AND_TF2ONNX"))
    sys.modules["crypten.nn.onnx_converter"] = SimpleNamespace(**missing)
    import crypten
    import torch

    torch.set_num_threads(1)
    crypten.init()
    own = torch.tensor(matrix(rank, size))
    with crypten.no_grad():
        shared = crypten.cryptensor(own, src=0) + crypten.cryptensor(own, src=1)
        began = time.perf_counter()
        value = logdet(shared, size).get_plain_text().item()
    answers.put((time.perf_counter() - began, value))


def main(size):
    spawn = multiprocessing.get_context("spawn")
    answers = spawn.Queue()
    with tempfile.TemporaryDirectory() as folder:
        for rank in (0, 1):
            spawn.Process(target=party, args=(rank, size, folder, answers), daemon=True).start()
        seconds, value = max(answers.get(timeout=1800) for _ in (0, 1))
    exact = np.linalg.slogdet(matrix(0, size) + matrix(1, size))[1]
    print(json.dumps({"seconds": seconds, "error": abs(value - exact) / 2}))


if __name__ == "__main__":
    main(int(sys.argv[1]))

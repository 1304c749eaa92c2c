"""CrypTen's Beaver products, comparison circuit and bit conversion, on our links and our dealer's material.

Nothing else imports CrypTen, because its defaults are not private: its first party deals the triples, its
masks come from a Mersenne Twister, and its transport is unauthenticated pickle. `crypten.init` is never
called, so its generators stay unseeded, and any path that would draw from one fails.

Shares go in and out as ring elements, at a precision of 0 bits. CrypTen's own encoding and truncation,
which go wrong in silence, are never used.
"""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import numpy as np
import torch

from shared.mpc.dealing import Size
from shared.mpc.party import Party
from shared.mpc.ring import Ring

# CrypTen's ONNX importer cannot be imported beside a current torch, and nothing here needs it.
_onnx = sys.modules.setdefault("crypten.nn.onnx_converter", ModuleType("crypten.nn.onnx_converter"))
vars(_onnx).update(from_onnx=None, from_pytorch=None, from_tensorflow=None, TF_AND_TF2ONNX=False)

import crypten  # noqa: E402
from crypten.mpc.primitives import ArithmeticSharedTensor, BinarySharedTensor, beaver  # noqa: E402

_party: ContextVar[Party] = ContextVar("party")


def _arithmetic(share: Ring) -> Any:
    return ArithmeticSharedTensor.from_shares(torch.from_numpy(share), precision=0)


def _binary(share: Ring) -> Any:
    return BinarySharedTensor.from_shares(torch.from_numpy(share), precision=0)


class _Communicator:
    """CrypTen can open masked values only. It is given no `reduce`, which would open a result."""

    def get_rank(self) -> int:
        return _party.get().rank

    def get_world_size(self) -> int:
        return _party.get().sites

    def all_reduce(self, shares: Any, op: Any = None, batched: bool = False) -> Any:
        parts = shares if batched else [shares]
        flat = np.concatenate([part.numpy().ravel() for part in parts])
        opened = torch.from_numpy(_party.get().open_masked(flat, xor=op is not None))  # its only `op` is xor
        values = [v.view(p.shape) for v, p in zip(opened.split([p.numel() for p in parts]), parts, strict=True)]
        return values if batched else values[0]


class _Provider:
    def generate_additive_triple(self, left: Size, right: Size, op: str, device: Any) -> Any:
        material, product = _party.get().material, getattr(torch, op)
        a, b = material.mask(tuple(left)), material.mask(tuple(right))
        if op == "mul":
            size = np.broadcast_shapes(a.shape, b.shape)
        else:
            size = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        c = material.derived(size, lambda: product(torch.from_numpy(a), torch.from_numpy(b)).numpy())
        return _arithmetic(a), _arithmetic(b), _arithmetic(c)

    def generate_binary_triple(self, left: torch.Size, right: torch.Size, device: Any) -> Any:
        material = _party.get().material
        a, b = material.mask(tuple(left), xor=True), material.mask(tuple(right), xor=True)
        c = material.derived(np.broadcast_shapes(a.shape, b.shape), lambda: a & b, xor=True)
        return _binary(a), _binary(b), _binary(c)

    def B2A_rng(self, size: torch.Size, device: Any) -> Any:
        material = _party.get().material
        bit = material.mask(tuple(size), xor=True) & 1
        return _arithmetic(material.derived(bit.shape, lambda: bit)), _binary(bit)


crypten.communicator.get = _Communicator
crypten.mpc.get_default_provider = _Provider
torch.set_num_threads(1)  # sessions run side by side, and idle OpenMP workers spin on the others' cores


def _under(party: Party, compute: Callable[[], Any]) -> Ring:
    _party.set(party)  # each protocol runs in a context of its own
    return compute().share.numpy()


def _beaver(party: Party, op: str, left: Ring, right: Ring) -> Ring:
    if party.is_dealer:  # it need only deal the triple, and is spared the sites' three products
        return _under(party, lambda: _Provider().generate_additive_triple(left.shape, right.shape, op, None)[2])
    return _under(party, lambda: getattr(beaver, op)(_arithmetic(left), _arithmetic(right)))


def multiply(party: Party, left: Ring, right: Ring) -> Ring:
    """Shares of the elementwise product, untruncated. One round."""
    return _beaver(party, "mul", left, right)


def matrix_product(party: Party, left: Ring, right: Ring) -> Ring:
    """Shares of the product of two matrices, or two stacks of them, untruncated. One round."""
    return _beaver(party, "matmul", left, right)


def exceeds(party: Party, xor_share: Ring, public: Ring) -> Ring:
    """Additive shares of 1 where a secret in xor shares is above a public value, and 0 elsewhere. Seven rounds."""
    return _under(party, lambda: beaver.B2A_single_bit(_binary(xor_share) > torch.from_numpy(public)))

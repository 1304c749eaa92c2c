"""Starts the node that a config describes."""

from importlib import import_module

from shared.config import Member
from shared.net.federation import Role
from shared.node import run_node

PACKAGES = {Role.COORDINATOR: "coordinator", Role.HOST: "host_node", Role.CANDIDATE: "candidate_node"}


def run_role(member: Member) -> int:
    return run_node(import_module(f"{PACKAGES[member.card.role]}.node").serve, member)

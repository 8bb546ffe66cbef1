"""MALLM's discussions (Becker et al., 2025), from four parts: paradigm, generator, personas and decision protocol."""

from mootlab.methods.discussion.alterations import ALTERATIONS
from mootlab.methods.discussion.facts import RETRIEVERS
from mootlab.methods.discussion.generators import GENERATORS, Generator
from mootlab.methods.discussion.loop import discussion
from mootlab.methods.discussion.paradigms import PARADIGMS, Paradigm, Phase
from mootlab.methods.discussion.solo import self_refine
from mootlab.methods.personas import PERSONAS, Persona
from mootlab.methods.protocols import PROTOCOLS, Consensus, Judging, Shown, Voting

__all__ = [
    "ALTERATIONS",
    "GENERATORS",
    "PARADIGMS",
    "PERSONAS",
    "PROTOCOLS",
    "RETRIEVERS",
    "Consensus",
    "Generator",
    "Judging",
    "Paradigm",
    "Persona",
    "Phase",
    "Shown",
    "Voting",
    "discussion",
    "self_refine",
]

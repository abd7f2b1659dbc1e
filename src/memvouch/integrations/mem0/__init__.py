"""mem0's `Memory` and `AsyncMemory` on a memvouch store. mem0 itself need not be installed."""

from memvouch.integrations.mem0.asynchronous import AsyncMemory
from memvouch.integrations.mem0.memory import Memory
from memvouch.integrations.mem0.scope import NO_USER

__all__ = ["NO_USER", "AsyncMemory", "Memory"]

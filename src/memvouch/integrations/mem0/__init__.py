"""mem0's `Memory` and `AsyncMemory` on a memvouch store. mem0 itself need not be installed."""

from memvouch.exchange.readers.records.mem0 import NO_USER
from memvouch.integrations.mem0.asynchronous import AsyncMemory
from memvouch.integrations.mem0.memory import Memory

__all__ = ["NO_USER", "AsyncMemory", "Memory"]

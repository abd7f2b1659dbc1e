"""The package's functions that read or write files. Those that only check a signature need no thread."""

from memvouch.aio.calls import threaded
from memvouch.api import operations
from memvouch.mind.projections import tree_check

restore = threaded(operations.restore)
move = threaded(operations.move)
verify_tree = threaded(tree_check.verify_tree)

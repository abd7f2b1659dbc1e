"""A copy of frames and outcomes in a FalkorDB graph, for those who want to ask their own questions in Cypher."""

from memvouch.exchange.falkordb.export import GraphExport, export_to_falkordb

__all__ = ["GraphExport", "export_to_falkordb"]

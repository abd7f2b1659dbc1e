"""The dashboard: pages rendered on the server, which show what the API would show the same token."""

from memvouch.server.dashboard.endpoint import PATHS, routes

__all__ = ["PATHS", "routes"]

"""The dashboard: pages rendered on the server, which show what the API would show the same token.

Open `endpoint.py` first. Each page is a function in `pages/` and a template in `templates/`.
"""

from memvouch.server.dashboard.endpoint import PATHS, UPLOAD_PATH, routes

__all__ = ["PATHS", "UPLOAD_PATH", "routes"]

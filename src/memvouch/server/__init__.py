"""The HTTP server. `server.run.serve` runs it, and `server.app.create_app` gives it as an ASGI application."""

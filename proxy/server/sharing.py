from aiohttp import web


def setup(app: web.Application) -> None:
    """Add this feature's routes and background work."""

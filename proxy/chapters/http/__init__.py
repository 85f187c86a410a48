"""The ASGI app: routes, guards and the dashboard. Nothing else imports Starlette."""

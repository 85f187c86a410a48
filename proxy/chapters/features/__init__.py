"""What the proxy does beyond fitting a window. Each feature attaches to the engine through its hooks."""

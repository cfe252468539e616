"""For `mcp dev` and `mcp run`, which load a server from a file. The working folder is the allowed root."""

from pathlib import Path

from wavesmith.server.app import Server

mcp = Server([Path.cwd()])

"""Bytes, JSON, CSV and SQLite as they really arrive, with no knowledge of profilers."""

"""Optimisation campaigns: a worktree per candidate, a ledger, and a referee."""

"""The workflows that an agent follows, as text."""

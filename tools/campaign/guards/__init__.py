"""What keeps a candidate honest. docs/campaigns.md says which false speed-up each one stops."""

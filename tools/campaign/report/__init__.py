"""What a finished campaign leaves behind for people and dashboards."""

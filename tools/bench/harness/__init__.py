"""Programs that run beside the code being timed. They import nothing of Wavesmith's."""

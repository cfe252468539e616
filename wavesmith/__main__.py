import sys

from wavesmith.server.cli import main

sys.exit(main())

import sys

from veilmine.cli.main import main

sys.exit(main())

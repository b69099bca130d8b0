import sys

from veilmine_provider.cli.main import main

sys.exit(main())

"""The public names that the common package defines, as lazy_loader looks only inside this one."""

from veilmine_common.errors import *  # noqa: F403
from veilmine_common.progress import Stage as Stage

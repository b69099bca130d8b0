"""Mine a shop's baskets through a provider, then hide the sensitive rules before sharing.

>>> import veilmine
>>> result = veilmine.mine([["tea", "milk"], ["tea", "milk"], ["milk"]], min_count=2)
>>> [str(rule) for rule in result.rules]
['tea => milk', 'milk => tea']
"""

import lazy_loader

# __init__.pyi lists the public names. Each loads on first use, so that `veilmine --help`
# imports no heavy library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""The methods of the literature, as docs/hiding.md describes them."""

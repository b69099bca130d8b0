"""The native miners, compiled with numba. Importing any module here loads numba."""

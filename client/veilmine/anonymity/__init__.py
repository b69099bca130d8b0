"""Anonymising tables of people: k-anonymity, l-diversity, t-closeness, masking and slicing.

A class is an equivalence class: the rows with the same cells in all quasi-identifiers. An array
called `classes` or `people` gives each row's class or person, numbered from 0.

Start at `anonymize`, which runs these steps in order:

1. `request` and `guarantee` hold what is asked, within `limits`.
2. `source` reads the table, `values` its columns, `hierarchy` their hierarchies, and `persons`
   finds whose row is whose.
3. `masking` adds noise to numbers.
4. `recoding` leaves rows out (`suppression`), finds the classes (`search`) and gives each its
   cells (`generalization`).
5. `forms` arranges the cells, generalised or in buckets.
6. `measures` and `exposure` judge the classes, and `check` does so again on the written file.
7. `release` is the result, and `summary` its figures as text.

`composition` stands apart: it attacks two releases of the same people.
"""

"""From a user's keywords to a result, by way of a provider.

`request` checks the keywords, prepares the job and makes the result of its answer.
`threshold_choice` picks thresholds where none were given. `run` waits for the answer. `jobs` leaves
and returns for it, and keeps a `job_record` in between.
"""

"""Spark's settings. docs/spark.md explains them."""

# These override any that the operator made. A cluster's master and workers need the same.
SECURITY = {
    "spark.authenticate": "true",
    "spark.network.crypto.enabled": "true",
    # The defaults of these three keep older peers working, at the cost of integrity.
    "spark.network.crypto.authEngineVersion": "2",
    "spark.network.crypto.cipher": "AES/GCM/NoPadding",
    "spark.network.crypto.saslFallback": "false",
    "spark.io.encryption.enabled": "true",
    "spark.io.encryption.keySizeBits": "256",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.eventLog.enabled": "false",
}

# These yield to the operator's spark-defaults.conf.
TUNING = {
    # One tenant's long job should not hold up all others.
    "spark.scheduler.mode": "FAIR",
    # An idle core is worth more than a nearby block.
    "spark.locality.wait": "0",
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    # Spark runs a task on each core already.
    "spark.executorEnv.VEILMINE_THREADS": "1",
}

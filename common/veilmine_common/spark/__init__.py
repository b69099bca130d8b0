"""Spark for either party. Importing a module here loads no pyspark and starts no JVM."""

"""PFSR: the method `fsr` on the owner's own Spark, for sales that no one machine holds."""

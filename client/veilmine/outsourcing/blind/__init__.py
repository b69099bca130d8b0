"""The client's half of blind mining: Apriori, with each level counted on ciphertext."""

"""The names that the page of conversations imports."""

from veilmine.conversations.anonymity import PairTable, ServicePair

AnonymityTable = PairTable
Pair = ServicePair

import pytest

import veilmine


@pytest.fixture(scope="session")
def embedded():
    with veilmine.EmbeddedProvider() as started:
        yield started


@pytest.fixture
def edges_of(embedded):
    """Each edge's count, at the lowest thresholds unless others are given."""

    def edges_of(logs, **options):
        options = options if "min_support" in options else {"min_count": 1, **options}
        graph = veilmine.mine_conversations(logs, provider=embedded, **options)
        return {(edge.source, edge.destination): edge.count for edge in graph}

    return edges_of

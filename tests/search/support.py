from chapters.search import ranking
from chapters.search.lookup import Lookup


def search(store, query, limit=30, project="", owner=""):
    """The best lines of the messages that the index picks, as recall ranks them."""
    return ranking.search(Lookup(store, project, owner).documents(query, limit), query, limit)
